/** The rating room: one item at a time, with the reading room's viewer. In a preview, nothing is saved. */

import { get, RequestError, withQuery } from "../api.js";
import { button, h, redraw } from "../dom.js";
import { flagUrgent } from "../people/choosing.js";
import { recall, remember } from "../place.js";
import { complain, dialog, toast } from "../popups.js";
import { FILM_KEYS, keyOf, showKeys } from "../room/keys.js";
import { loadFilm } from "../viewer/film.js";
import { Viewer } from "../viewer/viewer.js";
import { Clock } from "./clock.js";
import { awaitsAid, outputColumns, SIDES, scoreRows } from "./panels.js";

/** @import { Desk } from "../desk.js" */

const TYPING_MILLISECONDS = 1000;

/** @type {[string, string][]} */
const KEYS = [
  ["0–9", "Give that score"],
  ["X", "Cannot assess"],
  ["↑ ↓", "Previous or next score"],
  ["← →", "Previous or next item"],
  ["N", "Go on"],
  ["C", "Comment"],
  ["A, B", "Side by side, show that output's boxes"],
];

export class RatingRoom {
  /** @type {ItemView | null} */
  view = null;
  /** The thing that a digit scores. */
  slot = 0;
  /** Side by side, the output whose boxes are on the film. */
  side = 0;
  /** @type {string | null} */
  #lit = null;
  /** @type {Map<number, Pick<ShownItem, "scores" | "comment">>} What this tab has done, which the server may not have yet. */
  #own = new Map();
  /** @type {Set<number>} */
  #finished = new Set();
  #isOpening = false;
  #typing = 0;
  #closing = new AbortController();
  #head = h("header");
  #outputs = h("section", { class: "outputs", "aria-label": "Output" });
  #slots = h("div", { class: "slots" });
  #foot = h("footer", { class: "row" });
  #comment = h("textarea", { rows: 2, maxlength: 4000, placeholder: "Comment (C)", "aria-label": "Comment" });

