/** The list of cards, and the notes above and below it. A card is redrawn only when it changes. */

import { post } from "../api.js";
import { button, h, plural, redraw } from "../dom.js";
import { complain } from "../popups.js";
import { colourOf } from "../viewer/drawing.js";
import { cardContent, earlier } from "./card.js";

/** @import { Room } from "./room.js" */

export class TracePanel {
  #room;
  #above = h("div", { class: "notes" });
  #list = h("div", { class: "cards" });
  #below = h("div", { class: "notes" });
  /** @type {Map<string, HTMLElement>} */
  #cards = new Map();

  /** @param {Room} room */
  constructor(room) {
    this.#room = room;
    this.element = h("div", { class: "trace" }, this.#above, this.#list, this.#below);
  }

  clear() {
    this.#cards.clear();
    this.element.scrollTop = 0;
  }

  /** @param {ReviewView | null} review */
  draw(review) {
    const { editor, firstRead } = this.#room;
    const cards = review?.cards ?? [];
    const next = cards.find((card) => card.id === null);
    const elements = cards.map((card, index) =>
      card.key === editor?.owner
        ? editor.element
        : this.#card(/** @type {ReviewView} */ (review), card, index + 1, card === next),
    );
    const forms = [editor?.element, firstRead?.element].flatMap((form) =>
      form && !elements.includes(form) ? [form] : [],
    );
    // A new finding's form goes first, where the stream cannot push it about.
    arrange(this.#list, [...forms, ...elements]);
    const [above, below] = review ? [this.#cautions(review), review.activity] : [[], null];
    redraw(this.#above, above, () => above.map(([text, kind]) => h("p", { class: kind }, text)));
    const changes = cards.filter((card) => card.first || card.is_new).length + (review?.dropped.length ?? 0);
    const state = [
      below,
      changes,
      this.#room.showsFirst,
      this.#room.showsAuthors,
      review?.dropped,
      review?.not_assessed,
      review?.nothing_else,
    ];
    redraw(this.#below, state, () => (review && below !== "hidden" ? this.#remarks(review, changes) : []));
  }

  /** @param {string} key */
  reveal(key) {
    this.#cards.get(key)?.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {ReviewView} review
   * @param {Card} card
   * @param {number} number
   * @param {boolean} isNext Whether it is the step that the model writes next.
   */
  #card(review, card, number, isNext) {
    const room = this.#room;
    const element =
      this.#cards.get(card.key) ??
      h("article", {
        "data-key": card.key,
        onclick: (/** @type {Event} */ event) =>
          event.target instanceof Element && !event.target.closest("button") && room.select(card.key),
        onpointerenter: () => room.light(card.key),
        onpointerleave: () => room.light(null),
      });
    this.#cards.set(card.key, element);
    const { model } = room.desk;
    const isOpen = review.asked.status === "open";
    const failure =
      isNext && isOpen && (review.activity === "failed" ? review.error : model?.state === "failed" && model.detail);
    const progress = failure ? "failed" : !isOpen ? "not written" : isNext ? this.#progress(review) : "";
    const state = { number, isSelected: card.key === room.selected, isOpen, progress, showsFirst: room.showsFirst };
    element.className = `card ${card.id ? "whole" : card.is_begun || isNext ? "begun" : "waiting"}`;
    element.classList.toggle("selected", state.isSelected);
    element.classList.toggle("lit", card.key === room.lit);
    element.style.setProperty("--own", colourOf(number));
    redraw(element, [card, state, failure, room.showsAuthors, state.isSelected && room.showsHeat], () => [
      ...cardContent(room, card, state),
      failure && h("p", { class: "problem", role: "alert" }, failure),
      failure &&
        h(
          "div",
          { class: "actions" },
          button("Try again", () => this.#retry(review)),
        ),
    ]);
    return element;
  }

  /** @param {ReviewView} review */
  #progress(review) {
    const { model } = this.#room.desk;
    if (review.activity === "stopped") return "stopped";
    if (review.first_read && !review.cards.some((card) => card.is_begun) && model?.state === "ready")
      return "finishing, to be compared with your read…";
    if (review.activity === "paused") return "waiting for your decision";
    return model?.state === "ready" ? "thinking" : "waiting for the model to load…";
  }

  /** @param {ReviewView} review */
  #retry(review) {
    if (review.activity === "failed") this.#room.desk.act({ action: "resume" });
    post("model/retry").catch(complain);
  }

  /**
   * @param {ReviewView} review
   * @returns {[string, string][]}
   */
  #cautions(review) {
    const { model, case: open } = this.#room.desk;
    const { status, question } = review.asked;
    /** @type {[unknown, string][]} */
    const notes = [
      [status === "signed" && !open?.is_returned && "Signed. Reopen the review to change it.", "good"],
      [status === "skipped" && `Skipped: ${review.skip_reason}`, "caution"],
      [review.first_read !== null && `Your first read: ${review.first_read || "no finding"}`, "own"],
    ];
    if (model?.state === "ready" && open && !review.is_recorded && review.activity !== "hidden") {
      const { scope } = model;
      const views = open.images.map(({ facts }) => facts.view).filter((view) => view && !scope.views.includes(view));
      const untrained = [...new Set(scope.views.length ? views : [])].map((view) => `${view} views`);
      if (scope.questions.length && !scope.questions.includes(question.kind)) untrained.push("this kind of question");
      const most = model.film_only && question.kind !== "compare" ? 1 : model.max_images;
      notes.push(
        ...model.notes.map((note) => /** @type {[string, string]} */ ([note, "dim"])),
        [
          !scope.questions.length && !model.notes.length && "This model does not declare what it was trained for.",
          "dim",
        ],
        [untrained.length && `This model was not trained for ${untrained.join(" or ")}.`, "caution"],
        [
          open.images.length > most && `The model is given only the first ${most === 1 ? "image" : `${most} images`}.`,
          "caution",
        ],
        [
          model.film_only && Object.values(open.notes).some(Boolean) && "This model does not read the notes.",
          "caution",
        ],
      );
    }
    const isServed = model?.state === "ready" && review.model === model.name;
    const source = review.is_recorded
      ? `Recorded output of ${review.model || "a model"}. A correction keeps the other steps.`
      : review.model.includes("+signed-")
        ? `By ${review.model}, which has learnt from signed reviews.`
        : review.model && review.cards[0]?.id && !isServed && `This reading is by ${review.model}.`;
    notes.push([review.activity !== "hidden" && source, "dim"]);
    return notes.flatMap(([text, kind]) => (text ? [[String(text), kind]] : []));
  }

  /**
   * @param {ReviewView} review
   * @param {number} changes
   */
  #remarks(review, changes) {
    const room = this.#room;
    const label = `${room.showsFirst ? "Hide" : "Show"} ${plural(changes, "change")} from the original reading`;
    const isSettled = !["active", "paused"].includes(review.activity);
    return [
      room.showsFirst && review.dropped.map((step) => earlier(`No longer tested, ${step.title}`, step)),
      changes > 0 && button(label, () => room.toggleFirst(), { class: "quiet", key: "D" }),
      isSettled &&
        button(`${room.showsAuthors ? "Hide" : "Show"} who wrote what`, () => room.toggleAuthors(), { class: "quiet" }),
      review.nothing_else
        ? h("p", { class: "dim" }, "You affirmed that there is no other finding.")
        : isSettled &&
          review.not_assessed.length > 0 &&
          h("p", { class: "dim" }, h("b", {}, "Not assessed: "), review.not_assessed.join(", ")),
    ];
  }
}

/**
 * Puts children in order, leaving alone those already in place, since moving one would take its focus.
 * @param {Element} parent
 * @param {Element[]} children
 */
function arrange(parent, children) {
  for (const old of [...parent.children]) if (!children.includes(old)) old.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}
