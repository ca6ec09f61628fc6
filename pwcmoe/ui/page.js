import { $, STOPPED, bytes, call, element, printable } from "./shared.js";

const POLL_MS = 500;
const SHOWN_HEX = 96;
const REASONS = {
  offline: "the link is cut",
  sure: "the device was sure, so it made no call",
  no_request: "no word was needed for a request, so the device made no call",
  all_private: "there was no public word to send",
  budget: "the link could not carry one word",
};
const FATES = { not_needed: "not needed", over_budget: "over the budget", offline: "no link" };
const STATIONS = {
  up: "The station is up.",
  down: "The station cannot be reached, so the device answers alone.",
  refuses: "The station is up, but refuses this device's model or credentials.",
};
const COLUMNS = ["text", "sent", "uplink_bytes", "label", "confidence", "answered_by",
  "unsure", "reason", "profile", "distance_m", "snr_db", "budget_bytes", "send", "requests"];
const history = [];
let profiles = [];
let latest = 0;
// Only this is ever sent again. The box may hold a draft.
let submitted = null;

const percent = (share) => `${Math.round(100 * share)}%`;
const profile = () => profiles[$("profile").selectedIndex];
const verdict = (a) => `${printable(a.label)} (${percent(a.confidence)}${a.unsure ? ", unsure" : ""})`;

function link() {
  const { name, min_m, max_m } = profile();
  const exact = min_m * (max_m / min_m) ** ($("distance").value / 100);
  const distance_m = Math.min(Math.max(Math.round(exact), Math.ceil(min_m)), Math.floor(max_m));
  return { profile: name, distance_m, cut: $("cut").checked, fading: $("fading").checked };
}

function showDistance() {
  const metres = link().distance_m;
  $("metres").textContent = metres < 1000 ? `${metres} m` : `${(metres / 1000).toFixed(2)} km`;
  $("distance").setAttribute("aria-valuetext", $("metres").textContent);
}

function chooseProfile() {
  const { min_m, max_m, start_m } = profile();
  $("distance").value = (100 * Math.log(start_m / min_m)) / Math.log(max_m / min_m);
  showDistance();
}

async function poll() {
  const now = link();
  const state = await call("api/link", now).catch(() => null);
  const said = !state ? `Error: ${STOPPED}.` : `${now.cut ? "You have cut the link. " : ""}${STATIONS[state.station]}`;
  // A screen reader would say it again each time that it is set.
  if ($("state").textContent !== said) $("state").textContent = said;
  $("state").classList.toggle("trouble", state?.station !== "up" || now.cut);
  $("snr").textContent = !state ? "unknown" : state.snr_db === null ? "no signal" : `${state.snr_db.toFixed(1)} dB`;
  $("budget").textContent = state ? bytes(state.budget_bytes) : "unknown";
  $("reply").hidden = !state?.replies;
  setTimeout(poll, POLL_MS);
}

const sentWords = (words) => words.filter((word) => word.fate === "sent").map((word) => word.word).join(" ");
const why = (answer) => answer.edge_detail ?? REASONS[answer.skipped_because ?? answer.edge_reason] ?? "";

const fate = (word) => FATES[word.fate] ?? word.fate;
const question = () => ({ ...link(), send: $("send").value, text: submitted });

function show({ words, answer, alone, requests, gated, link: used }) {
  $("words").replaceChildren(...words.map((word) => {
    const chip = element("li", "", element("bdi", word.text), element("small", fate(word)));
    chip.className = word.fate;
    return chip;
  }));
  $("reasons").replaceChildren(...words.map((word) => {
    const importance = word.importance === null ? "–" : percent(word.importance);
    return element("tr", "", ...[word.text, fate(word), word.reason, importance].map((c) => element("td", c)));
  }));
  const sent = sentWords(words);
  const lost = sent && answer.edge_reason;
  const budget = `This query's budget, set by the SNR when it was asked, was ${bytes(used.budget_bytes)}.`;
  $("station-title").textContent = lost ? "Sent, but not known to be delivered" : "The station received";
  $("received").textContent = printable(sent) || "Nothing.";
  const hint = answer.skipped_because === "sure" ? " To see the link at work, send every public word." : "";
  $("size").textContent = !sent ? budget + hint
    : `${budget} It sent ${bytes(answer.uplink.length / 2)} of payload, shown below in hex, ` +
      `or ${answer.request_bytes} with the model's name. ${lost ? "No answer" : bytes(answer.downlink_bytes)} came back.`;
  $("uplink").textContent = answer.uplink.slice(0, SHOWN_HEX) + (answer.uplink.length > SHOWN_HEX ? "…" : "");
  $("together").textContent = answer.edge_reason ? printable(`None: ${why(answer)}.`) : verdict(answer);
  $("alone").textContent = verdict(alone);
  $("requests").replaceChildren(...requests.map((each) => element("li", `${verdict(each)}: `, element("bdi", each.text))));
  for (const part of document.querySelectorAll(".several")) part.hidden = requests.length < 2;
  $("ungated").hidden = gated;
  const slots = answer.slots.map(({ name, role, value, resolved, unit }) => {
    const meaning = resolved == null || (`${resolved}` === value && !unit) ? "" : ` = ${resolved}${unit ? ` ${unit}` : ""}`;
    return element("li", `${name}${role ? ` (${role})` : ""}: `, element("bdi", value ?? "(not shown)"), printable(meaning));
  });
  $("slots").replaceChildren(...(slots.length ? slots : [element("li", "None.")]));
  $("written").textContent = $("written-note").textContent = "";
}

