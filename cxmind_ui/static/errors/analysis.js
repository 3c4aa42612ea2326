/** One model's errors, and what it has changed since another, as sections of figures. */

import { h, plural, section, table } from "../dom.js";
import { countLink, rateBar, sentence } from "./charts.js";

/** @import { Child } from "../dom.js" */
/** @typedef {(title: string, figure: Partial<Behind>) => () => unknown} Opener */

/** @type {Record<string, string>} */
const SLICES = { standard: "reference standard" };
/** @type {[Exclude<keyof Paired, "p">, Transition][]} */
const OUTCOMES = [
  ["fixed", "fixed"],
  ["still_wrong", "still wrong"],
  ["newly_wrong", "newly wrong"],
  ["not_judged", "not judged"],
];

/**
 * @param {Errors} errors
 * @param {Opener} opener
 */
export function errorSections(errors, opener) {
  const { overall, right_on_wrong_step: lucky, trained_on } = errors;
  const tile = (/** @type {string} */ title, /** @type {Child} */ bar) =>
    h("div", {}, h("span", { class: "dim" }, title), bar);
  const [wrong, found, called] = groupBars("All cases", overall, {}, opener);
  const luckyCases = opener("Right answers on a wrong step", { measures: ["right answer on a wrong step"] });
  const tiles = h(
    "div",
    { class: "tiles" },
    tile("Cases with an error", wrong),
    tile("Sensitivity", found),
    tile("Positive predictive value", called),
    tile("Right answers that rest on a wrong step", rateBar(lucky, luckyCases, true)),
  );
  const slices = Object.entries(errors.slices).filter(
    ([name, own]) => name === "standard" || Object.keys(own).length > 1 || name === "tag",
  );
  return [
    h("section", {}, tiles, h("p", { class: "dim" }, leftOut(errors))),
    overall.wrong_cases.of > 0 && [
      findingsSection(errors, opener),
      h(
        "div",
        { class: "pair" },
        sharesSection("Errors by kind", errors.kinds, opener),
        sharesSection("The first step that went wrong", errors.first_wrong_step, opener),
      ),
      ...slices.map(([name, groups]) => sliceSection(name, groups, opener)),
    ],
    trained_on.wrong_cases.of > 0 && sliceSection("trained on", { "": trained_on }, opener),
    errors.batches.length > 0 && batchesSection(errors.batches),
  ].flat();
}

/**
 * @param {Compared} compared
 * @param {Opener} opener
 * @param {Child} action
 */
export function comparisonSection({ model, against, cases, overall, findings, trained_on }, opener, action) {
  const row = (/** @type {string | null} */ finding, /** @type {Paired} */ paired) => [
    finding ?? h("b", {}, "All findings"),
    ...OUTCOMES.map(([key, outcome]) => {
      const title = `${finding ?? "All findings"}: ${outcome}`;
      return countLink(paired[key], title, opener(title, { against, outcome, finding }));
    }),
    paired.p === null ? "" : paired.p < 0.001 ? "<0.001" : paired.p.toFixed(3),
  ];
  const apart = OUTCOMES.filter(([key]) => trained_on[key]).map(([key, outcome]) => `${trained_on[key]} ${outcome}`);
  const note = [
    `On the ${plural(cases, "case")} that both have read, with McNemar's exact test. A call is not judged where the two differ and no review or reference says which is right.`,
    apart.length > 0 && ` Counted apart, on patients that either was trained on: ${apart.join(", ")}.`,
  ];
  return section(
    `${model} against ${against}`,
    [action],
    table(
      ["Finding", ...OUTCOMES.map(([, outcome]) => sentence(outcome)), "p"],
      [...Object.entries(findings).map(([name, paired]) => row(name, paired)), row(null, overall)],
    ),
    h("p", { class: "dim" }, note),
  );
}

/** @param {Errors} errors */
function leftOut({ overall, not_judged, hidden, crowded }) {
  const causes = [
    not_judged > 0 && `${not_judged} with no reference or signed review yet`,
    hidden > 0 && `${hidden} that you are still blind to`,
  ].filter(Boolean);
  return [
    `On ${plural(overall.wrong_cases.of, "case")}. Lines are 95% intervals. Choose any figure to see its cases.`,
    causes.length > 0 && ` Left out: ${causes.join(", and ")}.`,
    crowded.length > 0 && ` Not shown, for having too many values: ${crowded.join(", ")}.`,
  ];
}

