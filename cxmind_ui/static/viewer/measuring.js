/** The ruler and the cardiothoracic ratio. */

/** @import { Size } from "./geometry.js" */

/**
 * Millimetres only with a real spacing, and always with what that spacing means.
 * @param {Measurement} line
 * @param {Size} film
 * @param {Spacing | null} spacing
 */
export function lengthLabel({ x1, y1, x2, y2 }, film, spacing) {
  const pixels = Math.hypot((x2 - x1) * film.width, (y2 - y1) * film.height);
  return spacing ? `${(pixels * spacing.millimetres).toFixed(1)} mm ${spacing.kind}` : `${Math.round(pixels)} px`;
}

/**
 * The heart's horizontal width over the chest's, whichever of the two was drawn first.
 * @param {Measurement[]} lines
 * @param {string} view
 */
export function ratioLabel(lines, view) {
  if (lines.length < 2) return `CTR: drag across the ${lines.length ? "chest, inside the ribs" : "heart"}`;
  const widths = lines.map(({ x1, x2 }) => Math.abs(x2 - x1));
  const caution = {
    PA: "",
    AP: " · an AP film magnifies the heart",
    LAT: " · not defined on a lateral film",
  }[view];
  const ratio = Math.min(...widths) / Math.max(...widths, Number.EPSILON);
  return `CTR ${ratio.toFixed(2)}${caution ?? " · valid only if the film is PA"}`;
}

/**
 * Whether the line is the lower of a ratio's two, whose label goes under it so that the labels never meet.
 * @param {Measurement} line
 * @param {Measurement[]} ratio
 */
export function isLower(line, ratio) {
  return ratio.length === 2 && line === ratio[Number(ratio[1].y1 >= ratio[0].y1)];
}
