// Reads a list of [text, options, response in hex], and prints what the module makes of each.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { Classifier } = await import(pathToFileURL(`${process.argv[2]}/index.js`));
const edge = await Classifier.load({ model: readFileSync(process.argv[3]) });
const answers = JSON.parse(readFileSync(0)).map(([text, options, response]) => {
  const { request, finish } = edge.prepare(text, options);
  const answer = finish(response === null ? null : Buffer.from(response, "hex"));
  const { reply } = answer;
  const span = ({ start, end }) => [start, end].map((at) => [...text.slice(0, at)].length);
  return {
    ...answer,
    uplink: undefined,
    request: request && Buffer.from(request).toString("hex"),
    tokens: answer.tokens.map((token) => [...span(token), token.fate]),
    whys: answer.tokens.map((token) => token.why ?? null),
    ranking: answer.ranking.map(({ label, confidence }) => [label, confidence]),
    requests: answer.requests.map((asked) => [asked.label, ...span(asked), asked.confidence]),
    reply: reply && [reply.label, reply.text, reply.unfilled, reply.credential],
    slots: answer.slots.map((slot) => [...span(slot), slot.name, slot.role ?? null, slot.credential]),
  };
});
console.log(JSON.stringify(answers));
