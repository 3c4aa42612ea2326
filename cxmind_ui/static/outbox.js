/**
 * Acts on their way to the server. They are sent in order and again until they are answered, and each has a key, so
 * none is lost or doubled. An act stays in the tab's session storage only until then, to outlast a reload.
 */

import { isRefusal, post, sleep } from "./api.js";
import { messageOf } from "./popups.js";

const ANSWER_MILLISECONDS = 15_000;
const RETRY_MILLISECONDS = [250, 500, 1000, 2000];

/** @typedef {{review: number, act: Act}} Letter */

export class Outbox {
  /** @type {Letter[]} */
  letters;
  /** Why the first letter has not got through, while it is being retried. */
  problem = "";
  hasSaved = false;
  #storageKey;
  #events;
  #sending = false;

  /**
   * @param {number} user
   * @param {{saved(letter: Letter, review: ReviewView): void, refused(letter: Letter, why: string): void, changed(): void}} events
   */
  constructor(user, events) {
    this.#events = events;
    this.#storageKey = `cxmind-outbox:${location.pathname}:${user}`;
    this.letters = this.#restore();
    addEventListener("beforeunload", (event) => this.problem && event.preventDefault());
  }

  /**
   * @param {number} review
   * @param {Deed} deed
   */
  add(review, deed) {
    const bytes = [...crypto.getRandomValues(new Uint8Array(16))];
    const key = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
    this.letters.push({ review, act: { ...deed, key } });
    this.#store();
    this.send();
  }

  async send() {
    if (this.#sending) return;
    this.#sending = true;
    for (let failures = 0; this.letters.length; ) {
      const [letter] = this.letters;
      try {
        const review = await post(
          `reviews/${letter.review}/acts`,
          letter.act,
          AbortSignal.timeout(ANSWER_MILLISECONDS),
        );
        this.hasSaved = true;
        this.#settle();
        this.#events.saved(letter, review);
        failures = 0;
      } catch (error) {
        if (isRefusal(error)) {
          this.#settle();
          this.#events.refused(letter, messageOf(error));
        } else {
          this.problem = messageOf(error);
          this.#events.changed();
          await sleep(RETRY_MILLISECONDS[Math.min(failures++, RETRY_MILLISECONDS.length - 1)]);
        }
      }
      this.#events.changed();
    }
    this.#sending = false;
  }

  #settle() {
    this.letters.shift();
    this.problem = "";
    this.#store();
  }

  #store() {
    try {
      if (this.letters.length) sessionStorage.setItem(this.#storageKey, JSON.stringify(this.letters));
      else sessionStorage.removeItem(this.#storageKey);
    } catch {
      // Storage is blocked in some embedded pages. Acts are still retried for as long as the page is open.
    }
  }

  /** @returns {Letter[]} */
  #restore() {
    try {
      return JSON.parse(sessionStorage.getItem(this.#storageKey) ?? "[]");
    } catch {
      return [];
    }
  }
}
