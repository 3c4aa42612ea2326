/** The viewer: a case's images side by side, under one toolbar. It knows boxes, but nothing of reviews. */

import { button, fill, h, onChoice, redraw, select } from "../dom.js";
import { listen } from "./gestures.js";
import { presets } from "./greyscale.js";
import { Pane } from "./pane.js";

/**
 * @typedef {object} ViewerEvents Without the optional ones, the viewer has no tool that changes anything.
 * @property {(box: Box) => void} [drawn]
 * @property {(mark: DrawnBox, box: Box | null) => void} [changed] A box was moved or resized, or deleted if null.
 * @property {(owner: string) => void} chosen
 * @property {(owner: string | null) => void} hovered
 * @property {() => void} [relabel]
 * @property {(all: Measurement[]) => void} [measured]
 * @property {(image: ImageView, region: Rect) => void} [blackOut]
 */

const HUNG = 3;
const TOOLS = [
  ["window", "W/L", "Window and level (W, or left drag)"],
  ["pan", "Pan", "Pan (P, or middle drag)"],
  ["zoom", "Zoom", "Zoom (Z, the wheel, or right drag)"],
  ["box", "Box", "Draw a box for the selected checkpoint (B)"],
  ["ruler", "Ruler", "Measure a length (M)"],
  ["ratio", "CTR", "Cardiothoracic ratio (T)"],
];

export class Viewer {
  tool = "window";
  overlays = true;
  /** A heat map over the first image, as a PNG in Base64. */
  heat = "";
  /** @type {DrawnBox[]} */
  marks = [];
  /** @type {Measurement[]} */
  measurements = [];
  /** @type {{owner: string | null, lit: string | null, picked: DrawnBox | null}} */
  focus = { owner: null, lit: null, picked: null };
  /** @type {Pane[]} */
  #panes = [];
  /** @type {Pane[]} */
  #hung = [];
  /** @type {Pane | undefined} The one that the toolbar acts on. */
  #active;
  #toolbar = h("div", { class: "toolbar", role: "toolbar", "aria-label": "Viewer" });
  #stage = h("div", { class: "stage" });
  #hanging = h("div", { class: "hanging" });
  #boxBar = h("div", { class: "box-bar" });

