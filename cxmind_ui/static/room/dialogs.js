/** The reading room's short questions to the reader. */

import { get, post } from "../api.js";
import { button, field, h, plural } from "../dom.js";
import { dialog } from "../popups.js";
import { forgetFilms } from "../viewer/film.js";

/** @import { Desk } from "../desk.js" */

/** @type {[keyof Notes, string][]} */
export const NOTES = [
  ["indication", "Indication"],
  ["history", "History"],
  ["labs", "Laboratory results"],
];
const SKIP_REASONS = ["Not a chest film", "Not of diagnostic quality", "Needs another reader"];

/**
 * @param {Desk} desk
 * @param {CaseView} open
 */
export function editNotes(desk, open) {
  const areas = NOTES.map(([name], index) =>
    h("textarea", { rows: 3, name, autofocus: index === 0 }, open.notes[name]),
  );
  const submit = async () => {
    await post(`cases/${open.id}/notes`, Object.fromEntries(areas.map((area) => [area.name, area.value])));
    await desk.reload();
  };
  const advice = "The model reads the case again with these; what you have decided is kept.";
  const fields = areas.map((area, index) => field(NOTES[index][1], area));
  dialog(`Clinical notes for case ${open.number}`, [fields, h("p", { class: "dim" }, advice)], {
    label: "Save",
    submit,
  });
}

/**
 * @param {Desk} desk
 * @param {ImageView} image
 * @param {Rect} region
 */
export function confirmBlackOut(desk, image, region) {
  const submit = async () => {
    await post(`images/${image.id}/black-out`, region);
    forgetFilms();
    await desk.reload();
  };
  const text =
    "Its pixels are destroyed in every stored copy of this image, for every reader and for the model. This cannot be undone.";
  dialog("Black out this region?", [h("p", {}, text)], { label: "Black out", submit, danger: true });
}

/**
 * @param {Box} box
 * @param {(label: string) => void} rename
 */
export function askLabel(box, rename) {
  const input = h("input", {
    list: "regions",
    placeholder: box.label,
    maxlength: 60,
    required: true,
    autofocus: true,
    autocomplete: "off",
  });
  dialog("Relabel the box", [field("Label", input)], { label: "Save", submit: () => rename(input.value.trim()) });
}

/**
 * @param {"case" | "question"} what
 * @param {(reason: string) => void} skip
 */
export function askSkipReason(what, skip) {
  const input = h("input", { required: true, autofocus: true, maxlength: 4000, pattern: ".*\\S.*" });
  const choose = (/** @type {string} */ reason) => {
    input.value = reason;
    input.form?.requestSubmit();
  };
  const usual = h(
    "div",
    { class: "chips" },
    SKIP_REASONS.map((reason) => button(reason, () => choose(reason))),
  );
  dialog(`Skip this ${what}`, [usual, field("Or another reason", input)], {
    label: "Skip",
    submit: () => skip(input.value),
  });
}

/**
 * What the reader should know before signing, besides undecided steps.
 * @param {ReviewView} review
 */
export function signingCautions({ cards, asked, others }) {
  const diagnosis = others.find(({ question }) => question.kind === "diagnosis");
  const isAside = asked.question.kind !== "diagnosis" && diagnosis?.status === "open";
  return [
    ...cards
      .filter((card) => card.wrong_side && card.decision && card.verdict !== "absent")
      .map((card) => `${card.title}: its box is on the other side from its text.`),
    ...cards
      .filter((card) => card.against_first_read)
      .map((card) => `${card.title} is now absent, but you called it present in your first read.`),
    ...cards
      .filter((card) => card.conflict.length && card.decision && !card.by_reader)
      .map((card) => `${card.title} contradicts what you said of ${card.conflict.join(" and ").toLowerCase()}.`),
    ...(isAside
      ? ["The diagnosis is not signed. Unless you have begun it, the case will count as finished without one."]
      : []),
  ];
}

/**
 * N again signs anyway. Enter does not, since it may be one accept too many.
 * @param {Card[]} open
 * @param {string[]} cautions
 * @param {() => void} sign
 * @param {() => void} acceptAll
 */
export function confirmSigning(open, cautions, sign, acceptAll) {
  const items = open.map((card) =>
    h("li", {}, h("b", {}, card.title), card.id ? ` ${card.words}` : " (not written yet)"),
  );
  const text = "They will appear as “not reviewed” in the report, and the model will not be trained on them.";
  const finish = (/** @type {boolean} */ accepts) => {
    element.close();
    if (accepts) acceptAll();
    sign();
  };
  const others = [
    open.some((card) => card.id) && button("Accept these and sign", () => finish(true), { key: "⇧A" }),
    button("Sign anyway", () => finish(false), { class: "primary", key: "N" }),
  ];
  const undecided = open.length ? [h("ul", {}, items), h("p", { class: "dim" }, text)] : [];
  const title = open.length ? `${plural(open.length, "checkpoint")} not reviewed` : "Before you sign";
  const element = dialog(title, [undecided, cautions.map((caution) => h("p", { class: "caution" }, caution))], {
    others,
  });
  element.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (event.repeat || !(key === "n" || (key === "a" && event.shiftKey))) return;
    event.preventDefault();
    finish(key === "a");
  });
}

/** @param {ReviewView} review */
export async function showHistory(review) {
  const events = await get(`reviews/${review.id}/history`);
  const rows = events.map(({ time, action, details }) => {
    const cells = [new Date(time).toLocaleString(), action.replace("_", " "), details.map((text) => h("p", {}, text))];
    return h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    );
  });
  dialog("This review's history", [h("table", {}, rows)], { wide: true });
}
