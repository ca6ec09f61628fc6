// Every time that the device was asked, for the saved CSV.
import { $, call, printable, why } from "./shared.js";

const COLUMNS = ["text", "sent", "uplink_bytes", "label", "confidence", "answered_by",
  "unsure", "reason", "profile", "distance_m", "snr_db", "budget_bytes", "send", "requests", "asked", "reply"];
const rows = [];

// The row is there from the start, so one that another overtakes keeps its place. Its text is
// only ever the edge's copy, which has no password.
export async function recorded(path, question, asked) {
  const { profile, distance_m, send } = question;
  const row = { profile, distance_m, send, asked, reason: "no answer yet" };
  rows.push(row);
  $("export").hidden = false;
  try {
    const result = await call(path, question);
    const { answer, link, sent, saved_text: text } = result;
    const requests = answer.requests?.map((each) => each.label).join(" ");
    Object.assign(row, answer, link, { text, sent, requests, uplink_bytes: answer.uplink.length / 2, reason: why(answer, link) });
    return result;
  } catch (error) {
    row.reason = error.message;
    return { error };
  }
}

$("export").addEventListener("click", () => {
  // A spreadsheet would run a text that starts like a formula.
  const cell = (value) => typeof value !== "string" ? value ?? ""
    : `"${printable(value).replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
  const lines = [COLUMNS, ...rows.map((row) => COLUMNS.map((name) => row[name]))];
  const csv = new Blob(["\ufeff", ...lines.map((line) => `${line.map(cell).join(",")}\r\n`)], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(csv), download: "answers.csv" }).click();
});
