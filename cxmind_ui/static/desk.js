/**
 * What the reader has open, kept in step with the server. The pages draw from it, and listen for "change".
 * "stale" says that what they list may have been changed elsewhere, and "erased" that a patient or part of a film has gone.
 */

import { get, isRefusal, isSignedOut, post, sleep, UNREACHABLE } from "./api.js";
import { enter } from "./entrance.js";
import { following } from "./following.js";
import { Outbox } from "./outbox.js";
import { closeDialogs, complain, dismissProblems, toast } from "./popups.js";
import { anticipate } from "./room/anticipate.js";
import { forgetFilms, prefetch } from "./viewer/film.js";

/** @import { ActsPath, Pending } from "./outbox.js" */

const RECONNECT_MILLISECONDS = 1000;
const LEARNING_MILLISECONDS = 1000;
const CHANGES_PROGRESS = ["sign", "skip", "reopen", "undo", "first_read", "measure"];

export class Desk extends EventTarget {
  /** @type {CaseView | null} */
  case = null;
  /** @type {Worklist | null} */
  worklist = null;
  /** @type {ModelStatus | null} */
  model = null;
  isOffline = false;
  /** What everybody should know about where their work goes. */
  notice = "";
  /** The number of cases that are flagged as urgent. */
  urgent = 0;
  /** Whether another case is on its way, in which time no key may act on the one still on screen. */
  isOpening = false;
  /** @type {ReviewView | null} As the server last sent it. */
  #review = null;
  #watch = new AbortController();
  #openings = 0;
  #changes = -1;
  /** @type {number | null | undefined} */
  #erasure;
  #catchUp = following(() => this.#compare());

  /** @param {Session} session */
  constructor(session) {
    super();
    this.session = session;
    /** @type {Outbox} */
    this.outbox = new Outbox(session, {
      saved: (sending, review) => this.#saved(sending, review),
      refused: (sending, why) => this.#refused(sending, why),
      changed: () => {
        if (this.outbox.problem) this.#watch.abort(); // asking for news again finds out at once if the login has expired
        this.#announce();
      },
    });
  }

  /** The review with the acts that are still on their way, so that nothing waits for the server. */
  get review() {
    const sent = this.#review;
    if (!sent) return null;
    const waiting = this.outbox.pending.filter(({ review, act }) => review === sent.id && !sent.done.includes(act.key));
    return anticipate(
      sent,
      waiting.map(({ act }) => act),
    );
  }

  async start() {
    this.#follow();
    if (await this.outbox.resume()) this.session = await get("session");
    await this.resume(this.session.resume);
  }

  /** @param {number | null} caseId */
  async resume(caseId) {
    if (caseId) return this.open(caseId);
    this.case = this.#review = null;
    await this.refreshWorklist();
  }

