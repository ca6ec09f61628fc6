const NO_CALL = {
  offline: "no station is named",
  sure: "it is sure, so no call was needed",
  no_request: "no word reads as part of a request, so it made no call",
  all_private: "every word is private, so it made no call",
  budget: "no word fits the limit on bytes",
};
const STATUSES = {
  401: "the station's token is missing or wrong",
  403: "the station refuses this page",
  412: "the station lacks this model",
  429: "the station is overloaded",
  500: "the station failed",
  502: "the station is down",
  503: "the station is down",
};
const LATE = "the station did not answer in time";
const MARKS = {
  private: ["private", "It is personal, or not on the model's public word list, so it never leaves."],
  sent: ["sent", "It went to the station's address."],
  unconfirmed: ["not confirmed", "The tab tried to call with it, and no answer came. It may not have left."],
  not_needed: ["not needed", "It stayed here, since the answer did not need it."],
  over_budget: ["over the limit", "It stayed here, since the limit on bytes had no room for it."],
  offline: ["no station", "It stayed here, since no station is named."],
};
// The module's advice is for a program.
const PLAINTEXT = "That station is on another computer, so it needs TLS: give an https:// address. " +
  "On a network that you trust, tick the box that allows http://.";
const percent = (confidence) => `${Math.round(100 * confidence)}%`;
const element = (id) => document.getElementById(id);
// A direction control would reorder the text around it.
const plain = (text) => text.replace(/\p{Bidi_Control}/gu, "");
const make = (tag, text = "", more = {}) => Object.assign(document.createElement(tag), { textContent: plain(text) }, more);
let latest = 0;

// A label stays whole if it fits a line, and otherwise breaks after an underscore.
function breakable(word) {
  if (!word.includes("_")) return word;
  const label = make("span", "", { className: "label" });
  label.append(...word.split(/(?<=_)/).flatMap((part) => [part, make("wbr")]));
  return label;
}

// A row with nothing to say is left out.
function fill(id, text) {
  const target = element(id);
  target.replaceChildren(...plain(text).split(/(\s)/).map(breakable));
  if (target.matches("dd")) target.hidden = target.previousElementSibling.hidden = !text;
}

function whyAlone({ edgeReason, skippedBecause, httpStatus }) {
  const noCall = NO_CALL[skippedBecause ?? edgeReason];
  if (noCall || edgeReason === "deadline") return noCall ?? LATE;
  if (httpStatus === null) {
    return `the station cannot be reached, or does not allow this page's origin (--allow-origin ${location.origin})`;
  }
  return STATUSES[httpStatus] ?? `what answered at that address is not a station (status ${httpStatus})`;
}

function whatLeft({ uplink, httpStatus }) {
  if (!uplink.length) return "nothing";
  const hex = Array.from(uplink, (byte) => byte.toString(16).padStart(2, "0")).join(" ");
  const coded = `the words as ${uplink.length} byte${uplink.length === 1 ? "" : "s"} (${hex}), and the model's ID`;
  return httpStatus === null ? `perhaps nothing, as no answer came; at most ${coded}` : coded;
}

function show(text, answer) {
  const markOf = ({ fate, why }) => why ?? (fate === "sent" && answer.httpStatus === null ? "unconfirmed" : fate);
  const marks = answer.tokens.map(markOf);
  const parts = answer.tokens.flatMap(({ start, end }, i) => [
    plain(text.slice(answer.tokens[i - 1]?.end ?? 0, start)),
    make("span", text.slice(start, end), { className: marks[i], title: MARKS[marks[i]][0] }),
  ]);
  element("tokens").replaceChildren(...parts);
  element("key").replaceChildren();
  for (const [className, [name, meaning]] of Object.entries(MARKS)) {
    if (!marks.includes(className)) continue;
    element("key").appendChild(make("dt")).append(make("span", name, { className }));
    element("key").append(make("dd", meaning));
  }
  const doubt = answer.unsure ? ", unsure: the query may be outside the model's subject or language" : "";
  fill("label", `${answer.label} (${percent(answer.confidence)}${doubt})`);
  fill("ranking", answer.ranking.slice(1, 4).map((r) => `${r.label} (${percent(r.confidence)})`).join(", "));
  fill("requests", answer.requests.map((r) => `${r.label}: “${text.slice(r.start, r.end)}”`).join("; "));
  fill("by", answer.edgeReason ? `this tab alone: ${whyAlone(answer)}` : "this tab and the station");
  fill("uplink", whatLeft(answer));
  fill("slots", answer.slots.map((slot) => `${slot.name}: ${slot.credential ? "(not shown)" : slot.value}`).join("; "));
  fill("reply", answer.reply?.text ?? "");
}

function explain(error) {
  if (error.name !== "PwcmoeError") {
    console.error(error);
    return "The model could not run in this browser. Its console has the cause.";
  }
  if (error.message.includes("allowPlaintext")) return PLAINTEXT;
  return `${error.message[0].toUpperCase()}${error.message.slice(1)}.`;
}

function clear() {
  element("answer").hidden = true;
  element("error").textContent = element("waiting").textContent = "";
}

async function classify(load) {
  const turn = ++latest;
  const [text, station, token, most] = ["query", "station", "token", "max-bytes"].map((id) => element(id).value);
  clear();
  if (!text.trim()) return void (element("error").textContent = "Type a query first.");
  element("waiting").textContent = "Classifying…";
  const send = element("send-all").checked ? "all" : "needed";
  const options = { send, maxBytes: most ? Number(most) : undefined };
  const settings = { station: station.trim(), token, allowPlaintext: element("allow-plaintext").checked };
  // A mistake in the station's fields does not stop the tab's own answer.
  let problem, answer;
  try {
    const classifier = await load(settings).catch((error) => ((problem = error), load({})));
    answer = await classifier.classify(text, options);
  } catch (error) {
    problem = error;
  }
  if (turn !== latest) return;
  clear();
  if (problem) element("error").textContent = explain(problem);
  if (answer) show(text, answer);
  if (answer && problem) fill("by", "this tab alone: the station was not called");
  element("answer").hidden = !answer;
  element(problem ? "error" : "label").scrollIntoView({ block: "nearest" });
  if (answer && text !== element("query").value) element("waiting").textContent = "This is for your earlier query.";
}

async function get(path) {
  const response = await fetch(path, { cache: "no-cache" });
  if (!response.ok) throw new Error(`${path}: status ${response.status}`);
  return response;
}

async function start() {
  // A browser may have kept index.js from before an export, so it is asked for by its version.
  const { version, exports } = await (await get("package.json")).json();
  const { Classifier } = await import(`./index.js?${version}`);
  const bytesOf = async (name) => (await get(exports[name])).arrayBuffer();
  const [model, wasm] = await Promise.all(["./model.bin", "./pwcmoe.wasm"].map(bytesOf));
  const about = await (await get("about.json")).json();
  const load = (settings) => Classifier.load({ ...settings, model, wasm });
  await load({});

  fill("about", about.summary);
  fill("labels", about.labels.join(", "));
  element("all-labels").hidden = false;
  element("query").lang = about.language;
  element("query").value ||= about.example;
  const form = document.querySelector("form");
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    classify(load);
  });
  element("query").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  element("query").addEventListener("input", clear);
  form.querySelector("button").disabled = false;
  clear();
}

start().catch((error) => {
  console.error(error);
  const cause = error.name === "PwcmoeError" ? explain(error) : "A file of it is missing or damaged.";
  element("error").textContent = `The model cannot be loaded. ${cause} Reload the page, or export the folder again.`;
});
