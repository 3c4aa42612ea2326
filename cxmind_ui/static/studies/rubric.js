/** A draft's rubric: choosing one, and editing its words. */

import { button, field, h, heading, select, table } from "../dom.js";
import { complain, dialog } from "../popups.js";

/** @import { StudiesPage } from "./page.js" */

/** @type {Record<string, string>} */
const ORDERS = {
  preference:
    "The analysis takes the first anchor to favour A most, the last to favour B most, and a middle one as a tie.",
  aided: "List the anchors from surely absent to surely present. Those above the middle count as present.",
};

/**
 * @param {StudiesPage} page
 * @param {StudyView} view
 * @param {(rubric: Rubric) => Promise<unknown>} save
 */
export function rubricOf(page, { study }, save) {
  const [{ rubric }, { rubrics }] = [study.design, page.all];
  const current = Object.keys(rubrics).find((name) => JSON.stringify(rubrics[name]) === JSON.stringify(rubric));
  /** @type {[string, string][]} */
  const choices = Object.entries(rubrics).map(([name, { title }]) => [name, title]);
  const list = select(current ? choices : [["", `${rubric.title} (edited)`], ...choices], current ?? "", {
    "aria-label": "Rubric",
    onchange: () =>
      list.value &&
      save(rubrics[list.value]).catch((error) => {
        list.value = current ?? "";
        complain(error);
      }),
  });
  const rows = rubric.criteria.map(({ name, question, anchors }) => [
    name,
    question,
    h("span", { class: "dim", title: anchors.join("\n") }, `${rubric.lowest} to ${rubric.lowest + anchors.length - 1}`),
  ]);
  return [heading("Rubric", study.is_joined ? [] : [list, button("Edit", () => edit(rubric, save))]), table([], rows)];
}

/**
 * @param {Rubric} rubric
 * @param {(rubric: Rubric) => Promise<unknown>} save
 */
function edit(rubric, save) {
  const list = h("div", { class: "criteria" });
  /** @type {Map<Element, () => Criterion>} */
  const readers = new Map();
  const add = (/** @type {Criterion} */ criterion) => {
    const name = h("input", { value: criterion.name, required: true, list: rubric.kind === "aided" && "findings" });
    const question = h("input", { value: criterion.question, required: true });
    const anchors = h("textarea", { rows: criterion.anchors.length, required: true }, criterion.anchors.join("\n"));
    /** @type {HTMLElement} */
    const row = h(
      "div",
      {},
      h("div", {}, field(rubric.kind === "aided" ? "Finding" : "Criterion", name), field("Question", question)),
      field(`Anchors, one to a line, from ${rubric.lowest} up`, anchors),
      button("Remove", () => row.remove(), { class: "quiet" }),
    );
    const lines = () =>
      anchors.value
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean);
    readers.set(row, () => ({ name: name.value.trim(), question: question.value.trim(), anchors: lines() }));
    list.append(row);
  };
  rubric.criteria.forEach(add);
  const submit = () => save({ ...rubric, criteria: [...list.children].flatMap((row) => readers.get(row)?.() ?? []) });
  const more = button("+ Add criterion", () => add({ ...rubric.criteria[0], name: "", question: "" }));
  const order = ORDERS[rubric.kind] ?? "List the anchors from the worst to the best.";
  dialog(rubric.title, [h("p", { class: "caution" }, order), list], {
    label: "Save",
    submit,
    wide: true,
    others: [rubric.kind !== "checkpoints" && more],
  });
}
