/** The Errors page's figures. Each is a button that opens the cases behind it. */

import { button, h, svg } from "../dom.js";

const WIDTH = 100;

/** @param {number | null} value */
export function percent(value) {
  return value === null ? "–" : `${Math.round(100 * value)}%`;
}

/**
 * A proportion as a bar, with its 95% interval as a line.
 * @param {Rate} rate
 * @param {(() => unknown) | null} open
 * @param {boolean} [isBad] Whether more of it is worse.
 */
export function rateBar({ value, low, high, count, of }, open, isBad = false) {
  if (value === null) return h("span", { class: "dim" }, "–");
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} 12`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("rect", { class: "track", width: WIDTH, height: 12 }),
    svg("rect", { class: isBad ? "wrong" : "value", width: WIDTH * value, height: 12 }),
    svg("path", { d: `M${WIDTH * (low ?? value)} 6H${WIDTH * (high ?? value)}` }),
  );
  const title = `${count} of ${of}; 95% interval ${percent(low)} to ${percent(high)}`;
  const bar = open ? button("", open, { class: "rate", title }) : h("span", { class: "rate", title });
  bar.append(chart, h("b", {}, percent(value)), h("span", { class: "dim" }, `${count}/${of}`));
  return bar;
}

/**
 * @param {number} count
 * @param {string} label What is counted, for a screen reader.
 * @param {() => unknown} open
 */
export function countLink(count, label, open) {
  return count
    ? button(count.toLocaleString("en"), open, { class: "link", "aria-label": label })
    : h("span", { class: "dim" }, "0");
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
