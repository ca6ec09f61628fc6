// Whatever a user typed reaches the page only through printable and textContent.
export const $ = (id) => document.getElementById(id);
export const STOPPED = "this page's program has stopped; start “pwcmoe ui” again";

export async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body ? post : {}).catch(() => {
    throw new Error(STOPPED);
  });
  const result = await response.json().catch(() => {
    throw new Error(`${STOPPED} (status ${response.status})`);
  });
  if (!response.ok) throw new Error(result.error);
  return result;
}

// As in display.py: a direction control would reorder the text around it.
export const printable = (text) => text.replace(/\p{Bidi_Control}/gu, "").replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}]/gu, " ");

export function element(tag, text, ...children) {
  const node = document.createElement(tag);
  node.textContent = printable(text);
  node.append(...children);
  return node;
}

export const lines = (text) => text.split(/\r?\n/).map(printable).join("\n");

// A label stays whole if it fits a line, and otherwise breaks after an underscore.
export function breakable(text) {
  const label = (name) => {
    const parts = name.split(/(?<=_)/).flatMap((part) => [part, element("wbr", "")]);
    return Object.assign(element("span", "", ...parts), { className: "label" });
  };
  return element("span", "", ...printable(text).split(/( )/).map((part) => part.includes("_") ? label(part) : part));
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const bytes = (number) => count(number, "byte");

export const NO_CALL = {
  offline: "the link is cut",
  sure: "the device was sure, so it made no call",
  no_request: "the device found no request on its subject, so it made no call",
  all_private: "there was no public word to send",
  budget: "the link could not carry one word",
};

// Why an answer or a reply is the device's alone, or is incomplete.
export function why(answer, link) {
  if (answer.edge_reason === "budget" && link.silent_s && !link.budget_bytes) {
    return `the device had used its time on the air, and had to stay silent for another ${link.silent_s} s`;
  }
  return NO_CALL[answer.skipped_because ?? answer.edge_reason] ?? answer.edge_detail ?? "";
}
