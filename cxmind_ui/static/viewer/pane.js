/** One image on screen, with its own window, zoom and measurements. */

import { button, fill, h, redraw, svg } from "../dom.js";
import { messageOf } from "../popups.js";
import { drawHeat, drawLine, drawMarks, drawSketch } from "./drawing.js";
import { loadFilm } from "./film.js";
import { FITTED, place } from "./geometry.js";
import { greyLevels, WHITE } from "./greyscale.js";
import { isLower, lengthLabel, ratioLabel } from "./measuring.js";
import { paint } from "./painting.js";

/** @import { Film } from "./film.js" */
/** @import { Viewer } from "./viewer.js" */

/** @type {Display} CLAHE's pixels are already grey levels. */
const EQUALISED = {
  windows: [{ name: "CLAHE", center: WHITE / 2, width: WHITE, curve: "linear", table: [] }],
  slope: 1,
  intercept: 0,
  inverted: false,
};

export class Pane {
  /** @type {Film | null} */
  film = null;
  view = FITTED;
  invert = false;
  clahe = false;
  /** @type {Measurement[]} A ruler that is being drawn, or the widths of a ratio that is not yet whole. */
  drawing = [];
  /** @type {Rect | null} A rectangle that is being drawn. */
  sketch = null;
  /** @type {DrawnBox | null} A box that is being dragged, where it now is. */
  moving = null;

  #canvas = h("canvas", { role: "img" });
  #shapes = svg("svg");
  #captions = h("div", { class: "captions" });
  #message = h("div", { class: "placeholder" }, "Loading the film…");
  /** @type {unknown[]} What the canvas was last painted from. */
  #painted = [];
  #frame = 0;

  /**
   * @param {Viewer} viewer
   * @param {ImageView} image
   * @param {number} index
   */
  constructor(viewer, image, index) {
    this.viewer = viewer;
    this.image = image;
    this.index = index;
    this.window = image.display.windows[0];
    this.#canvas.ariaLabel = `Radiograph: ${image.caption}`;
    this.element = h("div", { class: "pane" }, this.#canvas, this.#shapes, this.#captions, this.#message);
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  get display() {
    return this.clahe ? EQUALISED : this.image.display;
  }

  get placement() {
    const { clientWidth: width, clientHeight: height } = this.element;
    return place(this.film?.[0] ?? { width, height }, { width, height }, this.view);
  }

  /** @param {boolean} clahe */
  async load(clahe) {
    try {
      this.film = await loadFilm(this.image, clahe);
      this.clahe = clahe;
      this.window = this.display.windows[0];
      this.#message.hidden = true;
    } catch (error) {
      fill(
        this.#message,
        h("p", {}, messageOf(error)),
        button("Try again", () => this.load(clahe)),
      ).hidden = false;
    }
    this.#draw();
    this.viewer.update();
  }

  reset() {
    [this.view, this.invert] = [FITTED, false];
    this.window = this.display.windows[0];
    if (this.clahe) this.load(false);
  }

  /** Draws at the next frame, however often it is asked before then. */
  update() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  #draw() {
    const { film, viewer, placement } = this;
    if (!film || !this.element.clientWidth || !this.element.clientHeight) return;
    this.#paint(film);
    const { moving, sketch, drawing } = this;
    const isReplaced = (/** @type {Measurement} */ { kind }) => kind === "ratio" && drawing[0]?.kind === "ratio";
    const lines = [...viewer.measurements.filter((line) => line.image === this.index && !isReplaced(line)), ...drawing];
    const ratio = lines.filter(({ kind }) => kind === "ratio");
    const marks = viewer.marks
      .filter((mark) => mark.box.image === this.index)
      .map((mark) => (moving?.owner === mark.owner && moving.index === mark.index ? moving : mark));
    const { facts } = this.image;
    const heat = viewer.overlays && this.index === 0 && viewer.heat;
    redraw(this.#shapes, [marks, placement, viewer.focus, viewer.overlays, sketch, lines, heat], () => [
      heat && drawHeat(heat, placement),
      viewer.overlays && drawMarks(marks, placement, viewer.focus),
      viewer.overlays &&
        lines.map((line) => drawLine(line, lengthLabel(line, film[0], facts.spacing), placement, isLower(line, ratio))),
      sketch && drawSketch(sketch, viewer.tool, placement),
    ]);
    const readout = this.#readout(film);
    const hint = (ratio.length > 0 || viewer.tool === "ratio") && ratioLabel(ratio, facts.view);
    redraw(this.#captions, [readout, hint], () => [
      facts.left_edge && h("b", { class: "side left" }, facts.left_edge),
      facts.left_edge && h("b", { class: "side right" }, facts.left_edge === "R" ? "L" : "R"),
      h("span", { class: "readout" }, this.image.prior && h("b", {}, "PRIOR "), readout),
      hint && h("span", { class: "ratio" }, hint),
    ]);
  }

  /** @param {Film} film */
  #paint(film) {
    const [canvas, dots] = [this.#canvas, devicePixelRatio];
    const [width, height] = [this.element.clientWidth, this.element.clientHeight].map((n) => Math.round(n * dots));
    const inputs = [film, width, height, this.view, this.window, this.invert, this.viewer.overlays];
    if (inputs.every((input, index) => input === this.#painted[index])) return;
    this.#painted = inputs;
    if (canvas.width !== width || canvas.height !== height) [canvas.width, canvas.height] = [width, height];
    const greys = greyLevels(this.display, this.window, this.invert);
    paint(canvas, film, place(film[0], canvas, this.view), greys, this.viewer.overlays);
  }

  /** @param {Film} film */
  #readout(film) {
    const { window } = this;
    const figure = (/** @type {number} */ value) => (window.width < 20 ? value.toPrecision(3) : Math.round(value));
    const levels = this.clahe ? "CLAHE" : `W ${figure(window.width)} L ${figure(window.center)}`;
    const zoom = `${Math.round((100 * this.placement.width * devicePixelRatio) / film[0].width)}%`;
    const caption = this.image.caption.replace(/^(prior )?(film(, )?)?/, "");
    return [caption, window.curve === "table" && "LUT", levels, zoom, this.invert && "inverted"]
      .filter(Boolean)
      .join(" · ");
  }
}
