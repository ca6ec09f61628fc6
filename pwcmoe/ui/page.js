import { recorded } from "./history.js";
import { link, offer, showReach, showSignal } from "./link.js";
import { showResult } from "./result.js";
import { $, STOPPED, breakable, call, lines, printable, why } from "./shared.js";

const POLL_MS = 500;
const QUOTED_CHARACTERS = 80;
const STATIONS = {
  up: "The station is up.",
  down: "The station cannot be reached, so the device answers alone.",
  refuses: "The station refuses this device's model, token or certificate, so the device answers alone.",
};
const SET_ASIDE = "The reply to your earlier query is not shown, since you asked another. The saved CSV will have it.";
// Only this is ever sent again. The box may hold a draft.
let submitted = null;
let latest = 0;
// Of the submitted query: "none", "waiting" for its first result, "again" for a later one, or "shown".
let phase = "none";
let stationReplies = false;
// The query whose reply is being written.
let writing = null;

const question = () => ({ ...link(), send: $("send").value, text: submitted.text });

// A screen reader would say it again each time that it is set.
function announce(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function refresh() {
  const busy = phase === "waiting" || phase === "again";
  const isDraft = phase !== "none" && $("text").value !== submitted.text;
  const quoted = () => printable(submitted.text).replace(RegExp(`(?<=^.{${QUOTED_CHARACTERS}}).+`, "u"), "…");
  announce("progress", busy ? "Asking…" : isDraft ? `What is below is for your earlier query, “${quoted()}”` : "");
  $("form").ariaBusy = busy ? "true" : null;
  document.body.classList.toggle("waiting", phase === "waiting");
  document.body.classList.toggle("earlier", isDraft || phase === "again");
  // While it waits, the last result's boxes stay, empty, so that nothing jumps.
  if (phase !== "waiting") for (const id of ["answer", "call", "result", "reach"]) $(id).hidden = phase === "none";
  $("reply").hidden = !stationReplies || phase === "none";
  $("reply").disabled = writing !== null && writing === submitted;
  $("replying").hidden = $("reply").hidden && !$("written").textContent && !$("written-note").textContent;
}

function fail(message) {
  $("error").textContent = printable(message);
  $("error").hidden = !message;
  phase = message ? "none" : phase;
  refresh();
}

async function poll() {
  const now = link();
  const state = await call("api/link", now).catch(() => null);
  announce("state", !state ? `Error: ${STOPPED}.` : `${now.cut ? "You have cut the link. " : ""}${STATIONS[state.station]}`);
  $("state").classList.toggle("trouble", state?.station !== "up" || now.cut);
  showSignal(state);
  stationReplies = Boolean(state?.replies);
  refresh();
  setTimeout(poll, POLL_MS);
}

async function classify(isNew) {
  const [turn, asked] = [++latest, question()];
  phase = !isNew && (phase === "shown" || phase === "again") ? "again" : "waiting";
  fail("");
  const result = await recorded("api/classify", asked, isNew ? "submitted" : "again");
  if (turn !== latest) return;
  if (result.error) return fail(`Error: ${result.error.message}`);
  showResult(result);
  showReach(result.reach, asked);
  phase = "shown";
  refresh();
  if (isNew) $("together").scrollIntoView({ block: "nearest" });
}

function submit(event) {
  event.preventDefault();
  const text = $("text").value;
  if (text !== submitted?.text) {
    $("written").textContent = "";
    $("written-note").textContent = writing ? SET_ASIDE : "";
    submitted = text.trim() ? { text } : null;
  }
  if (submitted) return void classify(true);
  latest++;
  fail("Type a query first.");
}

async function reply() {
  const query = (writing = submitted);
  $("written").textContent = "";
  $("written-note").textContent = "Writing…";
  refresh();
  const { error, answer, sent, link: used } = await recorded("api/reply", question(), "reply");
  if (writing === query) writing = null;
  if (query === submitted) {
    const notes = error ? [`Error: ${error.message}`] : [
      !answer.complete && `${answer.reply ? "It is incomplete" : "No reply"}: ${why(answer, used)}.`,
      sent && `For this the device sent “${sent}”.`,
      sent.includes("[ ]") && "Each [ ] stands for private words, which the device fills in itself.",
      answer.unfilled.length && "[?] marks a value that the device could not safely fill in.",
    ];
    $("written").textContent = lines(answer?.reply ?? "");
    $("written-note").textContent = printable(notes.filter(Boolean).join(" "));
  }
  refresh();
}

function start({ about, gated, profiles }) {
  $("about").replaceChildren(breakable(about.summary));
  $("labels").replaceChildren(breakable(about.labels.join(", ")));
  $("text").lang = about.language;
  $("text").value ||= about.example;
  $("ungated").hidden = gated;
  offer(profiles);
  $("form").addEventListener("submit", submit);
  $("text").addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
  });
  $("text").addEventListener("input", refresh);
  for (const id of ["send", "profile", "distance", "fading", "cut"]) {
    $(id).addEventListener("change", () => submitted && classify(false));
  }
  $("reply").addEventListener("click", reply);
  $("ask").disabled = false;
  poll();
}

$("why-words").open = matchMedia("(min-width: 46rem)").matches;
call("api/setup").then(start, (error) => fail(`Error: ${error.message}`));
