/** A candidate beside the model that was served. */

import { h, plural } from "../dom.js";

/**
 * A folder's or a hub id's last part.
 * @param {string} reference
 */
export function shortName(reference) {
  return reference.split("/").pop() ?? reference;
}

/** @param {Trial} trial */
export function trialTables({ served, split, references, rule, comparison, changes }) {
  const used = Object.entries(references).map(([basis, count]) => plural(count, basis));
  const overall = Object.entries(comparison.overall).map(([name, change]) =>
    row(change.title, change, name === rule.measure),
  );
  const worse = Object.entries(comparison.per_finding).flatMap(([finding, changes]) =>
    Object.values(changes).flatMap((change) =>
      change.is_worse ? [row(`${finding}: ${change.title}`, change, false)] : [],
    ),
  );
  const head = (/** @type {string} */ title) =>
    h(
      "tr",
      {},
      [title, shortName(served), "This version", "Difference, 95% interval"].map((text) => h("th", {}, text)),
    );
  return h(
    "div",
    { class: "trial" },
    h("p", {}, `Against ${shortName(served)}, on held-out ${split} patients: ${used.join(", ")}.`),
    references["ordinary review"] > 0 &&
      h(
        "p",
        { class: "caution" },
        "An ordinary review is partly the served model's own accepted words, and flatters it.",
      ),
    h("table", {}, head("Measure"), overall, worse.length > 0 && head("Findings that got worse"), worse),
    changes &&
      h(
        "p",
        {},
        `Of the calls on findings, ${changes.fixed} are fixed, ${changes.still_wrong} still wrong and ${changes.newly_wrong} newly wrong.`,
      ),
    !worse.length && h("p", { class: "good" }, "No finding got worse."),
  );
}

/**
 * @param {string} title
 * @param {Change} change
 * @param {boolean} decides
 */
function row(title, { before, after, difference, is_worse }, decides) {
  const signed = (/** @type {number | null} */ value) =>
    value === null ? "–" : `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(3)}`;
  const interval =
    difference.low !== null &&
    h("span", { class: "dim" }, ` (${signed(difference.low)} to ${signed(difference.high)})`);
  const cells = [
    [title, decides && h("span", { class: "tag own" }, "decides")],
    before.toFixed(3),
    after.toFixed(3),
    [h("span", { class: is_worse ? "bad" : after !== before && "good" }, signed(after - before)), interval],
  ];
  return h(
    "tr",
    {},
    cells.map((cell) => h("td", {}, cell)),
  );
}
