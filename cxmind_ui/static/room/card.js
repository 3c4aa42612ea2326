/** One checkpoint as a card. */

import { button, h } from "../dom.js";
import { verdictWord } from "./anticipate.js";

/** @import { Room } from "./room.js" */

/** @type {Record<string, string>} */
const DECISIONS = {
  accept: "✓ Accepted",
  accept_all: "✓ Accepted in bulk",
  correct: "✎ Corrected",
  reject: "✎ Changed",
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
  const isFolded = card.kind === "finding" && card.verdict === "absent" && !isSelected && !showsFirst;
  const isList = ["differential", "summary"].includes(card.kind);
  const answer = !card.has_verdict && card.words;
  const heading = h(
    "header",
    {},
    h("span", { class: "number" }, number),
    h("h3", {}, card.title),
    card.has_verdict && card.words && verdict(card),
    card.probability !== null && gauge(card.probability, card),
    card.decision && h("span", { class: `decision ${card.decision}` }, decisionWord(card, card.decision)),
    card.id === null && h("span", { class: "progress" }, progress === "thinking" ? "thinking…" : progress),
  );
  if (isFolded) return [heading, h("div", { class: "tags" }, tags(card, ["warning", "change"]))];
  const isStale = card.contradicted || card.struck;
  const think = card.think.slice(card.stance.length).trim();
  return [
    heading,
    think &&
      h(
        "p",
        { class: `think ${isStale ? "stale" : ""} ${isWriting && !card.words ? "writing" : ""}` },
        prose(think, card),
      ),
    answer && h("p", { class: `answer ${card.struck && !isList ? "stale" : ""}` }, answer),
    h("div", { class: "tags" }, tags(card)),
    card.offer && offer(room, card, card.offer, isOpen),
    room.showsAuthors && card.id !== null && h("p", { class: "first" }, authorship(card.authors)),
    showsFirst && card.first && earlier("The model first wrote", card.first),
    isSelected && isOpen && card.id !== null && actions(room, card),
    isSelected && card.id !== null && extras(room, card, isOpen),
  ];
}

/** @param {Card} card */
function verdict(card) {
  const isPossible = card.is_possible && card.kind === "finding";
  const title = isPossible && "A weak positive call. Accepting it records the finding as present.";
  return h(
    "span",
    { class: `verdict ${isPossible ? "possible" : card.verdict}`, title },
    isPossible ? "Possible" : card.words,
  );
}

/**
 * @param {Card} card
 * @param {Action} decision
 */
