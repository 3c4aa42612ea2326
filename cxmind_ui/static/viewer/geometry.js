/** The film's place on screen, and changes to boxes. A point on the film is in 0–1 of its width and height. */

/** @typedef {{left: number, top: number, width: number, height: number}} Placement The film, in a pane's pixels. */
/** @typedef {{zoom: number, centre: Point}} View `zoom` is 1 when the film fits; `centre` is mid-pane. */
/** @typedef {{width: number, height: number}} Size */

const MIN_ZOOM = 0.5;
const MAX_ZOOM = 64;
const MIN_SIDE = 0.002;

/** @type {View} */
export const FITTED = { zoom: 1, centre: { x: 0.5, y: 0.5 } };

/**
 * @param {Size} film
 * @param {Size} pane
 * @param {View} view
 * @returns {Placement}
 */
export function place(film, pane, view) {
  const scale = Math.min(pane.width / film.width, pane.height / film.height) * view.zoom;
  const [width, height] = [film.width * scale, film.height * scale];
  return { left: pane.width / 2 - view.centre.x * width, top: pane.height / 2 - view.centre.y * height, width, height };
}

/**
 * @param {Placement} placement
 * @param {Point} point
 */
export function toScreen(placement, point) {
  return { x: placement.left + point.x * placement.width, y: placement.top + point.y * placement.height };
}

/**
 * @param {Placement} placement
 * @param {Point} point
 */
export function toFilm(placement, point) {
  return { x: (point.x - placement.left) / placement.width, y: (point.y - placement.top) / placement.height };
}

/**
 * Zooms so that the film's `anchor` stays where it is on screen.
 * @param {View} view
 * @param {number} factor
 * @param {Point} anchor
 * @returns {View}
 */
export function zoomed(view, factor, anchor) {
  const zoom = clamp(view.zoom * factor, MIN_ZOOM, MAX_ZOOM);
  const kept = view.zoom / zoom;
  const centre = { x: anchor.x + (view.centre.x - anchor.x) * kept, y: anchor.y + (view.centre.y - anchor.y) * kept };
  return panned({ zoom, centre }, { x: 0, y: 0 });
}

/**
 * The film cannot be dragged out of sight.
 * @param {View} view
 * @param {Point} by
 * @returns {View}
 */
export function panned(view, by) {
  return { zoom: view.zoom, centre: onFilm({ x: view.centre.x - by.x, y: view.centre.y - by.y }) };
}

/**
 * The rectangle between two points, kept on the film and never without area.
 * @param {Point} a
 * @param {Point} b
 * @returns {Rect}
 */
export function between(a, b) {
  const [p, q] = [onFilm(a), onFilm(b)];
  const [x1, y1] = [Math.min(p.x, q.x, 1 - MIN_SIDE), Math.min(p.y, q.y, 1 - MIN_SIDE)];
  return {
    x1,
    y1,
    x2: Math.min(Math.max(p.x, q.x, x1 + MIN_SIDE), 1),
    y2: Math.min(Math.max(p.y, q.y, y1 + MIN_SIDE), 1),
  };
}

/**
 * A rectangle after a drag by one of its handles, named as on a compass, or by its body if `handle` is empty.
 * @param {Rect} rect
 * @param {string} handle
 * @param {Point} by
 * @returns {Rect}
 */
export function reshaped(rect, handle, by) {
  if (!handle) {
    const [x, y] = [clamp(by.x, -rect.x1, 1 - rect.x2), clamp(by.y, -rect.y1, 1 - rect.y2)];
    return { x1: rect.x1 + x, y1: rect.y1 + y, x2: Math.min(rect.x2 + x, 1), y2: Math.min(rect.y2 + y, 1) };
  }
  const moves = (/** @type {string} */ side) => Number(handle.includes(side));
  return between(
    { x: rect.x1 + by.x * moves("w"), y: rect.y1 + by.y * moves("n") },
    { x: rect.x2 + by.x * moves("e"), y: rect.y2 + by.y * moves("s") },
  );
}

/** @param {Point} point */
export function onFilm(point) {
  return { x: clamp(point.x, 0, 1), y: clamp(point.y, 0, 1) };
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
