// The pwcmoe edge for browsers and Node. index.d.ts describes it.

const MAX_TEXT_BYTES = 40_000;
const MAX_RESPONSE_BYTES = 4096;
const MAX_REPLY_SLOTS = 16;
const MAX_REPLY_BYTES = (MAX_REPLY_SLOTS + 1) * MAX_TEXT_BYTES + 1;
const PAGE_BYTES = 65_536;
const TOO_LONG = 6;
const OWN_THRESHOLD = -1;
const RESERVE_MS = 20;
const REASONS = [null, "skipped", "budget", "deadline", "unavailable", "refused"];
const FATES = ["private", "sent", "kept"];
const WHYS = [null, "not_needed", "over_budget"];
const SKIPS = [null, "sure", "no_request", "all_private"];
const SENDS = ["needed", "all"];
const OPTIONS = ["send", "maxTokens", "maxBytes", "skipAbove", "unsureBelow", "deadlineMs"];
const UPDATES = ["url", "channel", "keys", "everyMs", "timeoutMs", "shippedSerial", "folder", "token"];
const KEY_BYTES = 32;
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export class PwcmoeError extends Error {
  name = "PwcmoeError";
}

export class UpdateError extends PwcmoeError {
  name = "UpdateError";
}

async function read(url) {
  // Not by fetch, which an app's Content-Security-Policy may forbid for these.
  if (url.protocol === "data:") {
    return Uint8Array.from(atob(url.pathname.split(",")[1]), (byte) => byte.charCodeAt(0));
  }
  if (url.protocol === "file:") {
    const files = "node:fs/promises";
    return (await import(/* webpackIgnore: true */ /* @vite-ignore */ files)).readFile(url);
  }
  // The server is asked each time. A browser may have kept this module from before an export, and
  // its old model, with the old policy, must not answer.
  const response = await fetch(url, { cache: "no-cache" });
  // The host of a single-page app gives its page in place of a file that it lacks.
  const isPage = response.headers.get("Content-Type")?.startsWith("text/html");
  if (response.ok && !isPage) return response.arrayBuffer();
  await fetch(import.meta.url, { cache: "reload" }).then((module) => module.arrayBuffer());
  const why = response.ok ? "the server gave a page in its place" : `status ${response.status}`;
  throw new Error(`${why}; if it was exported again, reload the page`);
}

async function packaged(url) {
  try {
    return await read(url);
  } catch (cause) {
    const why = cause instanceof TypeError ? "the server cannot be reached" : cause.message;
    throw new PwcmoeError(`cannot load ${url}: ${why}`, { cause });
  }
}

async function compile(wasm) {
  try {
    return await WebAssembly.compile(wasm);
  } catch (cause) {
    const why = "the WebAssembly is damaged, or this browser lacks SIMD or forbids WebAssembly here";
    throw new PwcmoeError(why, { cause });
  }
}

function checkToken(token) {
  if (token && !/^[\x20-\x7e]*\s*$/.test(token)) {
    throw new PwcmoeError("a token can have only the letters, digits and signs of ASCII");
  }
}

function checkKeys(options, known) {
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown) throw new PwcmoeError(`unknown option ${unknown}; choose from ${known.join(", ")}`);
}

function limit(name, value = Infinity) {
  if (!(value === Infinity || (Number.isInteger(value) && value >= 0))) {
    throw new PwcmoeError(`${name} must be a whole number, 0 or more`);
  }
  return Math.min(value, 2 ** 31 - 1);
}

function share(name, value) {
  if (typeof value === "number" && value >= 0 && value <= 1) return value;
  throw new PwcmoeError(`${name} must be between 0 and 1`);
}

function whatToSend(value = "needed") {
  if (SENDS.includes(value)) return SENDS.indexOf(value);
  throw new PwcmoeError("send must be 'needed' or 'all'");
}

// What is not enumerable stays out of JSON.stringify, and so out of logs.
function withText(object, key, value, credential) {
  return Object.defineProperties(object, {
    [key]: { value, enumerable: !credential, writable: true },
    credential: { value: Boolean(credential) },
  });
}

function urlIn(folder, name, what, allowPlaintext, page) {
  const url = URL.canParse(folder, page) ? new URL(folder, page) : null;
  if (!["http:", "https:"].includes(url?.protocol)) {
    throw new PwcmoeError(`${what} must be an http:// or https:// URL`);
  }
  url.pathname = url.pathname.replace(/\/?$/, `/${name}`);
  const loopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
  if (url.protocol === "http:" && !loopback && allowPlaintext !== true) {
    throw new PwcmoeError(
      `${url.host} is not loopback, so it needs TLS: give an https:// URL, or on a network that ` +
        "you trust, allow plain text (allowPlaintext: true, or --allow-plaintext)",
    );
  }
  // fetch would refuse it, which would look like a station that is down.
  if (url.username || url.password) throw new PwcmoeError(`${what} cannot hold a login; give a token`);
  return url;
}

