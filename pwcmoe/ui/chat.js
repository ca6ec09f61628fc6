import { $, bytes, call, element, lines, printable } from "./shared.js";

const BLANK = /(\[[A-Z_]+ \d+\])/;
let latest = 0;

function show({ redacted, request, blanks, is_request }) {
  const seen = is_request ? JSON.stringify(request, null, 2) : redacted;
  const parts = document.createDocumentFragment();
  for (const part of seen.split(BLANK)) parts.append(Object.hasOwn(blanks, part) ? element("mark", part) : lines(part));
  $("seen").replaceChildren(parts);
  $("chat-size").textContent = `The messages' text takes ${bytes(new TextEncoder().encode(redacted).length)}.`;
  const rows = document.createDocumentFragment();
  for (const [blank, value] of Object.entries(blanks)) {
    rows.append(element("tr", "", element("td", blank), element("td", "", element("bdi", value))));
  }
  $("blanks-table").hidden = !rows.childElementCount;
  $("blanks").replaceChildren(rows);
}

function clear() {
  $("chat-error").hidden = $("chat-result").hidden = true;
  return ++latest;
}

$("chat-form").addEventListener("input", clear);
$("chat-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const turn = clear();
  const max_bytes = $("chat-bytes").value ? $("chat-bytes").valueAsNumber : null;
  const result = await call("api/chat", { text: $("prompt").value, max_bytes }).catch((error) => ({ error }));
  if (turn !== latest) return;
  $("chat-error").textContent = result.error ? printable(`Error: ${result.error.message}`) : "";
  $("chat-error").hidden = !result.error;
  $("chat-result").hidden = Boolean(result.error);
  if (!result.error) show(result);
});
