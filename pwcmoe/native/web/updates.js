// Fetch and keep signed updates, which the runtime checks. Nothing here is given a query, or is
// called by one.

const HEADER_BYTES = 192;
// As in pwcmoe_update.h.
const [OK, CURRENT, CUT, OLDER] = [0, 1, 2, 3];
const WHYS = {
  401: ", the token is missing or wrong",
  404: ", nothing is published there for this channel",
  409: ", the station does not host the new edge's bundle",
};

function inBrowser() {
  const finished = (request) =>
    new Promise((resolve, reject) => {
      request.onsuccess = request.oncomplete = resolve;
      request.onerror = request.onabort = (event) => reject(event.target.error);
    });
  async function act(mode, action) {
    const opening = indexedDB.open("pwcmoe", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("updates");
    await finished(opening);
    try {
      const transaction = opening.result.transaction("updates", mode, { durability: "strict" });
      const request = action(transaction.objectStore("updates"));
      await finished(transaction);
      return request.result;
    } finally {
      opening.result.close();
    }
  }
  return {
    names: () => act("readonly", (store) => store.getAllKeys()),
    read: (name) => act("readonly", (store) => store.get(name)),
    write: (name, bytes) => act("readwrite", (store) => store.put(bytes, name)),
    remove: (name) => act("readwrite", (store) => store.delete(name)),
  };
}

async function inFolder(folder) {
  const module = "node:fs/promises";
  const files = await import(/* webpackIgnore: true */ /* @vite-ignore */ module);
  await files.mkdir(folder, { recursive: true, mode: 0o700 });
  return {
    names: () => files.readdir(folder),
    read: (name) => files.readFile(`${folder}/${name}`),
    async write(name, bytes) {
      const scratch = `${folder}/.pwcmoe-${crypto.randomUUID()}.part`;
      try {
        await files.writeFile(scratch, bytes, { flush: true });
        await files.rename(scratch, `${folder}/${name}`);
      } finally {
        await files.rm(scratch, { force: true });
      }
    },
    remove: (name) => files.rm(`${folder}/${name}`, { force: true }),
  };
}

// `edge` is replaced in one step. Each update is kept as it was signed, under a name of its own,
// and is checked again at each start. So tabs need no lock, and none can put back an older one.
export class Updater {
  edge;
  serial;
  #newest; // An update that was taken and then damaged may be newer than the edge that runs.
  #settings;
  #store;
  #runtime;
  #turn = Promise.resolve();

  // `runtime` has `check(device, bytes)` and `open(model)`.
  static async start(settings, edge, runtime) {
    const updater = new Updater();
    updater.edge = edge;
    updater.serial = updater.#newest = settings.shippedSerial;
    updater.#settings = settings;
    updater.#runtime = runtime;
    updater.#store = settings.folder ? await inFolder(settings.folder) : inBrowser();
    await updater.#restore().catch((error) => console.warn(`pwcmoe keeps no update: ${error}`));
    return updater;
  }

  // One at a time, so that each is compared with the edge that it replaces.
  update(bytes) {
    const result = this.#turn.then(async () => {
      const restored = await this.#restore();
      return (await this.#take(bytes)) || restored;
    });
    this.#turn = result.catch(() => {});
    return result;
  }

  async #take(bytes) {
    if (!bytes) {
      const { status, size } = await this.#ifNew(await this.#fetch(HEADER_BYTES), true);
      if (status === CURRENT) return false;
      bytes = await this.#fetch(size + 1);
    }
    const { status, serial } = await this.#ifNew(bytes, false);
    if (status === CURRENT) return false;
    const edge = await this.#runtime.open(bytes.subarray(HEADER_BYTES));
    const mark = bytes.subarray(HEADER_BYTES - 4, HEADER_BYTES).join("-");
    await this.#store.write(`${this.#settings.channel}.${serial}.${mark}.update`, bytes);
    this.#swap(edge, serial);
    for (const kept of await this.#kept().catch(() => [])) {
      if (kept.serial < serial) await this.#store.remove(kept.name).catch(() => {});
    }
    return true;
  }

  // From an earlier visit, or from another tab.
  async #restore() {
    for (const { name, bytes, serial } of await this.#kept()) {
      if (serial <= this.serial) break;
      this.#newest = Math.max(this.#newest, serial);
      const { status, why } = await this.#check(bytes, this.serial);
      if (status === OK) {
        this.#swap(await this.#runtime.open(bytes.subarray(HEADER_BYTES)), serial);
        return true;
      }
      console.warn(`pwcmoe's kept update ${name} is not used: ${why}`);
    }
    return false;
  }

  // Newest first. One whose key is no longer pinned counts for nothing, not even its serial, which
  // a thief of that key may have set too high to pass.
  async #kept() {
    const found = [];
    for (const name of await this.#store.names()) {
      if (!name.startsWith(`${this.#settings.channel}.`) || name.split(".").length !== 4) continue;
      // Another tab may have removed it.
      const bytes = (await this.#store.read(name).catch(() => null)) ?? new Uint8Array();
      const { serial } = await this.#check(bytes.subarray(0, HEADER_BYTES), 0);
      if (serial) found.push({ name, bytes, serial });
    }
    return found.sort((one, other) => other.serial - one.serial);
  }

  #swap(edge, serial) {
    [this.edge, this.serial, this.#newest] = [edge, serial, Math.max(this.#newest, serial)];
  }

  #check(bytes, serial) {
    const { keys, channel } = this.#settings;
    return this.#runtime.check({ keys, channel, serial, model: this.edge.model }, bytes);
  }

  async #ifNew(bytes, onlyHeader) {
    const older = await this.#check(bytes.subarray(0, HEADER_BYTES), this.#newest);
    const found = older.status === OLDER ? older : await this.#check(bytes, this.serial);
    if ([OK, CURRENT].includes(found.status)) return found;
    if (onlyHeader && found.status === CUT && found.size) return found;
    throw new Error(found.why);
  }

  // The file's start. The request holds nothing but the settings: not even the device's serial.
  async #fetch(mostBytes) {
    const { url, token, timeoutMs } = this.#settings;
    if (!url) throw new Error("there is no url to fetch it from");
    const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
    if (mostBytes === HEADER_BYTES) headers.set("Range", `bytes=0-${HEADER_BYTES - 1}`);
    const signal = AbortSignal.timeout(timeoutMs);
    const failure = (why) => new Error(`cannot fetch it from ${url.host}: ${why}`);
    const response = await fetch(url, {
      headers,
      signal,
      cache: "no-store",
      credentials: "omit",
      referrerPolicy: "no-referrer",
      redirect: "error",
    }).catch((error) => Promise.reject(failure(error.cause?.message ?? error.message)));
    const reader = response.body?.getReader();
    const bytes = new Uint8Array(mostBytes);
    let size = 0;
    while (response.ok && reader && size < mostBytes) {
      // Where it breaks off, the check says that it was cut.
      const { value } = await reader.read().catch(() => ({}));
      if (!value) break;
      bytes.set(value.subarray(0, mostBytes - size), size);
      size += value.length;
    }
    await reader?.cancel().catch(() => {});
    if (!response.ok) throw failure(`status ${response.status}${WHYS[response.status] ?? ""}`);
    if (signal.aborted) throw failure(`it took over ${timeoutMs} ms`);
    return bytes.subarray(0, size);
  }
}