// No more than one byte past the limit, which is enough for the runtime to refuse it.
async function readBody(response) {
  const body = new Uint8Array(MAX_RESPONSE_BYTES + 1);
  const reader = response.body.getReader();
  for (let size = 0; size < body.length; ) {
    const { done, value } = await reader.read();
    if (done) return body.subarray(0, size);
    body.set(value.subarray(0, body.length - size), size);
    size += value.length;
  }
  await reader.cancel();
  return body;
}

// For each byte of the text, its place in the JavaScript string.
function placesOf(bytes) {
  const places = [0];
  for (const byte of bytes) places.push(places.at(-1) + ((byte & 0xc0) !== 0x80) + (byte >= 0xf0));
  return places;
}

// Gives the address of its copy.
function place(calls, bytes, room = bytes.length) {
  const at = calls.memory.grow(Math.ceil(room / PAGE_BYTES)) * PAGE_BYTES;
  new Uint8Array(calls.memory.buffer).set(bytes, at);
  return at;
}

// One model, in an instance of the runtime.
class Edge {
  model;
  #calls;
  #bytes;
  #results;
  #floats;
  #text;
  #response;
  #reply;
  #names = new Map();
  #modelEnd;
  #current = null;

  constructor(calls, model) {
    this.#calls = calls;
    const reserve = (size) => place(calls, [], size);
    const modelAt = place(calls, model);
    const needed = calls.memory_bytes(modelAt, model.length);
    this.#modelEnd = modelAt + model.length;
    this.#reply = reserve(MAX_REPLY_BYTES);
    this.#text = reserve(MAX_TEXT_BYTES + MAX_RESPONSE_BYTES + 1 + needed);
    this.#response = this.#text + MAX_TEXT_BYTES;
    this.#bytes = new Uint8Array(calls.memory.buffer);
    this.model = this.#bytes.subarray(modelAt, this.#modelEnd);
    this.#results = new Uint32Array(calls.memory.buffer, calls.results_at(), 4 + MAX_REPLY_SLOTS);
    this.#floats = new Float32Array(calls.memory.buffer, calls.results_at(), 4);
    const memory = this.#response + MAX_RESPONSE_BYTES + 1;
    this.#check(calls.open_edge(modelAt, model.length, memory, needed));
  }

  prepare(text, options = {}) {
    checkKeys(options, OPTIONS);
    if (typeof text !== "string") throw new PwcmoeError("the query must be a string");
    if (text.length > MAX_TEXT_BYTES) this.#check(TOO_LONG);
    if (!text.isWellFormed()) throw new PwcmoeError("the query holds half of a surrogate pair");
    const query = {
      text,
      bytes: encoder.encode(text),
      settings: [
        limit("maxTokens", options.maxTokens),
        limit("maxBytes", options.maxBytes),
        options.skipAbove == null ? OWN_THRESHOLD : share("skipAbove", options.skipAbove),
        share("unsureBelow", options.unsureBelow ?? this.#calls.unsure_below()),
        whatToSend(options.send),
      ],
    };
    this.#load(query);
    const [at, size, uplinkSize] = this.#results;
    query.uplink = this.#bytes.slice(at + size - uplinkSize, at + size);
    return {
      request: size ? this.#bytes.slice(at, at + size) : null,
      finish: (response) => this.#finish(query, response),
    };
  }

  #load(query) {
    this.#current = null;
    if (query.bytes.length > MAX_TEXT_BYTES) this.#check(TOO_LONG);
    this.#bytes.set(query.bytes, this.#text);
    this.#check(this.#calls.prepare(this.#text, query.bytes.length, ...query.settings));
    this.#current = query;
  }

