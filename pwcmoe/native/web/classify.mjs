// Reads one query a line, and prints a line of JSON for each: the edge's own answer, and the uplink
// that it would send. With --station it sends that, with any token in PWCMOE_TOKEN.
import { createReadStream, readFileSync } from "node:fs";
import { parseArgs } from "node:util";

import { Classifier } from "./index.js";

const USAGE =
  "usage: node classify.mjs [--max-bytes N] [--max-tokens N] [--skip-above P] [--model FILE] [--input FILE]\n" +
  "                         [--send needed|all] [--station URL] [--allow-plaintext]";
const FLAGS = ["send", "max-bytes", "max-tokens", "skip-above", "model", "input", "station"];
const MAX_LINE_BYTES = 40_008;
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

function fail(message) {
  console.error(`error: ${message}`);
  process.exitCode = 2;
}

// With offsets in characters, as `pwcmoe classify --json` counts them.
function describe(text, answer) {
  const { unsure, skippedBecause, uplink, tokens, slots, ranking, requests, reply } = answer;
  const places = [];
  [...text, " "].forEach((character, n) => places.push(...Array(character.length).fill(n)));
  const moved = (span) => ({ ...span, start: places[span.start], end: places[span.end] });
  const rounded = ({ label, confidence }) => ({ label, confidence: Number(confidence.toFixed(4)) });
  return {
    ...rounded(answer),
    unsure,
    skipped_because: skippedBecause,
    uplink: Buffer.from(uplink).toString("hex"),
    tokens: tokens.map(moved),
    slots: slots.map(moved),
    ranking: ranking.map(rounded),
    requests: requests.map((request) => ({ ...moved(request), ...rounded(request) })),
    reply: reply ?? undefined,
  };
}

// JSON leaves Latin-1's control characters as they are, and a terminal would obey them.
function print(value) {
  const escaped = (character) => `\\u00${character.charCodeAt(0).toString(16)}`;
  console.log(JSON.stringify(value).replace(/[\x7f-\x9f]/g, escaped));
}

// As bytes, so that a line that is not UTF-8 is refused and not repaired. One that is too long keeps
// enough of its start to be refused.
async function* lines(input) {
  let rest = "";
  for await (const chunk of input.setEncoding("latin1")) {
    const whole = (rest + chunk).split("\n");
    rest = whole.pop().slice(0, MAX_LINE_BYTES);
    yield* whole;
  }
  if (rest) yield rest;
}

async function main() {
  const strings = Object.fromEntries(FLAGS.map((name) => [name, { type: "string" }]));
  const switches = { help: { type: "boolean" }, "allow-plaintext": { type: "boolean" } };
  const { values } = parseArgs({ options: { ...strings, ...switches } });
  if (values.help) return console.log(USAGE);
  const number = (name) => (name in values ? Number(values[name].trim() || NaN) : undefined);
  const options = {
    send: values.send,
    maxBytes: number("max-bytes"),
    maxTokens: number("max-tokens"),
    skipAbove: number("skip-above"),
  };
  const classifier = await Classifier.load({
    model: values.model && readFileSync(values.model),
    station: values.station,
    token: process.env.PWCMOE_TOKEN,
    allowPlaintext: values["allow-plaintext"],
  });
  const answer = async (text) => {
    if (!values.station) return describe(text, classifier.prepare(text, options).finish(null));
    const heard = await classifier.classify(text, options);
    return { ...describe(text, heard), answered_by: heard.answeredBy, edge_reason: heard.edgeReason };
  };
  // A bad option ends the run here, and not on each line.
  classifier.prepare("", options);

  let count = 0;
  for await (const line of lines(values.input ? createReadStream(values.input) : process.stdin)) {
    try {
      const bare = (count++ ? line : line.replace(/^\xef\xbb\xbf/, "")).replace(/\r$/, "");
      const text = utf8.decode(Buffer.from(bare, "latin1"));
      print(await answer(text));
    } catch (error) {
      const invalid = error.code === "ERR_ENCODING_INVALID_ENCODED_DATA";
      const message = invalid ? "the query is not valid UTF-8" : error.message;
      print({ error: message });
      fail(`line ${count}: ${message}`);
    }
  }
}

main().catch((error) => fail(error.message));
