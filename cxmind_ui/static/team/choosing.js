/** How a new batch's films are chosen from those that match. */

import { check, field, h, select } from "../dom.js";

/**
 * @param {number} count The cases that match.
 * @param {string[]} models Those that have scored cases here.
 * @param {(count: number) => void} changed Is told how many cases the batch will have.
 */
export function choiceForm(count, models, changed) {
  /** @type {[Ranking | "", string][]} */
  const rankings = [
    ["", "All that match"],
    ["uncertainty", "Those that a model is least sure of"],
    ["disagreement", "Those on which two models disagree"],
    ["reference", "Those on which a model disagrees with the reference"],
    ["column", "Those with the highest numbers in a kept column"],
  ];
  const show = () => {
    for (const [element, isShown] of /** @type {[HTMLElement, boolean][]} */ ([
      [details, by.value !== ""],
      [fields.model, by.value !== "column"],
      [fields.against, by.value === "disagreement"],
      [fields.column, by.value === "column"],
      [fields.lowest, by.value === "column"],
    ]))
      element.hidden = !isShown;
    changed(by.value ? Number(top.value) : count);
  };
  const by = select(rankings, "", { onchange: show });
  const top = h("input", { type: "number", min: 1, value: Math.ceil(count / 4), oninput: show });
  const share = h("input", { type: "number", min: 0, max: 100, value: 20 });
  const [model, against, column, lowest] = [
    select(models, ""),
    select(models, models[1] ?? ""),
    h("input"),
    h("input"),
  ];
  const fields = {
    model: field("Ranked by", model),
    against: field("Against", against),
    column: field("Column", column),
    lowest: check("Take the lowest numbers instead", lowest),
  };
  const note = "It takes unread films, one a patient. The random part gives unbiased rates on the Errors page.";
  const details = h(
    "div",
    { class: "stack", hidden: true },
    h(
      "div",
      { class: "fields" },
      field("How many", top),
      field("Percent at random", share),
      fields.model,
      fields.against,
      fields.column,
    ),
    fields.lowest,
    h("p", { class: "dim" }, note),
  );
  return {
    fields: [field("Films", by), details],
    value: () =>
      by.value
        ? {
            by: by.value,
            count: Number(top.value),
            random_share: Number(share.value) / 100,
            model: model.value,
            against: against.value,
            column: column.value,
            lowest: lowest.checked,
          }
        : null,
  };
}
