/** How many readers and cases an aided study needs. */

import { post } from "../api.js";
import { field, fill, h, select, table } from "../dom.js";
import { following } from "../following.js";
import { dialog, messageOf } from "../popups.js";

/** @type {[string, string, number][]} */
const FIGURES = [
  ["effect", "Difference, plus any margin", 0.05],
  ["power", "Power", 0.8],
  ["usual", "The readers' usual value", 0.85],
  ["prevalence", "Share of cases with the finding", 0.5],
  ["correlation", "Correlation of a reader's two reads", 0.6],
  ["reader_spread", "SD of the difference over readers", 0.02],
];

/** @param {StudyLine[]} studies */
export function askSize(studies) {
  const inputs = FIGURES.map(([name, , value]) => h("input", { type: "number", step: "any", name, value }));
  const fields = inputs.map((input, index) => field(FIGURES[index][1], input));
  const pilots = studies
    .filter(({ state }) => state === "unblinded")
    .map(({ id, title }) => /** @type {[string, string]} */ ([String(id), title]));
  const pilot = select([["", "None: the assumptions below"], ...pilots], "");
  const measure = select(
    [
      ["auc", "AUC"],
      ["sensitivity", "Sensitivity"],
      ["specificity", "Specificity"],
    ],
    "auc",
  );
  const [assumed, answer] = [
    h("div", { class: "fields" }, fields.slice(2)),
    h("div", { role: "status", class: "scrolling" }),
  ];
  const oninput = following(async () => {
    assumed.hidden = Boolean(pilot.value);
    const figures = Object.fromEntries(inputs.map(({ name, value }) => [name, Number(value)]));
    try {
      const sizes = await post("sizes", { figures, measure: measure.value, pilot: Number(pilot.value) || null });
      fill(
        answer,
        table(
          ["Readers", ...sizes.map(({ readers }) => String(readers))],
          [["Cases", ...sizes.map(({ cases }) => cases ?? "–")]],
        ),
      );
    } catch (error) {
      fill(answer, h("p", { class: "problem" }, messageOf(error)));
    }
  });
  const note = h(
    "p",
    { class: "dim" },
    "For a fully crossed study, tested two-sided at 5%. A dash means that no number of cases is enough.",
  );
  const form = h(
    "div",
    { class: "stack", oninput },
    h("div", { class: "fields" }, field("Measure", measure), fields.slice(0, 2), field("Pilot study", pilot)),
    assumed,
  );
  dialog("Readers and cases needed", [form, answer, note], { wide: true });
  oninput();
}
