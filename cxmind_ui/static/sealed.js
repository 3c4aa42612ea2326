/**
 * A value that outlasts a reload of the tab. It is encrypted with a key that comes from the server with each login and
 * is never stored, so the browser keeps nothing readable. Where it cannot encrypt or store, it keeps nothing at all.
 */

const NONCE_BYTES = 12;

export class Sealed {
  #name;
  /** @type {Promise<CryptoKey | undefined>} */
  #key;
  #writes = 0;

  /**
   * @param {string} name
   * @param {string} secret 32 characters.
   */
  constructor(name, secret) {
    this.#name = name;
    const bytes = new TextEncoder().encode(secret);
    this.#key = Promise.resolve(crypto.subtle?.importKey("raw", bytes, "AES-GCM", false, ["encrypt", "decrypt"]));
  }

  /** @param {unknown[]} values */
  async store(values) {
    const [mine, plain] = [++this.#writes, new TextEncoder().encode(JSON.stringify(values))];
    try {
      if (!values.length) return sessionStorage.removeItem(this.#name);
      const [key, iv] = [await this.#key, crypto.getRandomValues(new Uint8Array(NONCE_BYTES))];
      const sealed = key && new Uint8Array(await crypto.subtle.encrypt({ name: "AES-GCM", iv }, key, plain));
      if (sealed && mine === this.#writes) sessionStorage.setItem(this.#name, [...iv, ...sealed].join());
    } catch {
      // Storage is blocked in some embedded pages.
    }
  }

  /** @returns {Promise<any[]>} */
  async restore() {
    try {
      const [key, text] = [await this.#key, sessionStorage.getItem(this.#name)];
      if (!key || !text) return [];
      const bytes = Uint8Array.from(text.split(","), Number);
      const algorithm = { name: "AES-GCM", iv: bytes.slice(0, NONCE_BYTES) };
      return JSON.parse(
        new TextDecoder().decode(await crypto.subtle.decrypt(algorithm, key, bytes.slice(NONCE_BYTES))),
      );
    } catch {
      return []; // blocked, or another workspace's
    }
  }
}
