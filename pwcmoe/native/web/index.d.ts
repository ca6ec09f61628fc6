/** A `Uint8Array<ArrayBuffer>`, which `fetch` and `Blob` take, in a form that TypeScript 5.6 reads too. */
type Bytes = ReturnType<Uint8Array["slice"]>;

/** A bad option, a query that cannot be read, or a model that is missing or damaged. Nothing was sent. */
export class PwcmoeError extends Error {}

/** An update could not be fetched, or was refused. The edge that was running goes on. */
export class UpdateError extends PwcmoeError {}

/** Where signed updates from `pwcmoe publish` come from, and whose are believed. */
export interface Updates {
  /** The published folder. In a page it may be relative. */
  url?: string | URL | undefined;
  channel: string;
  /** The public keys that `pwcmoe keygen` printed. Any one of them may sign. */
  keys: readonly string[];
  /** Calls `update` this often, and warns on the console if that fails. By default it never does. */
  everyMs?: number | undefined;
  /** The limit for one download. 300,000 by default. */
  timeoutMs?: number | undefined;
  /** The serial that the exported model was published under. No update up to it is taken. */
  shippedSerial?: number | undefined;
  /** Where Node keeps updates. A browser keeps them in IndexedDB. */
  folder?: string | undefined;
  /** A bearer token for `url`. */
  token?: string | undefined;
}

export interface Settings {
  /** The whole URL of `pwcmoe serve --http`. With none, `classify` answers alone. */
  station?: string | URL | undefined;
  /** The station's bearer token. Whoever can load a page can read a token in it. */
  token?: string | undefined;
  /** Beyond loopback, `load` refuses a station or updates without TLS unless this is `true`. */
  allowPlaintext?: boolean | undefined;
  /** The bytes of pwcmoe-edge/model.bin and /pwcmoe.wasm, if they are not beside the module. */
  model?: ArrayBuffer | Uint8Array | undefined;
  wasm?: ArrayBuffer | Uint8Array | undefined;
  /** `load` starts with the newest update that was kept, and fetches none. */
  updates?: Updates | undefined;
}

/** Of several limits the tightest holds. */
export interface Options {
  /**
   * By default it calls only in doubt, with the task's words that the relevance gate keeps. With
   * "all", or a bundle that has no gate, it calls with every public token.
   */
  send?: "needed" | "all" | undefined;
  maxTokens?: number | undefined;
  /** Limits the uplink, without framing. */
  maxBytes?: number | undefined;
  /** Send nothing if the public words alone give at least this confidence. 1 never skips. */
  skipAbove?: number | undefined;
  /** Takes the place of the bundle's threshold. */
  unsureBelow?: number | undefined;
  /** When `classify` must answer, counted from the end of masking. 2,000 by default. */
  deadlineMs?: number | undefined;
}

/** `start` and `end` index the JavaScript string. */
export interface Token {
  start: number;
  end: number;
  /** "sent" means that it is in the request, even if the call then failed. See `httpStatus`. */
  fate: "private" | "sent" | "kept";
  /** Why a public token was kept on the device. */
  why?: "not_needed" | "over_budget" | "offline";
}

export interface Ranked {
  label: string;
  confidence: number;
}

/** One thing that the text asks for. */
export interface UserRequest extends Ranked {
  start: number;
  end: number;
}

/** An approved answer from `export --responses`, with its slots filled in. */
export interface Reply {
  /** The one whose answer this is, or "default". */
  label: string;
  text: string;
  /** Each slot that became [?], as it was written. */
  unfilled: string[];
  /** It may hold a password, a PIN or a code, so JSON.stringify and copies leave `text` out. */
  readonly credential: boolean;
}

/** Its value is the user's own words, which may be a secret. */
export interface Slot {
  name: string;
  start: number;
  end: number;
  value: string;
  role?: string;
  /** It may be a password, a PIN or a code, so JSON.stringify and copies leave `value` out. */
  readonly credential: boolean;
}

export interface Answer {
  /** The best guess, even when `unsure`. */
  label: string;
  confidence: number;
  unsure: boolean;
  answeredBy: "station" | "edge";
  /** Why the edge answered alone. A station that refused lacks this model, or wants a token. */
  edgeReason: "offline" | "skipped" | "budget" | "deadline" | "unavailable" | "refused" | null;
  /** Why there was no call, where `edgeReason` is "skipped". */
  skippedBecause: "sure" | "no_request" | "all_private" | null;
  /**
   * Of the response to the call that `classify` made. Null if there was no call, or no response:
   * a browser does not tell whether such a request left it.
   */
  httpStatus: number | null;
  /** Every byte of the request that depends on the query. */
  uplink: Bytes;
  tokens: Token[];
  slots: Slot[];
  /** Up to ten of the likeliest labels, from `label` down. */
  ranking: Ranked[];
  /** In the order of the text. There is none if the answer is `unsure`. */
  requests: UserRequest[];
  reply: Reply | null;
}

/** A query between its request and its answer. Only `request` may leave the device. */
export interface Prepared {
  /** A ClassifyRequest, or null if there is nothing to send. */
  readonly request: Bytes | null;
  /** Merges the station's ClassifyResponse. With null, the edge answers alone. */
  readonly finish: (response: Uint8Array | ArrayBuffer | null) => Answer;
}

/** Any number of queries may wait for the station at once. */
export class Classifier {
  private constructor();
  static load(settings?: Settings): Promise<Classifier>;
  /** Answers alone if the station is late, down or wrong. */
  classify(text: string, options?: Options): Promise<Answer>;
  /** For a transport of your own. */
  prepare(text: string, options?: Options): Prepared;
  /**
   * Fetches the channel's update, or takes the one given, and tells whether there is a new edge.
   * Queries in hand finish on the old one. Never call it because of a query.
   */
  update(bytes?: ArrayBuffer | Uint8Array): Promise<boolean>;
  /** That of the update which is running, or before any `shippedSerial` or 0. */
  readonly serial: number;
  /** Stops the timer for updates. */
  close(): void;
}

// Without this, `Bytes` would be exported too.
export {};
