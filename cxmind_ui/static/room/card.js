/** One checkpoint as a card. */

import { button, h } from "../dom.js";

/** @import { Room } from "./room.js" */

/** @type {Record<string, string>} */
const DECISIONS = {
  accept: "✓ Accepted",
  accept_all: "✓ Accepted with all",
  correct: "✎ Corrected",
  reject: "✎ Rejected",
  unsure: "? Unsure",
  add: "+ Added",
};

/**
 * @param {Room} room
 * @param {Card} card
 * @param {{number: number, isSelected: boolean, isOpen: boolean, progress: string, showsFirst: boolean}} state
 */
export function cardContent(room, card, { number, isSelected, isOpen, progress, showsFirst }) {
  const isWriting = card.id === null && progress === "thinking";
  const heading = h(
    "header",
    {},
    h("span", { class: "number" }, number),
    h("h3", {}, card.title),
    card.has_verdict && card.words && h("span", { class: `verdict ${card.verdict}` }, card.words),
    card.probability !== null && probability(card.probability, card),
    card.decision && h("span", { class: `decision ${card.decision}` }, DECISIONS[card.decision]),
    card.id === null && h("span", { class: "progress" }, progress === "thinking" ? "thinking…" : progress),
  );
  const isStale = card.contradicted || card.struck;
  return [
    heading,
    card.think &&
      h("p", { class: `think ${isStale ? "stale" : ""} ${isWriting && !card.words ? "writing" : ""}` }, prose(card)),
    !card.has_verdict && card.words && h("p", { class: `answer ${isStruckAnswer(card) ? "stale" : ""}` }, card.words),
    h("div", { class: "tags" }, tags(card)),
    card.offer && offer(room, card, card.offer, isOpen),
    room.showsAuthors && card.id !== null && h("p", { class: "first" }, authorship(card.authors)),
    showsFirst && card.first && earlier("First reading", card.first),
    isSelected && isOpen && card.id !== null && actions(room),
  ];
}

/**
 * @param {string} label
 * @param {Earlier} first
 */
export function earlier(label, first) {
  return h("p", { class: "first" }, h("b", {}, `${label}: `), first.think, " ", h("b", {}, `→ ${first.words}`));
}

/**
 * @param {number} value
 * @param {Card} card
 */
function probability(value, { is_calibrated, operating_point }) {
  const basis = is_calibrated ? "calibrated on validation patients" : "uncalibrated";
  const point = operating_point === 0.5 ? "" : ` It calls this finding present from ${operating_point.toFixed(2)}.`;
  const title = `The model's probability of yes, which no reasoning has swayed. It is ${basis}.${point}`;
  const figure = value < 0.005 ? "<0.01" : value >= 0.995 ? ">0.99" : value.toFixed(2);
  return h(
    "span",
    { class: "probability", title },
    figure,
    h("small", {}, is_calibrated ? point && ` threshold ${operating_point.toFixed(2)}` : " uncalibrated"),
  );
}

/** @param {Authorship | null} authors */
function authorship(authors) {
  if (!authors) return "Who wrote this checkpoint was not recorded.";
  const by = {
    model: "the model",
    rule: "a rule",
    reader: "the reader",
    detector: "the detector",
    extracted: "a rule, from the model's words",
  };
  const except = authors.by_rule.map((sentence) => `“${sentence}”`).join(" and ");
  return `Reasoning by ${by[authors.reasoning]}${except && `, but ${except} by a rule`}. Boxes by ${by[authors.boxes]}. Answer by ${by[authors.answer]}.`;
}

/**
 * Striking a differential or a summary strikes only its reasoning.
 * @param {Card} card
 */
function isStruckAnswer(card) {
  return card.struck && !["differential", "summary"].includes(card.kind);
}

/**
 * The reasoning, with its boxes' names and its hedges picked out.
 * @param {Card} card
 */
function prose(card) {
  const literal = (/** @type {string} */ text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const regions = card.boxes.map((box) => literal(`(${box.label})`));
  const hedges = card.hedges.map((hedge) => `\\b${literal(hedge)}\\b`);
  if (!regions.length && !hedges.length) return [card.think];
  return card.think.split(new RegExp(`(${[...regions, ...hedges].join("|")})`, "i")).map((part, index) => {
    if (index % 2 === 0) return part;
    return part.startsWith("(") ? h("span", { class: "region" }, part) : h("em", {}, part);
  });
}

/** @param {Card} card */
function tags(card) {
  const { first } = card;
  const doubt = card.is_local ? "finding" : "impression";
  const was = first && card.has_verdict && first.words !== card.words && `was ${first.words.toLowerCase()}`;
  /** @type {[unknown, string][]} */
  const all = [
    [card.hedges.length && `doubt about the ${doubt}: ${card.hedges.join(", ")}`, "hedge"],
    [card.disagrees && "verdict disagrees with the probability", "warning"],
    [card.wrong_side && "box is on the other side from its text", "warning"],
    [card.against_first_read && "you called this present in your first read", "warning"],
    [card.models_boxes.length && "the model's box, dashed, is elsewhere", "warning"],
    [card.is_unlisted && "not in the list of findings", ""],
    [card.has_verdict && card.authors?.answer === "extracted" && "verdict extracted by rule", ""],
    [card.flaw, "warning"],
    [card.contradicted && "this reasoning argued for another answer", ""],
    [card.conflict.length && `contradicts what you said of ${card.conflict.join(" and ").toLowerCase()}`, "warning"],
    [card.carried, "change"],
    [card.reason, "own"],
    [card.matters && "matters clinically", "own"],
    [was || (first && !card.by_reader && "rewritten since the first reading"), "change"],
    [card.is_new && !card.by_reader && "not in the first reading", "change"],
  ];
  return all.flatMap(([text, kind]) => (text ? [h("span", { class: `tag ${kind}` }, String(text))] : []));
}

/**
 * @param {Room} room
 * @param {Card} card
 * @param {Offer} offered
 * @param {boolean} isOpen
 */
function offer(room, card, { think, is_another_lesion }, isOpen) {
  const what = is_another_lesion ? "The model also called another, dashed." : "The dashed box is the model's.";
  return h(
    "div",
    { class: "offer" },
    h("p", {}, h("b", {}, what), " ", think, ` ${isOpen ? "It is not yours unless you keep it." : "It was not kept."}`),
    isOpen &&
      h(
        "div",
        { class: "actions" },
        button("Keep", () => room.decideOffer(true, card), { key: "Y" }),
        button("Drop", () => room.decideOffer(false, card), { key: "⇧Y" }),
      ),
  );
}

/** @param {Room} room */
function actions(room) {
  return h(
    "div",
    { class: "actions" },
    button("Accept", () => room.decide("accept"), { key: "⏎" }),
    button("Correct", () => room.correct(), { key: "C" }),
    button("Reject", () => room.decide("reject"), { key: "X" }),
    button("Unsure", () => room.decide("unsure"), { key: "U" }),
  );
}