  #finish(query, response) {
    // The runtime holds one query, and another may have come while this one waited.
    if (this.#current !== query) this.#load(query);
    const heard = response && new Uint8Array(response).subarray(0, MAX_RESPONSE_BYTES + 1);
    if (heard) this.#bytes.set(heard, this.#response);
    const confidence = this.#calls.finish(heard ? this.#response : 0, heard?.length ?? 0);
    const [label, unsure, reason, skip] = this.#results;
    const places = query.bytes.length === query.text.length ? null : placesOf(query.bytes);
    const all = (next, make) => {
      const found = [];
      for (let cursor = next(0); cursor; cursor = next(cursor)) {
        const row = this.#results;
        found.push(make(places?.[row[0]] ?? row[0], places?.[row[1]] ?? row[1], row));
      }
      return found;
    };
    const ranked = (row) => ({ label: this.#string(row[2]), confidence: this.#floats[3] });
    return {
      label: this.#string(label),
      confidence,
      unsure: Boolean(unsure),
      answeredBy: reason ? "edge" : "station",
      edgeReason: REASONS[reason],
      skippedBecause: SKIPS[skip],
      httpStatus: null,
      uplink: query.uplink,
      tokens: all(this.#calls.next_token, (start, end, row) =>
        row[3]
          ? { start, end, fate: FATES[row[2]], why: WHYS[row[3]] }
          : { start, end, fate: FATES[row[2]] },
      ),
      slots: all(this.#calls.next_slot, (start, end, [, , name, role, credential]) => {
        const slot = { name: this.#string(name), start, end };
        withText(slot, "value", query.text.slice(start, end), credential);
        return role ? Object.assign(slot, { role: this.#string(role) }) : slot;
      }),
      ranking: all(this.#calls.next_ranked, (start, end, row) => ranked(row)),
      requests: all(this.#calls.next_user_request, (start, end, row) => ({ ...ranked(row), start, end })),
      reply: this.#approved(),
    };
  }

  #approved() {
    this.#check(this.#calls.approved_reply(this.#reply, MAX_REPLY_BYTES));
    if (!this.#results[0]) return null;
    const [label, size, credential, count, ...names] = this.#results;
    const unfilled = names.slice(0, count).map((at) => this.#string(at));
    const text = decoder.decode(this.#bytes.subarray(this.#reply, this.#reply + size));
    return withText({ label: this.#string(label), unfilled }, "text", text, credential);
  }

  // Those of the runtime and the model never change, so each is decoded once.
  #string(at) {
    if (this.#names.has(at)) return this.#names.get(at);
    const name = decoder.decode(this.#bytes.subarray(at, this.#bytes.indexOf(0, at)));
    if (at < this.#modelEnd) this.#names.set(at, name);
    return name;
  }

  #check(status) {
    if (status) throw new PwcmoeError(this.#string(this.#calls.explain(status)));
  }
}

// In an instance of its own, whose memory is freed afterwards.
async function checkUpdate(module, { keys, channel, serial, model }, update) {
  const calls = (await WebAssembly.instantiate(module)).exports;
  const [keysAt, channelAt, modelAt, updateAt] = [keys, encoder.encode(`${channel}\0`), model, update].map(
    (bytes) => place(calls, bytes),
  );
  const device = [keysAt, keys.length / KEY_BYTES, channelAt, serial, modelAt, model.length];
  const status = calls.check_update(...device, updateAt, update.length);
  const [found, size, whyAt] = new Uint32Array(calls.memory.buffer, calls.results_at(), 3);
  const text = new Uint8Array(calls.memory.buffer, whyAt);
  return { status, serial: found, size, why: decoder.decode(text.subarray(0, text.indexOf(0))) };
}

function updateSettings(given, allowPlaintext) {
  checkKeys(given, UPDATES);
  const { url, channel, keys, everyMs, timeoutMs = 300_000, shippedSerial = 0 } = given;
  if (typeof channel !== "string" || !/^[a-z0-9][a-z0-9_-]{0,38}$/.test(channel)) {
    throw new PwcmoeError("updates need the channel that was given to `pwcmoe publish`");
  }
  const isKey = (key) => /^[0-9a-f]{64}$/i.test(key) && new Set(key).size > 4;
  if (!Array.isArray(keys) || !keys.length || !keys.every(isKey)) {
    throw new PwcmoeError("updates need a list of keys, each as `pwcmoe keygen` printed it");
  }
  for (const [name, value] of Object.entries({ everyMs: everyMs ?? 100, timeoutMs })) {
    if (!(Number.isInteger(value) && value >= 100 && value < 2 ** 31)) {
      throw new PwcmoeError(`${name} must be a whole number from 100 to 2,147,483,647`);
    }
  }
  if (shippedSerial !== shippedSerial >>> 0) {
    throw new PwcmoeError("shippedSerial must be a serial that `pwcmoe publish` printed");
  }
  checkToken(given.token);
  if (everyMs && !url) throw new PwcmoeError("updates with everyMs need a url");
  if (!given.folder && !globalThis.indexedDB) {
    throw new PwcmoeError("outside a browser, updates need a folder to be kept in");
  }
  const name = `${channel}.model.update`;
  return {
    ...given,
    url: url && urlIn(url, name, "the url of updates", allowPlaintext, globalThis.location?.href),
    keys: Uint8Array.from(keys.join("").match(/../g), (pair) => parseInt(pair, 16)),
    timeoutMs,
    shippedSerial,
  };
}

export class Classifier {
  #held; // Whatever holds the edge: the updater, if there is one.
  #timer;
  #endpoint;
  #headers;

  static async load(settings = {}) {
    checkKeys(settings, ["station", "token", "allowPlaintext", "model", "wasm", "updates"]);
    const { station, allowPlaintext } = settings;
    const endpoint = station ? urlIn(station, "v1/classify", "the station", allowPlaintext) : null;
    checkToken(settings.token);
    const updates = settings.updates && updateSettings(settings.updates, allowPlaintext);
    const [wasm, model] = await Promise.all([
      settings.wasm ?? packaged(new URL("./pwcmoe.wasm", import.meta.url)),
      settings.model ?? packaged(new URL("./model.bin", import.meta.url)),
    ]);
    const module = await compile(wasm);
    const open = async (bytes) => new Edge((await WebAssembly.instantiate(module)).exports, bytes);
    let held = { edge: await open(new Uint8Array(model)), serial: 0 };
    if (updates) {
      const { Updater } = await import("./updates.js");
      const check = (device, update) => checkUpdate(module, device, update);
      held = await Updater.start(updates, held.edge, { open, check });
    }
    return new Classifier(held, endpoint, settings.token, updates?.everyMs);
  }

  constructor(held, endpoint, token, everyMs) {
    this.#held = held;
    this.#endpoint = endpoint;
    this.#headers = new Headers({ "Content-Type": "application/x-protobuf" });
    if (token) this.#headers.set("Authorization", `Bearer ${token}`);
    if (!everyMs) return;
    // Not at once: a page may have loaded this because there is a query.
    let running = null;
    const warn = (error) => console.warn(`pwcmoe: ${error.message}`);
    const tick = () => (running ??= this.update().catch(warn).finally(() => (running = null)));
    this.#timer = setInterval(tick, everyMs);
    this.#timer.unref?.();
  }

  get serial() {
    return this.#held.serial;
  }

  async update(bytes) {
    if (!this.#held.update) throw new PwcmoeError("this classifier was loaded without `updates`");
    try {
      // A copy, which the caller cannot change between its check and its use.
      return await this.#held.update(bytes && new Uint8Array(bytes).slice());
    } catch (error) {
      throw new UpdateError(`the update was not taken: ${error.message}`);
    }
  }

  close() {
    clearInterval(this.#timer);
  }

  prepare(text, options = {}) {
    return this.#held.edge.prepare(text, options);
  }

  async classify(text, options = {}) {
    const deadlineMs = options.deadlineMs ?? 2000;
    if (!(deadlineMs > 0 && deadlineMs <= 3_600_000)) {
      throw new PwcmoeError("deadlineMs must be above 0 and at most 3,600,000");
    }
    if (!this.#endpoint) {
      const answer = this.prepare(text, { ...options, maxTokens: 0 }).finish(null);
      const tokens = answer.tokens.map((token) => (token.why ? { ...token, why: "offline" } : token));
      return { ...answer, tokens, edgeReason: "offline", skippedBecause: null };
    }
    const { request, finish } = this.prepare(text, options);
    const waitMs = Math.ceil(deadlineMs - Math.min(RESERVE_MS, deadlineMs / 5));
    if (!request) return finish(null);
    const { body, httpStatus } = await this.#call(request, waitMs);
    return { ...finish(body), httpStatus };
  }

  // The body is a response's bytes: none if it is late, and no valid ones if the call failed.
  async #call(request, waitMs) {
    const signal = AbortSignal.timeout(waitMs);
    let httpStatus = null;
    try {
      const response = await fetch(this.#endpoint, {
        method: "POST",
        body: request,
        headers: this.#headers,
        signal,
        // Nothing else of the page goes with it, and it goes nowhere else.
        credentials: "omit",
        referrerPolicy: "strict-origin",
        redirect: "error",
      });
      httpStatus = response.status;
      return { body: await readBody(response), httpStatus };
    } catch {
      return { body: signal.aborted ? null : new Uint8Array(), httpStatus };
    }
  }
}
