// One query's answer, and the fate of each of its words.
import { $, breakable, bytes, element, printable, why } from "./shared.js";

const SHOWN_BYTES = 48;
const FATES = { not_needed: "not needed", over_budget: "over the budget", offline: "no link" };
const DELIVERIES = {
  no_call: "The station received",
  received: "The station received",
  lost: "Sent, but lost on the radio link",
  refused: "Sent, but the station refused the call",
  unknown: "Sent, but not known to be delivered",
};

const percent = (share) => `${Math.round(100 * share)}%`;
const verdict = (a) => breakable(`${a.label} (${percent(a.confidence)}${a.unsure ? ", unsure" : ""})`);
const fate = (word) => FATES[word.fate] ?? word.fate;

function showWords(words) {
  $("words").replaceChildren(...words.map((word) => {
    const chip = element("li", "", element("bdi", word.text), element("small", fate(word)));
    chip.className = word.fate;
    return chip;
  }));
  $("reasons").replaceChildren(...words.map((word) => {
    const importance = word.importance === null ? "–" : percent(word.importance);
    return element("tr", "", ...[word.text, fate(word), word.reason, importance].map((c) => element("td", c)));
  }));
}

function showCall({ answer, sent, delivery, frame_bytes, link }) {
  const size = answer.uplink.length / 2;
  $("station-title").textContent = DELIVERIES[delivery];
  $("received").textContent = printable(sent) || "Nothing.";
  $("size").textContent = !sent ? `That is because ${why(answer, link)}.`
    : `The budget when it was asked was ${bytes(link.budget_bytes)}. These words took ${bytes(size)} of payload, ` +
      `shown below in hex, or ${frame_bytes.toLocaleString("en")} with the link's headers.`;
  const hex = answer.uplink.slice(0, 2 * SHOWN_BYTES).match(/../g) ?? [];
  $("uplink").textContent = hex.join(" ") + (size > SHOWN_BYTES ? " …" : "");
}

function showAnswer({ answer, alone, requests, link }) {
  $("alone").replaceChildren(verdict(alone));
  $("together").replaceChildren(answer.edge_reason ? printable(`None: ${why(answer, link)}.`) : verdict(answer));
  $("unsure").hidden = !answer.unsure;
  $("requests").replaceChildren(...requests.map((each) => element("li", "", verdict(each), ": ", element("bdi", each.text))));
  for (const part of document.querySelectorAll(".several")) part.hidden = requests.length < 2;
  const slots = answer.slots.map(({ name, role, value, resolved, unit }) => {
    const meaning = resolved == null || (`${resolved}` === value && !unit) ? "" : ` = ${resolved}${unit ? ` ${unit}` : ""}`;
    return element("li", `${name}${role ? ` (${role})` : ""}: `, element("bdi", value ?? "(not shown)"), printable(meaning));
  });
  $("slots").replaceChildren(...(slots.length ? slots : [element("li", "None.")]));
}

export function showResult(result) {
  showWords(result.words);
  showCall(result);
  showAnswer(result);
}
