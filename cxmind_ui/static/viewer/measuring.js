/** The ruler and the cardiothoracic ratio. */

/** @import { Size } from "./geometry.js" */

/** @typedef {{from: Point, to: Point}} Line */

/**
 * Millimetres only with a real spacing, and always with what that spacing means.
 * @param {Line} line
 * @param {Size} film
 * @param {Spacing | null} spacing
 */
export function lengthLabel({ from, to }, film, spacing) {
  const pixels = Math.hypot((to.x - from.x) * film.width, (to.y - from.y) * film.height);
  return spacing ? `${(pixels * spacing.millimetres).toFixed(1)} mm ${spacing.kind}` : `${Math.round(pixels)} px`;
}

/**
 * The heart's horizontal width over the chest's, whichever of the two was drawn first.
 * @param {Line[]} lines
 * @param {string} view
 */
export function ratioLabel(lines, view) {
  if (lines.length < 2) return `CTR: drag across the ${lines.length ? "chest, inside the ribs" : "heart"}`;
  const widths = lines.map(({ from, to }) => Math.abs(to.x - from.x));
  const caution = {
    PA: "",
    AP: " · an AP film magnifies the heart",
    LAT: " · not defined on a lateral film",
  }[view];
  const ratio = Math.min(...widths) / Math.max(...widths, Number.EPSILON);
  return `CTR ${ratio.toFixed(2)}${caution ?? " · valid only if the film is PA"}`;
}