  /** @param {ViewerEvents} events */
  constructor(events) {
    this.events = events;
    const floating = h("div", { class: "floating" }, this.#hanging, this.#boxBar);
    this.element = h(
      "section",
      { class: "viewer" },
      this.#toolbar,
      h("div", { class: "light-box" }, this.#stage, floating),
    );
  }

  /** @param {ImageView[]} images */
  hang(images) {
    const key = (/** @type {ImageView[]} */ list) => list.map((image) => `${image.id}:${image.content}`).join();
    if (key(images) === key(this.#panes.map((pane) => pane.image))) return;
    this.#panes = images.map((image, index) => new Pane(this, image, index));
    this.#panes.forEach(listen);
    [this.overlays, this.focus.picked, this.measurements] = [true, null, []];
    this.#show(this.#panes.slice(0, HUNG));
  }

  /**
   * @param {DrawnBox[]} marks
   * @param {string | null} owner The selected card.
   * @param {string | null} lit The card under the mouse.
   */
  mark(marks, owner, lit) {
    const old = this.focus.picked;
    const picked = marks.find((mark) => mark.owner === owner && mark.owner === old?.owner && mark.index === old.index);
    [this.marks, this.focus] = [marks, { owner, lit, picked: picked ?? null }];
    this.update();
  }

  /** The box that Backspace and relabelling act on: the one clicked, or else the selected card's last. */
  get target() {
    const mark = this.focus.picked ?? this.marks.findLast(({ owner }) => owner === this.focus.owner);
    return mark && !mark.locked && this.overlays ? mark : null;
  }

  /**
   * Where the viewer has an owner that stores them, the measurements change only when that owner sets them.
   * @param {Measurement[]} all
   */
  measure(all) {
    if (this.events.measured) this.events.measured(all);
    else this.measurements = all;
    this.update();
  }

  /** @param {string} tool */
  use(tool) {
    for (const pane of this.#panes) if (tool !== "ratio") pane.drawing = []; // half a ratio is given up
    this.tool = tool;
    this.overlays ||= ["box", "ruler", "ratio"].includes(tool);
    this.update();
  }

  /**
   * @param {Pane} pane
   * @param {DrawnBox | null} mark
   */
  touch(pane, mark) {
    this.#active = pane;
    if (mark) this.events.chosen(mark.owner);
    this.focus.picked = mark;
    this.update();
  }

  /** @param {string | null} owner */
  hover(owner) {
    if (owner !== this.focus.lit) this.events.hovered(owner);
  }

  /**
   * Shows one image alone, or all again.
   * @param {Pane} pane
   */
  enlarge(pane) {
    this.#show(this.#hung.length === 1 ? this.#panes.slice(0, HUNG) : [pane]);
  }

  toggleOverlays() {
    this.overlays = !this.overlays;
    this.update();
  }

  invert() {
    if (this.#active) this.#active.invert = !this.#active.invert;
    this.update();
  }

  toggleClahe() {
    this.#active?.load(!this.#active.clahe);
  }

  reset() {
    for (const pane of this.#panes) pane.reset();
    this.use("window");
  }

  /** Unless a box has been picked, the first press only picks one, so that none is deleted unseen. */
  deleteBox() {
    const { target } = this;
    const isPicked = this.focus.picked !== null;
    this.focus.picked = isPicked ? null : target;
    if (target && isPicked) this.events.changed?.(target, null);
    this.update();
  }

  update() {
    const active = this.#active;
    this.#stage.dataset.tool = this.tool;
    for (const pane of this.#hung) {
      pane.element.classList.toggle("active", pane === active && this.#hung.length > 1);
      pane.update();
    }
    const state = [
      this.tool,
      this.overlays,
      active?.image.id,
      active?.invert,
      active?.clahe,
      active?.window.name,
      !active?.film,
    ];
    redraw(this.#toolbar, state, () => this.#tools());
    const canEdit = Boolean(this.focus.picked && this.target);
    const canClear = this.overlays && this.measurements.length > 0;
    redraw(this.#boxBar, [canEdit, canClear], () => [
      canEdit && button("Relabel", () => this.events.relabel?.(), { key: "L" }),
      canEdit && button("Delete box", () => this.deleteBox(), { key: "⌫" }),
      canClear && button("Clear measurements", () => this.measure([])),
    ]);
  }

  /** @param {Pane[]} panes */
  #show(panes) {
    this.#hung = panes;
    if (!this.#active || !panes.includes(this.#active)) this.#active = panes[0];
    for (const pane of panes) if (!pane.film) pane.load(false);
    fill(this.#stage, ...panes.map((pane) => pane.element));
    const choices = this.#panes.map((pane) => {
      const toggled = this.#panes.filter((other) => panes.includes(other) !== (other === pane));
      const pressed = { "aria-pressed": String(panes.includes(pane)) };
      return button(`${pane.index + 1} ${pane.image.caption}`, () => toggled.length && this.#show(toggled), pressed);
    });
    fill(this.#hanging, choices.length > 1 && choices);
    this.update();
  }

  #tools() {
    const pane = this.#active;
    const toggle = (
      /** @type {string} */ label,
      /** @type {string} */ title,
      /** @type {unknown} */ on,
      /** @type {() => void} */ action,
    ) => button(label, action, { title, "aria-pressed": String(Boolean(on)), disabled: !pane });
    return [
      h(
        "div",
        { class: "group" },
        TOOLS.filter(([tool]) => tool !== "box" || this.events.drawn).map(([tool, label, title]) =>
          toggle(label, title, this.tool === tool, () => this.use(tool)),
        ),
      ),
      pane && this.#presets(pane),
      h(
        "div",
        { class: "group" },
        toggle("Invert", "Invert the grey scale (I)", pane?.invert, () => this.invert()),
        toggle("CLAHE", "Local contrast, for display only (E)", pane?.clahe, () => this.toggleClahe()),
        toggle("Hide", "Hide boxes and overlays (H)", !this.overlays, () => this.toggleOverlays()),
        button("Reset", () => this.reset(), { title: "Reset the view (Space)", disabled: !pane }),
      ),
      this.events.blackOut &&
        toggle("Black out", "Destroy burned-in text in every stored copy", this.tool === "black-out", () =>
          this.use("black-out"),
        ),
    ];
  }

  /** @param {Pane} pane */
  #presets(pane) {
    const windows = presets(pane.display, pane.film);
    const current = windows.findIndex(({ name }) => name === pane.window.name);
    /** @type {[string, string][]} */
    const choices = windows.map(({ name }, index) => [String(index), name]);
    const choose = (/** @type {boolean} */ isPassing) => {
      pane.window = windows[Number(list.value)] ?? pane.window;
      if (!isPassing) list.blur();
      this.update();
    };
    const list = select(current < 0 ? [["-1", "Custom"], ...choices] : choices, String(current), {
      "aria-label": "Window preset",
    });
    onChoice(list, choose);
    return list;
  }
}
