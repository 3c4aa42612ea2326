/** A stage's loss or reward, step by step. */

import { h, plural, svg } from "../dom.js";

const [WIDTH, HEIGHT, LEFT, FOOT] = [260, 96, 38, 16];

/**
 * @param {StageView} stage
 * @param {boolean} isRunning
 */
export function stageCurve({ name, method, data, steps }, isRunning) {
  const measure = method === "grpo" ? "reward" : "loss";
  const points = steps.flatMap((record) => (record[measure] === null ? [] : [{ x: record.step, y: record[measure] }]));
  const counts = data && [plural(data.examples, "example"), plural(data.patients, "patient")];
  if (data?.model_labelled) counts?.push(`${data.model_labelled} model-labelled`);
  return h(
    "figure",
    { class: "curve" },
    h("figcaption", {}, h("b", {}, name), points.length > 0 && ` ${measure} ${points[points.length - 1].y.toFixed(3)}`),
    points.length
      ? plot(points, steps[0].steps, `${name}: ${measure}`)
      : h(
          "div",
          { class: "dim" },
          isRunning ? "Working on its first step…" : data ? "Not begun" : "Skipped: no review suits it",
        ),
    data && h("p", { class: "dim", title: `Data set ${data.hash}` }, counts?.join(", "), ` · ${data.hash.slice(0, 8)}`),
    measure === "reward" &&
      points.length > 0 &&
      points.every(({ y }) => y === 0) &&
      h("p", { class: "caution" }, "No reward yet, so nothing is learnt here: the format takes more reviews."),
    data?.used_erased_patient && h("p", { class: "caution" }, "One of its patients has since been erased."),
  );
}

/**
 * @param {Point[]} points
 * @param {number} steps
 * @param {string} label
 */
function plot(points, steps, label) {
  const top = Math.max(...points.map(({ y }) => y), 0.01);
  const at = points.map(({ x, y }) => [
    LEFT + ((WIDTH - LEFT - 4) * x) / steps,
    5 + (HEIGHT - FOOT - 5) * (1 - y / top),
  ]);
  const [cx, cy] = at[at.length - 1];
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    svg("path", { class: "axis", d: `M${LEFT} 0V${HEIGHT - FOOT}H${WIDTH}` }),
    svg("text", { x: LEFT - 5, y: 10 }, top.toPrecision(2)),
    svg("text", { x: LEFT - 5, y: HEIGHT - FOOT }, "0"),
    svg("text", { x: WIDTH - 2, y: HEIGHT - 2 }, `step ${points[points.length - 1].x} of ${steps}`),
    svg("polyline", { points: at.join(" ") }),
    svg("circle", { cx, cy, r: 2.5 }),
  );
}
