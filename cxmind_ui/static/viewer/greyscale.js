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

/**
 * The header's windows, then chest presets. A radiograph has no fixed units, so these are parts of the default window.
 * @param {Display} display
 * @returns {VoiWindow[]}
 */
export function presets(display) {
  const [first] = display.windows;
  /** @type {(name: string, brighter: number, share: number) => VoiWindow} */
  const part = (name, brighter, share) => ({
    name,
    center: first.center + brighter * first.width * (display.inverted ? -1 : 1),
    width: first.width * share,
    curve: "linear",
    table: [],
  });
  return [...display.windows, part("Lung", -0.15, 0.6), part("Mediastinum", 0.22, 0.5), part("Bone", 0.1, 0.7)];
}