function say(message) {
  $("error").textContent = printable(message);
  $("error").hidden = !message;
  $("answer").hidden = $("result").hidden = Boolean(message);
}

// A submitted query has its row from the start, so one that another overtakes keeps its place.
async function classify(row = {}) {
  const turn = ++latest;
  const { profile, distance_m, send } = question();
  $("form").setAttribute("aria-busy", "true");
  Object.assign(row, { profile, distance_m, send, reason: "no answer yet" });
  try {
    const result = await call("api/classify", question());
    const { words, answer, link: used } = result;
    Object.assign(row, answer, used, { text: result.saved_text, sent: sentWords(words), uplink_bytes: answer.uplink.length / 2 });
    Object.assign(row, { reason: why(answer), snr_db: used.snr_db === null ? null : Number(used.snr_db.toFixed(1)) });
    row.requests = answer.requests.map((each) => each.label).join(" ");
    if (turn !== latest) return;
    show(result);
    say("");
  } catch (error) {
    row.reason = error.message;
    if (turn === latest) say(`Error: ${error.message}`);
  } finally {
    if (turn === latest) $("form").removeAttribute("aria-busy");
  }
}

function submit(event) {
  event.preventDefault();
  if (!$("text").value.trim()) {
    [submitted, latest] = [null, latest + 1];
    $("form").removeAttribute("aria-busy");
    say("Type a query first.");
    return;
  }
  submitted = $("text").value;
  history.push({});
  $("export").hidden = false;
  classify(history.at(-1));
}

async function reply() {
  const turn = latest;
  $("reply").disabled = true;
  $("written-note").textContent = "Writing…";
  const result = await call("api/reply", question()).catch((error) => ({ error }));
  $("reply").disabled = false;
  if (turn !== latest) return;
  $("written").textContent = (result.reply ?? "").split("\n").map(printable).join("\n");
  const ending = result.complete ? "" : ` ${result.reply ? "It is incomplete" : "No reply"}: ${why(result)}.`;
  $("written-note").textContent = printable(result.error ? `Error: ${result.error.message}`
    : `${result.sent ? `For this the device sent “${result.sent}”, and fills in the blanks itself.` : ""}${ending}`);
}

function save() {
  // A spreadsheet would run a text that starts like a formula.
  const cell = (value) => typeof value !== "string" ? value ?? ""
    : `"${printable(value).replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
  const rows = [COLUMNS, ...history.map((row) => COLUMNS.map((name) => row[name]))];
  const csv = new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell).join(",")}\r\n`)], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(csv), download: "answers.csv" }).click();
}

$("form").addEventListener("submit", submit);
$("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
});
$("profile").addEventListener("change", chooseProfile);
$("distance").addEventListener("input", showDistance);
for (const id of ["send", "profile", "distance", "fading", "cut"]) {
  $(id).addEventListener("change", () => submitted !== null && classify());
}
$("reply").addEventListener("click", reply);
$("export").addEventListener("click", save);
document.querySelector("details").open = matchMedia("(min-width: 46rem)").matches;

try {
  profiles = await call("api/profiles");
  $("profile").replaceChildren(...profiles.map(({ name }) => new Option(name)));
  chooseProfile();
  poll();
} catch (error) {
  say(`Error: ${error.message}`);
}
