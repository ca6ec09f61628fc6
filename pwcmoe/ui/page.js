// Whatever a user typed reaches the page only through printable and textContent.
const $ = (id) => document.getElementById(id);
const POLL_MS = 500;
const SHOWN_HEX = 96;
const REASONS = {
  offline: "the link is cut",
  skipped: "there was no public word to send",
  budget: "the link could not carry one word",
};
const history = [];
let profiles = [];
let latest = 0;

async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body ? post : {}).catch(() => {
    throw new Error("the edge is not running");
  });
  const result = await response.json();
  if (!response.ok) throw new Error(result.error);
  return result;
}

// As in display.py: a direction control would reorder the text around it.
const printable = (text) => text.replace(/\p{Bidi_Control}/gu, "").replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}]/gu, " ");

function element(tag, text, ...children) {
  const node = document.createElement(tag);
  node.textContent = printable(text);
  node.append(...children);
  return node;
}

const bytes = (count) => `${count.toLocaleString("en")} byte${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const profile = () => profiles[$("profile").selectedIndex];
const verdict = (a) => `${printable(a.label)} (${percent(a.confidence)}${a.unsure ? ", unsure" : ""})`;

function link() {
  const { name, min_m, max_m } = profile();
  const exact = min_m * (max_m / min_m) ** ($("distance").value / 100);
  const distance_m = Math.min(Math.max(Number(exact.toPrecision(2)), min_m), max_m);
  return { profile: name, distance_m, cut: $("cut").checked };
}

function showDistance() {
  const metres = link().distance_m;
  $("metres").textContent = metres < 1000 ? `${metres} m` : `${(metres / 1000).toFixed(1)} km`;
  $("distance").setAttribute("aria-valuetext", $("metres").textContent);
}

function chooseProfile() {
  const { min_m, max_m, start_m } = profile();
  $("distance").value = (100 * Math.log(start_m / min_m)) / Math.log(max_m / min_m);
  showDistance();
}

async function poll() {
  const state = await call("api/link", link()).catch(() => null);
  $("snr").textContent = state?.snr_db == null ? "no signal" : `${state.snr_db.toFixed(1)} dB`;
  $("budget").textContent = bytes(state?.budget_bytes ?? 0);
  setTimeout(poll, POLL_MS);
}

function show({ words, answer, alone, link: used }) {
  $("words").replaceChildren(...words.map((word) => {
    const chip = element("li", "", element("bdi", word.text), element("small", word.fate));
    chip.className = word.fate;
    return chip;
  }));
  $("reasons").replaceChildren(...words.map((word) => {
    const importance = word.importance === null ? "–" : percent(word.importance);
    return element("tr", "", ...[word.text, word.fate, word.reason, importance].map((c) => element("td", c)));
  }));
  const sent = words.filter((word) => word.fate === "sent").map((word) => word.word).join(" ");
  const why = answer.edge_detail ?? REASONS[answer.edge_reason];
  const lost = sent && answer.edge_reason ? " This left the device, but no answer came back." : "";
  $("received").textContent = printable(sent) || "Nothing.";
  $("size").textContent = sent
    ? `${bytes(answer.uplink.length / 2)} of payload from a budget of ${used.budget_bytes.toLocaleString("en")}; ` +
      `${bytes(answer.request_bytes)} with the fingerprint, and ${answer.downlink_bytes} back.${lost}`
    : `The budget was ${bytes(used.budget_bytes)}.`;
  $("uplink").textContent = answer.uplink.slice(0, SHOWN_HEX) + (answer.uplink.length > SHOWN_HEX ? "…" : "");
  $("together").textContent = answer.edge_reason ? printable(`None: ${why}.`) : verdict(answer);
  $("alone").textContent = verdict(alone);
  return sent;
}

function fail(error) {
  $("error").textContent = `Error: ${printable(error.message)}`;
  $("error").hidden = false;
  $("result").hidden = true;
}

async function classify() {
  const turn = ++latest;
  const text = $("text").value;
  $("form").setAttribute("aria-busy", "true");
  try {
    const result = await call("api/classify", { ...link(), text });
    if (turn !== latest) return;
    const { label, confidence, answered_by, uplink } = result.answer;
    history.push([text, show(result), uplink.length / 2, label, confidence, answered_by]);
    $("error").hidden = true;
    $("result").hidden = false;
  } catch (error) {
    if (turn === latest) fail(error);
  } finally {
    if (turn === latest) $("form").removeAttribute("aria-busy");
  }
}

function save() {
  // A spreadsheet would run a cell that starts like a formula.
  const cell = (value) => `"${printable(String(value)).replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
  const rows = [["text", "sent", "uplink_bytes", "label", "confidence", "answered_by"], ...history];
  const csv = new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell).join(",")}\r\n`)], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(csv), download: "answers.csv" }).click();
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  classify();
});
$("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    classify();
  }
});
$("profile").addEventListener("change", chooseProfile);
$("distance").addEventListener("input", showDistance);
for (const id of ["profile", "distance", "cut"]) {
  $(id).addEventListener("change", () => latest && classify());
}
$("export").addEventListener("click", save);
document.querySelector("details").open = matchMedia("(min-width: 46rem)").matches;

try {
  profiles = await call("api/profiles");
  $("profile").replaceChildren(...profiles.map(({ name }) => new Option(name)));
  chooseProfile();
  poll();
} catch (error) {
  fail(error);
}