  /**
   * @param {Desk} desk
   * @param {number} study
   * @param {{guidelines: string}} texts
   * @param {() => unknown} leave
   * @param {boolean} isPreview
   */
  constructor(desk, study, texts, leave, isPreview) {
    this.desk = desk;
    this.study = study;
    this.texts = texts;
    this.leave = leave;
    this.isPreview = isPreview;
    const { signal } = this.#closing;
    this.viewer = new Viewer({ chosen: (owner) => this.light(owner), hovered: (owner) => this.light(owner) });
    const scoring = h(
      "section",
      { class: "scoring", "aria-label": "Scores" },
      this.#head,
      this.#slots,
      this.#comment,
      this.#foot,
    );
    this.element = h("div", { class: "rating" }, this.viewer.element, this.#outputs, scoring);
    this.clock = new Clock(() => this.element.checkVisibility(), signal);
    this.#comment.addEventListener("input", () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.#saveComment(), TYPING_MILLISECONDS);
    });
    this.#comment.addEventListener("blur", () => this.#saveComment());
    document.addEventListener("keydown", (event) => this.#press(event), { signal });
    addEventListener("beforeunload", () => this.#saveComment(), { signal });
    const help = (/** @type {Event} */ event) => {
      if (!this.element.checkVisibility()) return;
      event.preventDefault();
      this.#help();
    };
    desk.addEventListener("help", help, { signal });
    desk.addEventListener("leaving", () => this.#saveComment(), { signal });
    desk.addEventListener("stale", () => this.#followFilms().catch(() => {}), { signal }); // the next item tries again
    desk.addEventListener("mark-refused", () => this.#startAgain(), { signal });
  }

  /** The slots that can be scored now. */
  get openSlots() {
    const { slots = [], outputs = [] } = this.view?.item ?? {};
    const closed = outputs.length ? "unaided" : "aided";
    return [...slots.keys()].filter((slot) => slots[slot].phase !== closed);
  }

  /** The card that is being scored, where each checkpoint is. */
  get owner() {
    const checkpoint = this.view?.item.slots[this.slot]?.checkpoint;
    return checkpoint ? `0:${checkpoint - 1}` : null;
  }

  /**
   * @param {number} [position] Without one, where the reader left off.
   * @param {boolean} [isRevealed]
   */
  async open(position, isRevealed = false) {
    this.#leaveItem();
    this.#isOpening = true;
    try {
      const unsent = [...this.desk.outbox.pending]; // after a reload, the server may not have these yet
      const view = await this.#fetch(position, isRevealed);
      const { item } = view;
      for (const { path, act } of this.isPreview ? [] : unsent) {
        const mark = /** @type {NewMark} */ (/** @type {unknown} */ (act));
        if (path !== this.#pathOf(item)) continue;
        if (mark.action === "score") item.scores[mark.slot ?? 0] = mark.score ?? null;
        if (mark.action === "comment") item.comment = mark.comment ?? "";
      }
      const own = this.#own.get(item.position);
      Object.assign(item, { scores: { ...item.scores, ...own?.scores }, comment: own?.comment ?? item.comment });
      [this.view, this.side, this.#lit, this.#comment.value] = [view, 0, null, item.comment];
      this.slot = this.#unscored[0] ?? this.openSlots[0];
      if (!this.isPreview) remember(recall().page, this.study, item.position);
      for (const done of item.finished) this.#finished.add(done);
    } finally {
      this.#isOpening = false;
    }
    this.#draw();
    this.#outputs.scrollTop = 0;
    this.#prefetch().catch(() => {}); // opening it tries again, and reports
  }

  close() {
    this.#leaveItem();
    this.#closing.abort();
    this.element.remove();
  }

  /**
   * @param {number} slot
   * @param {number | null} score
   */
  score(slot, score) {
    const item = this.view?.item;
    if (!item || this.#isOpening) return;
    if (item.scores[slot] !== score) {
      item.scores[slot] = score;
      this.#send({ action: "score", slot, score });
    }
    if (Object.keys(item.scores).length === item.slots.length) this.#finished.add(item.position);
    this.select(this.#unscored.find((other) => other > slot) ?? this.#unscored[0] ?? slot);
  }

  /** @param {number} slot */
  select(slot) {
    if (this.openSlots.includes(slot)) this.slot = slot;
    this.#draw();
    for (const shown of this.element.querySelectorAll(".slot.current, .card.selected"))
      shown.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} side */
  showSide(side) {
    if (this.view?.item.outputs[side]) this.side = side;
    this.#draw();
  }

  /** @param {string | null} owner */
  light(owner) {
    this.#lit = owner;
    this.#draw();
  }

  get #unscored() {
    return this.openSlots.filter((slot) => this.view?.item.scores[slot] === undefined);
  }

  /** Commits an unaided read, or goes to the next item that is not finished. */
  async #next() {
    const item = this.view?.item;
    if (!item || this.#isOpening) return;
    if (this.#unscored.length) {
      toast("Give every score first, or press X where you cannot assess.");
      return this.select(this.#unscored[0]);
    }
    if (awaitsAid(item)) {
      this.#send({ action: "reveal" });
      this.#isOpening = true;
      await this.desk.outbox.emptied();
      return this.open(item.position, true);
    }
    const left = item.positions.filter((position) => !this.#finished.has(position));
    return left.length ? this.open(left.find((position) => position > item.position) ?? left[0]) : this.leave();
  }

  /** @param {number} by */
  #neighbour(by) {
    const { positions = [], position = 0 } = this.view?.item ?? {};
    return positions[positions.indexOf(position) + by];
  }

  /** @param {number} by */
  async #step(by) {
    if (this.#neighbour(by) && !this.#isOpening) await this.open(this.#neighbour(by));
  }

  /**
   * @param {number | undefined} position
   * @param {boolean} isRevealed
   * @returns {Promise<ItemView>}
   */
  #fetch(position, isRevealed) {
    if (this.isPreview) return get(`studies/${this.study}/preview?position=${position ?? 1}&revealed=${isRevealed}`);
    return get(withQuery(`rating/${this.study}/item`, { position }));
  }

  async #prefetch() {
    const next = this.#neighbour(1) ? await this.#fetch(this.#neighbour(1), false) : null;
    await Promise.all((next?.images ?? []).slice(0, 3).map((image) => loadFilm(image)));
  }

  /** @param {NewMark} action */
  #send(action) {
    const item = this.view?.item;
    if (!item) return;
    this.#own.set(item.position, item);
    const seconds = action.seconds ?? this.clock.take();
    if (!this.isPreview) this.desk.mark(this.#pathOf(item), { ...action, seconds });
  }

  /** @param {ShownItem} item */
  #pathOf(item) {
    return /** @type {const} */ (`rating/${this.study}/items/${item.position}/marks`);
  }

  #saveComment() {
    clearTimeout(this.#typing);
    if (!this.view || this.#comment.value === this.view.item.comment) return;
    this.view.item.comment = this.#comment.value;
    this.#send({ action: "comment", comment: this.#comment.value });
  }

  #leaveItem() {
    this.#saveComment();
    const seconds = this.clock.take();
    if (seconds >= 1) this.#send({ action: "look", seconds });
  }

  /** After a refusal, what the server has is what stands. */
  #startAgain() {
    const position = this.view?.item.position;
    this.view = null;
    this.#own.clear();
    this.#finished.clear();
    this.open(position).catch(this.leave);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.key === "Escape" && event.target === this.#comment) return this.#comment.blur();
    const [key, item] = [keyOf(event, this.element), this.view?.item];
    if (!key || !item || (event.repeat && !"↑↓".includes(key))) return;
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ...Object.fromEntries(FILM_KEYS.map(([name, , action]) => [name, () => action(this)])),
      ...Object.fromEntries(SIDES.map((name, side) => [name, () => this.showSide(side)])),
      ...Object.fromEntries(
        item.slots[this.slot].criterion.anchors.map((_, index) => [
          item.lowest + index,
          () => this.score(this.slot, item.lowest + index),
        ]),
      ),
      X: () => this.score(this.slot, null),
      C: () => this.#comment.focus(),
      N: () => this.#next().catch(complain),
      Enter: () => this.#next().catch(complain),
      "↑": () => this.select(this.slot - 1),
      "↓": () => this.select(this.slot + 1),
      "←": () => this.#step(-1).catch(complain),
      "→": () => this.#step(1).catch(complain),
      "?": () => this.#help(),
    };
    // Some keyboards need Shift for a digit.
    const action = actions[key.replace(/^Shift\+(?=\d)/, "")];
    if (!action) return;
    event.preventDefault();
    action();
  }

  #guidelines() {
    dialog("Guidelines", [h("p", { class: "written" }, this.texts.guidelines)]);
  }

  #help() {
    showKeys({ Rating: KEYS, Film: FILM_KEYS }, "Everything is saved as you go.");
  }

  /** A coordinator may have blacked out part of one. */
  async #followFilms() {
    const { view } = this;
    if (!view) return;
    try {
      view.images = (await this.#fetch(view.item.position, false)).images;
    } catch (error) {
      if (!(error instanceof RequestError && error.status === 404) || view !== this.view) throw error;
      this.view = null; // its patient has been erased
      this.viewer.hang([]);
      return this.open().catch(this.leave);
    }
    this.#draw();
  }

  #draw() {
    const { view } = this;
    if (!view) return;
    const { item } = view;
    this.element.classList.toggle("paired", item.outputs.length > 1);
    this.viewer.hang(view.images);
    const side = this.#lit ? Number(this.#lit[0]) : this.side;
    const marks = (item.outputs[side] ?? []).flatMap(({ boxes, answer, is_absent }, place) => {
      const name = `${item.outputs.length > 1 ? `${SIDES[side]} · ` : ""}${answer.slice(0, 30)}`;
      return boxes.map((box, index) => ({
        owner: `${side}:${place}`,
        index,
        box,
        number: place + 1,
        name,
        dashed: is_absent,
        locked: true,
      }));
    });
    this.viewer.mark(marks, this.owner, this.#lit);
    redraw(this.#outputs, [item.position, item.outputs.length, this.side, this.owner], () => outputColumns(this, view));
    redraw(this.#slots, [item.position, item.outputs.length, item.scores, this.slot], () => scoreRows(this, item));
    redraw(this.#head, [item.position, this.#finished.size], () => this.#heading(item));
    redraw(this.#foot, [item.position, item.outputs.length, this.#unscored.length], () => [
      button("←", () => this.#step(-1).catch(complain), { title: "Previous item", disabled: !this.#neighbour(-1) }),
      button("→", () => this.#step(1).catch(complain), { title: "Skip for now", disabled: !this.#neighbour(1) }),
      !this.isPreview &&
        button("Urgent", () => flagUrgent(`rating/${this.study}/items/${item.position}/flag`), {
          title: "Flag as urgent",
        }),
      button(awaitsAid(item) ? "Commit, and show the aid" : "Next", () => this.#next().catch(complain), {
        class: this.#unscored.length ? "spacer" : "spacer primary",
        key: "N",
      }),
    ]);
  }

  /** @param {ShownItem} item */
  #heading({ position, positions, is_practice }) {
    return [
      h("h2", {}, `${positions.indexOf(position) + 1} of ${positions.length}`),
      (this.isPreview || is_practice) && h("span", { class: "tag warning" }, this.isPreview ? "preview" : "practice"),
      h("span", { class: "spacer" }),
      button("Guidelines", () => this.#guidelines(), { class: "quiet" }),
      button("Leave", this.leave, { class: "quiet" }),
      h("progress", { value: this.#finished.size, max: positions.length, "aria-label": "Items rated" }),
    ];
  }
}
