/**
 * Acts and ratings on their way to the server. They are sent in order and again until they are answered, and each has
 * a key, so none is lost or doubled. Until then they are kept sealed, to outlast a reload.
 */

import { isRefusal, newKey, post, sleep } from "./api.js";
import { messageOf } from "./popups.js";
import { Sealed } from "./sealed.js";

const ANSWER_MILLISECONDS = 15_000;
const RETRY_MILLISECONDS = [250, 500, 1000, 2000];

/** @typedef {`reviews/${number}/acts` | `rating/${number}/items/${number}/marks`} ActsPath */
/** @typedef {{path: ActsPath, review: number, act: SentAct}} Pending A rating has no review, and a mark for its act. */

export class Outbox {
  /** @type {Pending[]} */
  pending = [];
  /** Why the first has not got through, while it is being retried. */
  problem = "";
  hasSaved = false;
  #kept;
  #events;
  /** @type {Promise<void> | null} */
  #sending = null;

  /**
   * @param {Session} session
   * @param {{saved(sending: Pending, review: ReviewView | null): void, refused(sending: Pending, why: string): void, changed(): void}} events
   */
  constructor({ user, storage_key }, events) {
    this.#events = events;
    this.#kept = new Sealed(`cxmind-outbox:${location.pathname}:${user.id}`, storage_key);
    addEventListener("beforeunload", (event) => this.pending.length > 0 && event.preventDefault());
  }

  /** Sends what was waiting when the page was last closed, and says whether anything was. */
  async resume() {
    const waiting = await this.#kept.restore();
    this.pending.unshift(...waiting);
    await this.emptied();
    return waiting.length > 0;
  }

  /**
   * @param {ActsPath} path
   * @param {number} review
   * @param {NewAct | NewMark} action
   */
  add(path, review, action) {
    this.pending.push({ path, review, act: /** @type {SentAct} */ ({ ...action, key: newKey() }) });
    this.#kept.store(this.pending);
    this.emptied();
  }

  /** Resolves once everything has been answered. */
  async emptied() {
    if (this.pending.length) this.#sending ??= this.#send();
    await this.#sending;
  }

  async #send() {
    for (let failures = 0; this.pending.length; ) {
      const [sending] = this.pending;
      try {
        const review = await post(sending.path, sending.act, AbortSignal.timeout(ANSWER_MILLISECONDS));
        this.hasSaved = true;
        this.#settle();
        this.#events.saved(sending, review);
        failures = 0;
      } catch (error) {
        if (isRefusal(error)) {
          this.hasSaved = false;
          this.#settle();
          this.#events.refused(sending, messageOf(error));
        } else {
          this.problem = messageOf(error);
          this.#events.changed();
          await sleep(RETRY_MILLISECONDS[Math.min(failures++, RETRY_MILLISECONDS.length - 1)]);
        }
      }
      this.#events.changed();
    }
    this.#sending = null;
  }

  #settle() {
    this.pending.shift();
    this.problem = "";
    this.#kept.store(this.pending);
  }
}
