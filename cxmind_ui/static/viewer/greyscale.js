/** Pixel values to grey levels, by the formulas of cxmind/imaging/rendering.py. */

export const WHITE = 65535;

/**
 * The grey level, 0 to 255, of each of the 65,536 pixel values.
 * @param {Display} display
 * @param {VoiWindow} window
 * @param {boolean} invert The reader's inversion, on top of the film's own.
 */
export function greyLevels(display, window, invert) {
  const levels = new Uint8ClampedArray(WHITE + 1);
  const isNegative = display.inverted !== invert;
  for (let pixel = 0; pixel <= WHITE; pixel++) {
    const position = (pixel * display.slope + display.intercept - window.center) / window.width;
    let level = Math.min(Math.max(position + 0.5, 0), 1);
    if (window.curve === "sigmoid") level = (1 + Math.tanh(2 * position)) / 2;
    else if (window.curve === "table") level = window.table[Math.round(level * (window.table.length - 1))] / WHITE;
    levels[pixel] = 255 * (isNegative ? 1 - level : level);
  }
  return levels;
}

/**
 * The window after a drag, in fractions of the viewer's size. Rightwards widens it, and downwards darkens the film.
 * @param {Display} display
 * @param {VoiWindow} window
 * @param {Point} drag
 * @returns {VoiWindow}
 */
export function dragged(display, window, drag) {
  const width = Math.max(window.width * 8 ** drag.x, Math.abs(display.slope));
  const center = window.center + drag.y * window.width * (display.inverted ? -1 : 1);
  return { ...window, name: "", width, center };
}

/** @type {[string, number, number][]} Each preset's black and white, as the shares of the chest that are darker. */
const PRESETS = [
  ["Lung", 0.002, 0.75],
  ["Mediastinum", 0.45, 0.998],
  ["Bone", 0.12, 0.995],
];
const SAMPLES = 100;

/**
 * The header's windows, then chest presets. A radiograph has no fixed units, so these follow its own pixels.
 * @param {Display} display
 * @param {import("./film.js").Film | null} film
 * @returns {VoiWindow[]}
 */
export function presets(display, film) {
  if (!film) return display.windows;
  const [{ width, height, pixels }] = film;
  // The middle of the film, which leaves out most of the air and the collimation.
  const along = (/** @type {number} */ step, /** @type {number} */ size) =>
    Math.floor(size * (0.15 + (0.7 * step) / SAMPLES));
  const values = Float64Array.from({ length: SAMPLES ** 2 }, (_, index) => {
    const pixel = pixels[along(Math.floor(index / SAMPLES), height) * width + along(index % SAMPLES, width)];
    return pixel * display.slope + display.intercept;
  }).sort();
  const at = (/** @type {number} */ share) =>
    values[Math.floor((display.inverted ? 1 - share : share) * values.length)];
  const own = PRESETS.map(([name, black, white]) => ({
    name,
    center: (at(black) + at(white)) / 2,
    width: Math.max(Math.abs(at(white) - at(black)), Math.abs(display.slope)),
    curve: /** @type {const} */ ("linear"),
    table: [],
  }));
  return [...display.windows, ...own];
}
