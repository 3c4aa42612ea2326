/** A film's pixels at full depth, held in memory only, with halved copies for drawing it small. */

import { get, request } from "../api.js";

export const BLACK = 1;
export const OVERLAY = 2;

const KEPT_FILMS = 8;
const SMALLEST_SIDE = 400;

/** @typedef {{width: number, height: number, pixels: Uint16Array, mask: Uint8Array | null}} Level */
/** @typedef {Level[]} Film Each level is half the size of the one before. */

/** @type {Map<string, Promise<Film>>} In order of last use. */
const films = new Map();

/**
 * @param {ImageView} image
 * @param {boolean} [clahe]
 */
export function loadFilm(image, clahe = false) {
  const key = `${image.id}:${image.content}:${clahe}:${image.is_covered}`;
  const film = films.get(key) ?? fetchFilm(`images/${image.id}/pixels?clahe=${clahe}&covered=${image.is_covered}`);
  films.delete(key);
  films.set(key, film);
  film.catch(() => films.delete(key));
  for (const old of [...films.keys()].slice(0, -KEPT_FILMS)) films.delete(old);
  return film;
}

/** For when pixels have been erased or blacked out. */
export function forgetFilms() {
  films.clear();
}

/**
 * Loads the next case's films. A failure is left for when the case is opened, which tries again and reports it.
 * @param {number} caseId
 */
export async function prefetch(caseId) {
  const next = await get(`cases/${caseId}`).catch(() => null);
  await Promise.allSettled((next?.images ?? []).slice(0, 3).map((image) => loadFilm(image)));
}

/**
 * @param {string} path
 * @returns {Promise<Film>}
 */
async function fetchFilm(path) {
  const levels = [decode(await (await request(path)).arrayBuffer())];
  for (let last = levels[0]; Math.min(last.width, last.height) > 2 * SMALLEST_SIDE; levels.push(last)) {
    last = halved(last);
  }
  return levels;
}

/**
 * Reads a NumPy file of bytes, (3, height, width): high bytes, low bytes and mask.
 * @param {ArrayBuffer} buffer
 * @returns {Level}
 */
function decode(buffer) {
  const start = 10 + new DataView(buffer).getUint16(8, true);
  const shape = /\(3, (\d+), (\d+)\)/.exec(new TextDecoder().decode(buffer.slice(10, start)));
  if (!shape) throw new Error("The film's file is damaged. Import it again.");
  const [height, width] = [Number(shape[1]), Number(shape[2])];
  const count = width * height;
  const [high, low, mask] = [0, 1, 2].map((plane) => new Uint8Array(buffer, start + plane * count, count));
  const pixels = new Uint16Array(count);
  let masked = 0;
  for (let i = 0; i < count; i++) {
    pixels[i] = (high[i] << 8) | low[i];
    masked |= mask[i];
  }
  return { width, height, pixels, mask: masked ? mask.slice() : null };
}

/**
 * @param {Level} level
 * @returns {Level}
 */
function halved({ width: wide, height: high, pixels: from, mask: covered }) {
  const [width, height] = [wide >> 1, high >> 1];
  const pixels = new Uint16Array(width * height);
  const mask = covered && new Uint8Array(width * height);
  for (let y = 0, i = 0; y < height; y++) {
    for (let a = 2 * y * wide, b = a + wide, end = i + width; i < end; i++, a += 2, b += 2) {
      pixels[i] = (from[a] + from[a + 1] + from[b] + from[b + 1] + 2) >> 2;
      if (mask) mask[i] = Math.max(covered[a], covered[a + 1], covered[b], covered[b + 1]);
    }
  }
  return { width, height, pixels, mask };
}
