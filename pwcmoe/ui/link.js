// The link's controls, and what distance does to a query.
import { $, NO_CALL, bytes, count, element } from "./shared.js";

const KINDS = {
  paper: "a research paper's link",
  "cell-10mhz": "a mobile phone cell",
  "nb-iot": "a cell for sensors",
  "lorawan-eu868": "Europe",
  "lorawan-us915": "North America",
  lora: "its slowest rate only",
};
let profiles = [];

const profile = () => profiles[$("profile").selectedIndex];
const length = (metres) => metres < 1000 ? `${metres}\u00a0m` : `${(metres / 1000).toFixed(2)}\u00a0km`;

export function link() {
  const { name, min_m, max_m } = profile();
  const distance_m = Math.round(min_m * (max_m / min_m) ** ($("distance").value / 100));
  return { profile: name, distance_m, cut: $("cut").checked, fading: $("fading").checked };
}

function showDistance() {
  $("metres").textContent = length(link().distance_m);
  $("distance").setAttribute("aria-valuetext", $("metres").textContent);
}

function chooseProfile() {
  const { min_m, max_m, start_m } = profile();
  $("distance").value = Math.floor((100 * Math.log(start_m / min_m)) / Math.log(max_m / min_m));
  showDistance();
}

export function offer(given) {
  profiles = given;
  const option = ({ name }) => new Option(KINDS[name] ? `${name}: ${KINDS[name]}` : name, name);
  $("profile").replaceChildren(...profiles.map(option));
  $("profile").addEventListener("change", chooseProfile);
  $("distance").addEventListener("input", showDistance);
  chooseProfile();
}

export function showSignal(state) {
  $("snr").textContent = !state ? "unknown" : state.snr_db === null ? "no signal" : `${state.snr_db.toFixed(1)} dB`;
  $("budget").textContent = state ? bytes(state.budget_bytes) : "unknown";
  $("silent").textContent = !state?.silent_s || state.budget_bytes ? ""
    : `The device may not send for another ${state.silent_s} s. The law limits how much of the time it may be on the air (its duty cycle).`;
}

function whatFits({ words, bytes: size, all_to_m, any_to_m, steps }) {
  const needs = `With room, this query sends ${count(words, "word")} in ${bytes(size)}.`;
  if (any_to_m === null) return `${needs} This link has no room for even one, at any distance.`;
  const beyond = `${whySteps(steps)} Beyond ${length(any_to_m)} nothing fits, and the device answers alone.`;
  if (all_to_m === null) return `${needs} This link never has that much room, so the least important are left out even nearby. ${beyond}`;
  const between = all_to_m < any_to_m ? " Farther out, the least important words are left out first." : "";
  return `${needs} That fits at any distance up to ${length(all_to_m)}, so up to there, moving away does not change what is sent.${between} ${beyond}`;
}

function whySteps(steps) {
  const carrying = steps.filter((step) => step.budget_bytes);
  const timed = steps.some((step) => step.airtime_ms);
  if (timed && carrying.length === 1) return "This link has one rate, so its budget is the same until the station cannot hear the device at all.";
  if (timed) return "With distance this link steps down to a slower rate, so the same bytes take longer on the air.";
  return steps.length ? "This link's rate falls only in steps, so between two steps its budget stays the same." : "";
}

export function showReach(reach, asked) {
  const { skipped_because, steps = [] } = reach;
  const hint = asked.send === "needed" && skipped_because !== "all_private" ? " To see the link at work, choose to send every public word." : "";
  $("fits").textContent = skipped_because ? `Distance changes nothing for this query: ${NO_CALL[skipped_because]}.${hint}`
    : `${whatFits(reach)}${asked.fading ? " These distances are for a signal that does not fade." : ""}`;
  const timed = steps.some((step) => step.airtime_ms);
  $("steps-table").hidden = !steps.length;
  $("airtime-title").hidden = !timed;
  $("steps").replaceChildren(...steps.map((step, n) => {
    const range = n === steps.length - 1 && !step.budget_bytes ? "farther" : `${n ? "" : `${length(step.from_m)} `}to ${length(step.to_m)}`;
    const airtime = timed ? [step.airtime_ms ? `${step.airtime_ms.toLocaleString("en")} ms` : "none"] : [];
    const cells = [range, step.budget_bytes.toLocaleString("en"), `${step.words} of ${reach.words}`, ...airtime];
    const row = element("tr", "", ...cells.map((cell) => element("td", cell)));
    if (step.from_m <= asked.distance_m && asked.distance_m <= step.to_m) row.setAttribute("aria-current", "true");
    return row;
  }));
}
