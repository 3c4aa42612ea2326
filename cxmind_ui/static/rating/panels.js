/** What the rating room shows beside the film: the outputs, and the scores. */

import { button, h } from "../dom.js";
import { colourOf } from "../viewer/drawing.js";

/** @import { RatingRoom } from "./room.js" */

export const SIDES = ["A", "B"];

/** @param {ShownItem} item */
export function awaitsAid({ outputs, slots }) {
  return !outputs.length && slots.some(({ phase }) => phase === "aided");
}

/**
 * @param {RatingRoom} room
 * @param {ItemView} view
 */
export function outputColumns(room, { item, patient, notes }) {
  const facts = [patient, notes.indication, notes.history, notes.labs].filter(Boolean).join(" · ");
  const columns = item.outputs.map((cards, side) => {
    const hasBoxes = cards.some((card) => card.boxes.length);
    const pressed = { "aria-pressed": String(side === room.side), key: SIDES[side] };
    const title = h(
      "header",
      {},
      h("h2", {}, `Output ${SIDES[side]}`),
      hasBoxes && button("Show its boxes", () => room.showSide(side), pressed),
    );
    return h(
      "div",
      { class: "cards" },
      item.outputs.length > 1 && title,
      cards.map((card, index) => outputCard(room, card, side, index, cards.length > 1)),
    );
  });
  const hidden = h(
    "p",
    { class: "dim unaided" },
    awaitsAid(item)
      ? "Read the film on your own first. The aid is shown once you have committed that read."
      : "In this block, you read without the aid.",
  );
  return [
    h("p", { class: "dim" }, h("b", {}, item.question), facts && ` · ${facts}`),
    columns.length ? h("div", { class: "columns" }, columns) : hidden,
  ];
}

/**
 * @param {RatingRoom} room
 * @param {BlindCard} card
 * @param {number} side
 * @param {number} index
 * @param {boolean} isNumbered
 */
function outputCard(room, { think, answer, probability }, side, index, isNumbered) {
  const owner = `${side}:${index}`;
  const element = h(
    "article",
    {
      class: `card ${owner === room.owner ? "selected" : ""}`,
      onpointerenter: () => room.light(owner),
      onpointerleave: () => room.light(null),
    },
    isNumbered
      ? h(
          "header",
          {},
          h("span", { class: "number" }, index + 1),
          h("h3", {}, answer),
          probability !== null && h("span", { class: "probability" }, probability.toFixed(2)),
        )
      : h("p", {}, answer),
    h("p", { class: "think" }, think),
  );
  element.style.setProperty("--own", colourOf(index + 1));
  return element;
}

/**
 * A row of digits for each thing to score, and the anchors of the one that the keys act on.
 * @param {RatingRoom} room
 * @param {ShownItem} item
 */
export function scoreRows(room, { slots, scores, lowest }) {
  const rows = slots.map(({ criterion, phase, checkpoint }, slot) => {
    const isOpen = room.openSlots.includes(slot);
    if (phase === "aided" && !isOpen) return null;
    const name = checkpoint ? `Checkpoint ${checkpoint}` : criterion.name;
    const choice = (
      /** @type {string} */ label,
      /** @type {number | null} */ score,
      /** @type {Record<string, unknown>} */ more,
    ) =>
      button(label, () => room.score(slot, score), {
        "aria-pressed": String(scores[slot] === score),
        disabled: !isOpen,
        ...more,
      });
    if (slot !== room.slot) {
      const digits = criterion.anchors.map((title, index) => choice(String(lowest + index), lowest + index, { title }));
      const label = button(name, () => room.select(slot), { class: "quiet", disabled: !isOpen, title: name });
      return h(
        "div",
        { class: "slot", role: "group", "aria-label": name },
        label,
        digits,
        choice("X", null, { title: "Cannot assess" }),
      );
    }
    const anchors = criterion.anchors.map((anchor, index) =>
      choice(anchor, lowest + index, { key: String(lowest + index) }),
    );
    const words = [h("h3", {}, name), h("p", { class: "dim" }, criterion.question)];
    return h(
      "div",
      { class: "slot current", role: "group", "aria-label": name },
      words,
      h("div", {}, anchors, choice("Cannot assess", null, { key: "X" })),
    );
  });
  return rows.flatMap((row, slot) => {
    const { phase } = slots[slot];
    const opensPhase = row && phase && phase !== slots[slot - 1]?.phase;
    return [opensPhase && h("h3", { class: "dim" }, phase === "aided" ? "With the aid" : "Unaided"), row];
  });
}
