// A browser may have kept index.js from before an export, so it is asked for by its version.
const { version, exports } = await (await fetch("package.json", { cache: "no-store" })).json();
const { Classifier } = await import(`./index.js?${version}`);

const WHY = {
  offline: "no station is named",
  sure: "it is sure, so no call was needed",
  no_request: "no word reads as part of a request",
  all_private: "no word is public",
  budget: "no word fits the budget",
  deadline: "the station did not answer in time",
  unavailable: "the station is down, failed, or does not list this page's origin",
  refused: "the station lacks this model, or refused the token",
};
const KEPT = { not_needed: "not needed", over_budget: "over the budget", offline: "no station" };
const percent = (confidence) => `${Math.round(100 * confidence)}%`;
const element = (id) => document.getElementById(id);
const bytesOf = async (name) => (await fetch(exports[name])).arrayBuffer();
let latest = 0;

function show(text, answer) {
  const parts = answer.tokens.flatMap(({ start, end, fate, why }, i) => [
    text.slice(answer.tokens[i - 1]?.end ?? 0, start),
    Object.assign(document.createElement("span"), {
      className: why ? `${fate} ${why}` : fate,
      title: KEPT[why] ?? fate,
      textContent: text.slice(start, end),
    }),
  ]);
  element("tokens").replaceChildren(...parts);
  const sureness = `${percent(answer.confidence)}${answer.unsure ? ", unsure" : ""}`;
  element("label").textContent = `${answer.label} (${sureness})`;
  element("by").textContent = answer.edgeReason
    ? `this tab alone: ${WHY[answer.skippedBecause ?? answer.edgeReason]}`
    : "this tab and the station";
  const hex = Array.from(answer.uplink, (byte) => byte.toString(16).padStart(2, "0"));
  element("uplink").textContent = hex.join(" ") || "nothing";
  const slots = answer.slots.map(({ name, value }) => `${name}: ${value}`);
  element("slots").textContent = slots.join("; ") || "none";
  const requests = answer.requests.map((r) => `${r.label}: “${text.slice(r.start, r.end)}”`);
  element("requests").textContent = requests.join("; ") || "none";
  const others = answer.ranking.slice(1, 4).map((r) => `${r.label} (${percent(r.confidence)})`);
  element("ranking").textContent = others.join(", ") || "none";
  element("reply").textContent = answer.reply?.text ?? "none";
}

async function classify(files) {
  const turn = ++latest;
  const [text, station, token, most] = ["query", "station", "token", "max-bytes"].map(
    (id) => element(id).value,
  );
  let answer, problem;
  try {
    const allowPlaintext = element("allow-plaintext").checked;
    const send = element("send-all").checked ? "all" : "needed";
    const classifier = await Classifier.load({ ...files, station, token, allowPlaintext });
    answer = await classifier.classify(text, { send, maxBytes: most ? Number(most) : undefined });
  } catch (error) {
    problem = error.message;
  }
  if (turn !== latest) return;
  element("error").textContent = problem ?? "";
  element("answer").hidden = !answer;
  if (answer) show(text, answer);
}

const [model, wasm] = await Promise.all(["./model.bin", "./pwcmoe.wasm"].map(bytesOf));
document.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  classify({ model, wasm });
});
element("error").textContent = "";