function decisionWord(card, decision) {
  return decision === "reject" && !card.has_verdict ? "✎ Struck" : DECISIONS[decision];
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
function gauge(value, { is_calibrated, operating_point }) {
  const figure = value < 0.005 ? "<0.01" : value >= 0.995 ? ">0.99" : value.toFixed(2);
  const basis = is_calibrated ? "calibrated on validation patients" : "uncalibrated";
  const title = `The model's probability is ${figure}, ${basis}. The tick is its threshold, ${operating_point.toFixed(2)}.`;
  const style = `--value: ${value}; --point: ${operating_point}`;
  return h(
    "span",
    { class: "probability", title },
    h("span", {
      class: "gauge",
      role: "meter",
      "aria-label": title,
      "aria-valuenow": value,
      "aria-valuemax": 1,
      style,
    }),
    !is_calibrated && h("small", {}, "uncalibrated"),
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
 * The reasoning, with its boxes' names and its hedges picked out.
 * @param {string} think
 * @param {Card} card
 */
function prose(think, card) {
  const literal = (/** @type {string} */ text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const regions = card.boxes.map((box) => literal(`(${box.label})`));
  const hedges = card.hedges.map((hedge) => `\\b${literal(hedge)}\\b`);
  if (!regions.length && !hedges.length) return [think];
  return think.split(new RegExp(`(${[...regions, ...hedges].join("|")})`, "i")).map((part, index) => {
    if (index % 2 === 0) return part;
    return part.startsWith("(")
      ? h("span", { class: "region" }, part)
      : h("em", { title: `Doubt about the ${card.is_local ? "finding" : "impression"}` }, part);
  });
}

/**
 * @param {Card} card
 * @param {string[]} [kinds] Only those of these kinds.
 */
function tags(card, kinds) {
  const { first } = card;
  const was = first && card.has_verdict && first.words !== card.words && `was ${first.words.toLowerCase()}`;
  /** @type {[unknown, string][]} */
  const all = [
    [card.disagrees && "verdict disagrees with the probability", "warning"],
    [card.wrong_side && "box is on the other side from its text", "warning"],
    [card.against_first_read && "you called this present in your first read", "warning"],
    [card.models_boxes.length && "the model's box, dashed, is elsewhere", "warning"],
    [card.is_unlisted && "not in the list of findings", ""],
    [card.has_verdict && card.authors?.answer === "extracted" && "verdict extracted by rule", ""],
    [card.boxes.length && card.authors?.boxes === "detector" && "box by the detector, not the model", ""],
    [card.flaw, "warning"],
    [card.contradicted && card.think !== card.stance && "this reasoning argued for another answer", ""],
    [card.conflict.length && `contradicts what you said of ${card.conflict.join(" and ").toLowerCase()}`, "warning"],
    [card.carried, "change"],
    [card.reason, "own"],
    [card.matters && "matters clinically", "own"],
    [was || (first && !card.by_reader && "rewritten since the model's original reading"), "change"],
    [card.is_new && !card.by_reader && "not in the model's original reading", "change"],
  ];
  return all.flatMap(([text, kind]) =>
    text && (!kinds || kinds.includes(kind)) ? [h("span", { class: `tag ${kind}` }, String(text))] : [],
  );
}

/**
 * @param {Room} room
 * @param {Card} card
 * @param {ProposedBoxes} offered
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

/**
 * On a step that has a verdict, each button names the verdict that it records.
 * @param {Room} room
 * @param {Card} card
 */
function actions(room, card) {
  const edit = button("Correct", () => room.correct(), { key: "C", title: "Edit the words, the boxes or the name" });
  if (!card.has_verdict) {
    return h(
      "div",
      { class: "actions" },
      button("Accept", () => room.decide("accept"), { key: "⏎" }),
      button("Strike", () => room.decide("reject"), { key: "X" }),
      button("Unsure", () => room.decide("unsure"), { key: "U" }),
      edit,
    );
  }
  const flipped = card.verdict === "absent" ? "present" : "absent";
  const choices = /** @type {Verdict[]} */ (["present", "absent", "unsure"]).map((choice) => {
    const label = verdictWord(card, choice);
    if (choice === card.verdict) return button(label, () => room.decide("accept"), { key: "⏎" });
    if (choice === flipped) return button(label, () => room.decide("reject"), { key: "X" });
    if (choice === "unsure") return button(label, () => room.decide("unsure"), { key: "U" });
    return button(label, () => room.change(card, { verdict: choice }));
  });
  return h("div", { class: "actions" }, choices, edit);
}

/**
 * The detector's heat map, and the kinds to which a present finding can be refined.
 * @param {Room} room
 * @param {Card} card
 * @param {boolean} isOpen
 */
function extras(room, card, isOpen) {
  const { finding } = card;
  const terms = Object.entries(room.desk.session.vocabulary.findings);
  const kinds = terms.filter(([, { parent }]) => isOpen && card.verdict === "present" && parent === finding?.name);
  const refine = (/** @type {string} */ name) => finding && room.change(card, { finding: { ...finding, name } });
  return h(
    "div",
    { class: "extras" },
    kinds.length > 0 && h("span", { class: "dim" }, "Refine:"),
    kinds.map(([name]) => button(name, () => refine(name), { class: "quiet" })),
    card.heat &&
      button("Heat map", () => room.toggleHeat(), {
        class: "quiet heat",
        key: "G",
        "aria-pressed": String(room.showsHeat),
      }),
  );
}
