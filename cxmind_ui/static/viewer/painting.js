/** Painting the visible part of a film through a table of grey levels. */

import { BLACK, OVERLAY } from "./film.js";
import { clamp } from "./geometry.js";

/** @import { Film } from "./film.js" */
/** @import { Placement } from "./geometry.js" */

const OPAQUE = 0xff000000;
// A level is used until it would have to be enlarged by more than this.
const MAX_ENLARGEMENT = 1.1;

const stage = document.createElement("canvas");
const colours = new Uint32Array(65536);
let patch = new ImageData(1, 1);

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Film} film
 * @param {Placement} placement In the canvas's own pixels.
 * @param {Uint8ClampedArray} greys
 * @param {boolean} overlays
 */
export function paint(canvas, film, placement, greys, overlays) {
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));
  context.fillRect(0, 0, canvas.width, canvas.height);
  const level = film.findLast((copy) => copy.width * MAX_ENLARGEMENT >= placement.width) ?? film[0];
  const { pixels, mask } = level;
  // An odd last row or column is missing from a halved level, so its pixels' size comes from the full film's.
  const scale = (placement.width / film[0].width) * 2 ** film.indexOf(level);
  const [left, right] = visible(placement.left, canvas.width, scale, level.width);
  const [top, bottom] = visible(placement.top, canvas.height, scale, level.height);
  const [width, height] = [right - left, bottom - top];
  if (!width || !height) return;
  if (patch.width !== width || patch.height !== height) {
    patch = new ImageData(width, height);
    [stage.width, stage.height] = [width, height];
  }

  for (let value = 0; value < colours.length; value++) colours[value] = OPAQUE | (greys[value] * 0x010101);
  const out = new Uint32Array(patch.data.buffer);
  for (let y = top, i = 0; y < bottom; y++) {
    const row = y * level.width;
    for (let from = row + left, end = row + right; from < end; from++) out[i++] = colours[pixels[from]];
    for (let x = left, at = i - width; mask && x < right; x++, at++) {
      if (mask[row + x] === BLACK) out[at] = OPAQUE;
      else if (overlays && mask[row + x] === OVERLAY) out[at] = 0xffffffff;
    }
  }
  stage.getContext("2d")?.putImageData(patch, 0, 0);
  context.drawImage(stage, placement.left + left * scale, placement.top + top * scale, width * scale, height * scale);
}

/**
 * The first and the one-past-last pixel in sight along one axis, with one to spare for smoothing.
 * @param {number} offset
 * @param {number} extent
 * @param {number} scale
 * @param {number} count
 */
function visible(offset, extent, scale, count) {
  return [Math.floor(-offset / scale) - 1, Math.ceil((extent - offset) / scale) + 1].map((n) => clamp(n, 0, count));
}