  /**
   * @param {number} caseId
   * @param {Partial<Opening>} [opening]
   */
  async open(caseId, opening = {}) {
    const mine = ++this.#openings;
    const wasSaving = this.outbox.pending.length > 0;
    this.isOpening = true;
    try {
      // A signature that is on its way teaches the model that reads this case.
      if (wasSaving && this.model?.is_learning)
        await Promise.race([this.outbox.emptied(), sleep(LEARNING_MILLISECONDS)]);
      const opened = await post(`cases/${caseId}/open`, opening);
      if (mine !== this.#openings) return;
      this.case = opened.case;
      this.#review = opened.review;
      this.#setWorklist(opened.worklist);
      this.#watch.abort();
      if (wasSaving) this.#refreshQuietly(); // the list may have been made just before a signature was saved
    } finally {
      if (mine === this.#openings) this.isOpening = false;
      this.#announce();
    }
  }

  /** Opens the same question again, after the case has changed. */
  async reload() {
    if (this.case && this.#review) await this.open(this.case.id, { question: this.#review.asked.question });
    else await this.resume((await get("session")).resume);
  }

  /** @param {NewAct} action */
  act(action) {
    if (!this.#review || this.isOpening) return;
    this.outbox.add(`reviews/${this.#review.id}/acts`, this.#review.id, action);
    this.#announce();
  }

  /**
   * @param {ActsPath} path
   * @param {NewMark} action
   */
  mark(path, action) {
    this.outbox.add(path, 0, action);
    this.#announce();
  }

  /** @param {Partial<Preferences>} changes */
  async prefer(changes) {
    this.session.preferences = await post("preferences", { ...this.session.preferences, ...changes });
    await this.reload();
  }

  /** @param {string} model A recorded model, or none for the served one. */
  async chooseModel(model) {
    this.session.preferences = await post("preferences", { ...this.session.preferences, model });
    await this.resume(this.case?.id ?? null);
  }

  /**
   * Narrows the worklist, and goes to its first unfinished case.
   * @param {Record<string, unknown>} filters None widens it again.
   */
  async focus(filters) {
    await post("worklist/focus", filters);
    const { upcoming, items } = await get("worklist");
    await this.resume(upcoming[0] ?? items[0]?.case_id ?? null);
  }

  async refreshWorklist() {
    const around = this.case?.id;
    const worklist = await get(around ? `worklist?around=${around}` : "worklist");
    if (around === this.case?.id) this.#setWorklist(worklist);
    this.#announce();
  }

  /** @param {Worklist} worklist */
  #setWorklist(worklist) {
    if (worklist.upcoming[0] && worklist.upcoming[0] !== this.worklist?.upcoming[0]) prefetch(worklist.upcoming[0]);
    this.worklist = worklist;
  }

  /** Waits for news of the review and the model, for as long as the page is open. */
  async #follow() {
    for (let mark = ""; ; ) {
      this.#watch = new AbortController();
      const { signal } = this.#watch;
      try {
        const news = await get(
          `news?review=${this.#review?.id ?? 0}&revision=${this.#review?.revision ?? -1}&model=${mark}`,
          signal,
        );
        const isStale = this.isOffline || (this.#changes >= 0 && this.#changes !== news.changes);
        if (this.isOffline) dismissProblems(UNREACHABLE);
        const isSwapped = this.model?.name && news.model.name && this.model.name !== news.model.name;
        const isUntouched = this.#review?.done.length === 0 && !this.outbox.pending.length && !this.isOpening;
        if (isSwapped && isUntouched && this.case && !news.model.is_learning) this.open(this.case.id).catch(complain);
        [this.model, mark, this.isOffline, this.#changes] = [news.model, news.model_mark, false, news.changes];
        if (this.#erasure !== undefined && this.#erasure !== news.erasure) {
          forgetFilms();
          this.dispatchEvent(new Event("erased"));
        }
        this.#erasure = news.erasure;
        if (isStale) {
          this.#catchUp();
          this.dispatchEvent(new Event("stale"));
        }
        [this.notice, this.urgent] = [news.notice, news.urgent];
        if (news.review) this.#receive(news.review);
      } catch (error) {
        if (signal.aborted) continue;
        mark = "";
        if (isSignedOut(error)) await this.#signInAgain();
        else if (isRefusal(error) && this.#review) {
          this.case = this.#review = null;
          closeDialogs();
          this.reload().catch(complain);
        } else {
          this.isOffline = true;
          this.#announce();
          await sleep(RECONNECT_MILLISECONDS);
        }
      }
      this.#announce();
    }
  }

  /** Follows what others have done to the worklist and to the open case. */
  async #compare() {
    if (!this.worklist || this.isOpening) return;
    await this.refreshWorklist();
    const open = this.case;
    if (!open) return this.worklist.upcoming.length && !this.isOpening && this.reload();
    const state = (/** @type {CaseView} */ { images, notes }) =>
      JSON.stringify([images.map(({ id, content }) => `${id}:${content}`).sort(), notes]);
    // A case that has gone is noticed by the watch on its review.
    const now = await get(`cases/${open.id}`).catch((error) => (isRefusal(error) ? open : Promise.reject(error)));
    if (open !== this.case || this.isOpening) return;
    if (state(now) !== state(open)) return this.reload();
    this.case = { ...now, images: open.images };
    this.#announce();
  }

  /** Somebody else must not be shown, or be charged with, this user's work. */
  async #signInAgain() {
    try {
      await enter({ name: this.session.user.name });
      if ((await get("session")).storage_key !== this.session.storage_key) location.reload();
    } catch {
      await sleep(RECONNECT_MILLISECONDS); // the next request for news shows why
    }
  }

  /** @param {ReviewView} review */
  #receive(review) {
    const old = this.#review;
    if (old?.id !== review.id || review.revision < old.revision) return;
    this.#review = review;
    if (old.images.join() !== review.images.join()) this.reload().catch(complain);
  }

  /**
   * @param {Pending} sending
   * @param {ReviewView | null} review A rating has none.
   */
  #saved(sending, review) {
    if (!review) return;
    this.#receive(review);
    if (review.done.length <= 1 || CHANGES_PROGRESS.includes(sending.act.action)) this.#refreshQuietly();
  }

  /** If it fails, the next act or case refreshes the list, and the header shows the outage. */
  #refreshQuietly() {
    this.refreshWorklist().catch(() => {});
  }

  /**
   * @param {Pending} sending
   * @param {string} why
   */
  #refused(sending, why) {
    if (!sending.review) this.dispatchEvent(new Event("mark-refused"));
    const hasWords = sending.act.edit?.think || sending.act.edit?.answer || sending.act.edit?.finding;
    const edit = () => this.dispatchEvent(new CustomEvent("refused", { detail: sending.act }));
    toast(`Not saved. ${why}`, { problem: true, action: hasWords ? ["Edit again", edit] : undefined });
  }

  #announce() {
    this.dispatchEvent(new Event("change"));
  }
}
