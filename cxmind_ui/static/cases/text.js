/** Deciding on text that an import has found in a case's pixels. */

import { post } from "../api.js";
import { h, select } from "../dom.js";
import { dialog } from "../popups.js";
import { forgetFilms, loadFilm } from "../viewer/film.js";

/** @import { Desk } from "../desk.js" */

/**
 * @param {Desk} desk
 * @param {CaseView} open
 */
export async function decideOnText(desk, open) {
  const rows = await Promise.all(
    open.text.map(async ({ id, image_id, region }) => {
      const image = /** @type {ImageView} */ (open.images.find((one) => one.id === image_id));
      const choice = select(["Black out", "Keep"], "Black out", { "aria-label": "This text" });
      return { id, choice, element: h("div", { class: "found-text" }, await cutOut(image, region), choice) };
    }),
  );
  const chosen = (/** @type {string} */ value) =>
    rows.filter(({ choice }) => choice.value === value).map(({ id }) => id);
  const submit = async () => {
    await post(`cases/${open.id}/text`, { black_out: chosen("Black out"), keep: chosen("Keep") });
    forgetFilms();
    await desk.reload();
  };
  const note = "Blacking out cannot be undone. Look over the whole film too, since some text may have been missed.";
  dialog(`Text in case ${open.number}`, [rows.map(({ element }) => element), h("p", { class: "dim" }, note)], {
    label: "Apply",
    submit,
    danger: true,
  });
}

/**
 * The region, stretched over its own range of values so that the words can be read.
 * @param {ImageView} image
 * @param {Box} region
 */
async function cutOut(image, { x1, y1, x2, y2 }) {
  const [film] = await loadFilm(image);
  const [left, top] = [Math.floor(x1 * film.width), Math.floor(y1 * film.height)];
  const [width, height] = [Math.ceil((x2 - x1) * film.width), Math.ceil((y2 - y1) * film.height)];
  const values = Uint16Array.from(
    { length: width * height },
    (_, at) => film.pixels[(top + Math.floor(at / width)) * film.width + left + (at % width)],
  );
  const [low, high] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const [canvas, data] = [h("canvas", { width, height }), new ImageData(width, height)];
  for (const [at, value] of values.entries()) {
    const grey = (255 * (image.display.inverted ? high - value : value - low)) / (high - low || 1);
    data.data.set([grey, grey, grey, 255], 4 * at);
  }
  canvas.getContext("2d")?.putImageData(data, 0, 0);
  return canvas;
}