/**
 * Each bar opens the cases that keep it from being perfect.
 * @param {string} title
 * @param {Group} group
 * @param {Partial<Behind>} where
 * @param {Opener} opener
 */
function groupBars(title, { wrong_cases, sensitivity, ppv }, where, opener) {
  return [
    rateBar(wrong_cases, opener(`${title}: with an error`, { ...where, measures: ["wrong answer"] }), true),
    rateBar(sensitivity, opener(`${title}: missed`, { ...where, measures: ["missed"] })),
    rateBar(ppv, opener(`${title}: false`, { ...where, measures: ["false"] })),
  ];
}

/**
 * @param {Errors} errors
 * @param {Opener} opener
 */
function findingsSection({ findings }, opener) {
  const named = Object.entries(findings).filter(([, own]) => own.sensitivity.of || own.ppv.of);
  const rows = named.map(([finding, own]) => {
    const cases = (/** @type {Judgement[]} */ ...measures) =>
      opener(`${finding}: ${measures.join(" or ")}`, { finding, measures });
    const count = (/** @type {number} */ number, /** @type {Judgement} */ measure) =>
      countLink(number, `${finding}: ${measure}`, cases(measure));
    return [
      finding,
      count(own.false_negatives, "missed"),
      count(own.false_positives, "false"),
      count(own.wrong_place, "wrong place"),
      count(own.faulty_reasoning, "faulty reasoning"),
      rateBar(own.sensitivity, cases("found", "missed")),
      rateBar(own.ppv, cases("found", "false")),
      rateBar(own.specificity, cases("false")),
    ];
  });
  const counts = ["Missed", "False", "Wrong place", "Faulty reasoning"];
  return section(
    "By finding",
    [],
    table(["Finding", ...counts, "Sensitivity", "Positive predictive value", "Specificity"], rows),
  );
}

/**
 * @param {string} title
 * @param {Errors["kinds"]} shares
 * @param {Opener} opener
 */
function sharesSection(title, shares, opener) {
  const rows = Object.entries(shares).map(([measure, rate]) => [
    sentence(measure),
    rateBar(rate, opener(sentence(measure), { measures: [/** @type {Judgement} */ (measure)] }), true),
  ]);
  return section(title, [], table([], rows));
}

/**
 * @param {string} slice
 * @param {Record<string, Group>} groups
 * @param {Opener} opener
 */
function sliceSection(slice, groups, opener) {
  const title =
    slice === "trained on" ? "Patients that it was trained on, counted apart" : `By ${SLICES[slice] ?? slice}`;
  const rows = Object.entries(groups).map(([value, group]) => [
    value,
    ...groupBars(value || "Trained on", group, { slice, value }, opener),
  ]);
  const flatters =
    "An ordinary review is made with a model in view, and so flatters that model. A read-first review is not.";
  const shown = section(
    title,
    [],
    table(["", "Cases with an error", "Sensitivity", "Positive predictive value"], rows),
    slice === "standard" && h("p", { class: "dim" }, flatters),
  );
  shown.classList.add("slice");
  return shown;
}

/** @param {BatchRates[]} batches */
function batchesSection(batches) {
  const rows = batches.map(({ batch, films, drawn, judged, wrong_cases, sensitivity, ppv }) => [
    batch,
    plural(films, "film"),
    `${judged} of ${drawn}`,
    rateBar(wrong_cases, null, true),
    rateBar(sensitivity, null),
    rateBar(ppv, null),
  ]);
  const note =
    "The figures above are pessimistic if only the chosen films have a standard. These are unbiased once the whole share is judged.";
  return section(
    "Estimated from each batch's random share",
    [],
    table(["Batch", "Stands for", "Judged", "Cases with an error", "Sensitivity", "Positive predictive value"], rows),
    h("p", { class: "dim" }, note),
  );
}
