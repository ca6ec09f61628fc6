import { Classifier, PwcmoeError, UpdateError } from "pwcmoe-edge";
import type { Answer, Options, Settings, Updates } from "pwcmoe-edge";

// `Required` has the compiler ask for every key that is declared, and the module refuses any other.
const station = new URLSearchParams(location.search).get("station")!;
const updates: Required<Updates> = {
  url: "updates",
  channel: "stable",
  keys: ["0123456789abcdef".repeat(4)] as const,
  everyMs: undefined,
  timeoutMs: 1000,
  shippedSerial: 3,
  folder: undefined,
  token: undefined,
};
const settings: Required<Settings> = {
  station: new URL(station),
  token: undefined,
  allowPlaintext: false,
  model: undefined,
  wasm: undefined,
  updates,
};
const options: Required<Options> = {
  send: "all",
  maxTokens: 20,
  maxBytes: undefined,
  skipAbove: 1,
  unsureBelow: 0.5,
  deadlineMs: 30_000,
};

const edge = await Classifier.load(settings);
const text = "I'm Ana Ruiz and my new card still hasn't arrived";
const { request, finish } = edge.prepare(text, options);
const response = await fetch(`${station}/v1/classify`, { method: "POST", body: request });
const answers: Answer[] = [
  finish(await response.arrayBuffer()),
  await edge.classify(text, options),
  await edge.classify("the exchange rate", options),
  finish(null),
  finish(new Uint8Array()),
  await edge.classify("how do I change my pin"),
  await edge.classify("Ana Ruiz"),
  await edge.classify(text, { send: "all", maxBytes: 0 }),
  await (await Classifier.load()).classify(text),
];
const refusal: unknown = await edge.update(new ArrayBuffer(9)).catch((error) => error);
const serial: number = edge.serial;
edge.close();

// Each value as TypeScript, with what is not enumerable too.
function source(value: unknown): string {
  if (value instanceof Uint8Array) return `new Uint8Array(${value.length})`;
  if (Array.isArray(value)) return `[${value.map(source)}]`;
  if (value === null || typeof value !== "object") return `${JSON.stringify(value)}`;
  const own = Object.entries(Object.getOwnPropertyDescriptors(value));
  return `{${own.map(([key, { value }]) => `${key}: ${source(value)}`)}}`;
}

document.querySelector("output")!.textContent = JSON.stringify({
  answers,
  source: source(answers),
  serial,
  size: new Blob([answers[0].uplink]).size,
  refused: refusal instanceof UpdateError && refusal instanceof PwcmoeError,
  members: Object.getOwnPropertyNames(Classifier.prototype),
});
