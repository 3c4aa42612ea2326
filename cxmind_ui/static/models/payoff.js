/** Whether correcting pays: the corrections that a case needs over time, and learning at signing. */

import { button, day, h, link, plural, svg, table } from "../dom.js";
import { casesLink } from "../place.js";

const FINDINGS = 8;

/**
 * @param {number[]} values
 * @param {number} top
 * @param {string} kind
 */
function line(values, top, kind) {
  const points = values.map(
    (value, index) => `${(100 * index) / (values.length - 1)},${(38 - (36 * value) / (top || 1)).toFixed(1)}`,
  );
  return svg(
    "svg",
    {
      class: kind,
      viewBox: "0 0 100 40",
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": values.map((value) => value.toFixed(2)).join(", "),
    },
    svg("polyline", { points: points.join(" ") }),
  );
}

/** @param {Payoff} payoff */
export function payoffPart({ trend, corrected }) {
  if (!Object.keys(corrected).length) return [];
  const [first, last, hasTrend] = [trend[0], trend[trend.length - 1], trend.length > 1];
  const top = Math.max(...trend.flatMap(({ by_finding }) => Object.values(by_finding)));
  const rows = Object.entries(corrected)
    .slice(0, FINDINGS)
    .map(([name, count]) => {
      const values = trend.map(({ by_finding }) => by_finding[name] ?? 0);
      return [
        link(casesLink({ corrected: name }), name),
        count,
        hasTrend && line(values, top, "spark"),
        hasTrend && `${values[0].toFixed(2)} → ${values.at(-1)?.toFixed(2)}`,
      ];
    });
  const overall = trend.map(({ corrections }) => corrections);
  return [
    h("h2", {}, "Corrections needed a case"),
    hasTrend
      ? h(
          "div",
          {},
          h(
            "p",
            {},
            h("b", {}, `${first.corrections.toFixed(2)} → ${last.corrections.toFixed(2)}`),
            h(
              "span",
              { class: "dim" },
              ` from ${day(first.until)} to ${day(last.until)}, each point the mean of ${last.reviews} diagnoses`,
            ),
          ),
          line(overall, Math.max(...overall), "trend"),
        )
      : h("p", { class: "dim" }, "The trend appears once ten diagnoses are signed."),
    table(["Most corrected", "Times", hasTrend ? "A case, over time" : "", ""], rows),
  ];
}

/**
 * @param {Learning} learning
 * @param {(isOn: boolean) => unknown} turn
 */
export function learningPart(
  { is_on, name, cases, scored, score, parents_score, is_serving, excluded_readers, cases_to_go },
  turn,
) {
  const scores = `F1 ${score.toFixed(2)} against ${parents_score.toFixed(2)} at its parent's thresholds, on ${plural(scored, "case")} that it had not seen.`;
  const state = cases_to_go
    ? `It can serve after ${plural(cases_to_go, "more signed case")} of training patients, if it is no worse.`
    : is_serving
      ? `Serving ${name}, from ${plural(cases, "case")}. ${scores}`
      : `Not served until it is no worse. ${scores}`;
  return [
    h("h2", {}, "Learning at signing"),
    h(
      "p",
      { class: is_serving ? "good" : "dim" },
      is_on ? state : "When it is on, each signature adjusts the verdicts on the next case.",
    ),
    ...excluded_readers.map((reader) =>
      h("p", { class: "dim" }, `Nothing is learnt from ${reader}, who accepts the cases that colleagues correct.`),
    ),
    button(is_on ? "Turn off and roll back" : "Turn on", () => turn(!is_on)),
  ];
}
