/** The mouse as in OHIF, and fingers. A drag is a function that is given each new position, and one for its end. */

import { between, onFilm, panned, reshaped, toFilm, zoomed } from "./geometry.js";
import { dragged } from "./greyscale.js";

/** @import { Pane } from "./pane.js" */

/** @typedef {{move(to: Point): void, end?(): void}} Drag Points are in the pane's pixels. */

const CLICK_PIXELS = 3;
const ZOOM_PER_PIXEL = 0.006;
const ZOOM_PER_WHEEL = 0.0018;
const WHEEL_LINE = 33;

/** @param {Pane} pane */
export function listen(pane) {
  const { element, viewer } = pane;
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  /** @type {{start: Point, begin(): Drag, drag?: Drag} | null} */
  let press = null;

  const at = (/** @type {MouseEvent} */ event) => {
    const { left, top } = element.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };

  element.addEventListener("pointerdown", (event) => {
    if (!pane.film || event.target instanceof HTMLButtonElement) return;
    const start = at(event);
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, start);
    pane.sketch = pane.moving = press = null;
    if (pointers.size > 1) return;
    const target = /** @type {SVGElement} */ (event.target);
    const draws = ["box", "ruler", "ratio", "black-out"].includes(viewer.tool);
    const mark = event.button === 0 && !draws ? markAt(pane, target) : null;
    viewer.touch(pane, event.button === 0 ? mark : viewer.focus.picked);
    const tool = [viewer.tool, "pan", "zoom"][event.button] ?? "pan";
    const begin = () =>
      mark && !mark.locked ? dragBox(pane, mark, target.dataset.handle ?? "", start) : TOOLS[tool](pane, start);
    press = { start, begin };
  });

  element.addEventListener("pointermove", (event) => {
    const [before, point] = [pointers.get(event.pointerId), at(event)];
    if (!before) return viewer.hover(markAt(pane, /** @type {Element} */ (event.target))?.owner ?? null);
    pointers.set(event.pointerId, point);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) pinch(pane, other, before, point);
    else if (press && (press.drag || distance(press.start, point) > CLICK_PIXELS)) {
      press.drag ??= press.begin();
      press.drag.move(point);
    }
    viewer.update();
  });

  for (const type of /** @type {const} */ (["pointerup", "pointercancel"])) {
    element.addEventListener(type, (event) => {
      pointers.delete(event.pointerId);
      if (type === "pointerup") press?.drag?.end?.();
      if (press && !press.drag && !viewer.focus.picked) viewer.touch(pane, markAround(pane, press.start));
      pane.sketch = pane.moving = press = null;
      viewer.update();
    });
  }

  const onWheel = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    const turn = event.deltaY * (event.deltaMode ? WHEEL_LINE : 1);
    pane.view = zoomed(pane.view, Math.exp(-turn * ZOOM_PER_WHEEL), toFilm(pane.placement, at(event)));
    pane.update();
  };
  element.addEventListener("wheel", onWheel, { passive: false });
  element.addEventListener("pointerleave", () => viewer.hover(null));
  element.addEventListener("contextmenu", (event) => event.preventDefault());
  element.addEventListener("dblclick", () => viewer.enlarge(pane));
}

/** @type {Record<string, (pane: Pane, start: Point) => Drag>} */
const TOOLS = {
  window(pane, start) {
    const { window, display, element } = pane;
    return {
      move(to) {
        const drag = { x: (to.x - start.x) / element.clientHeight, y: (to.y - start.y) / element.clientHeight };
        pane.window = dragged(display, window, drag);
      },
    };
  },
  pan(pane, start) {
    const { view } = pane;
    return {
      move(to) {
        pane.view = panned(view, travel(pane, start, to));
      },
    };
  },
  zoom(pane, start) {
    const [view, anchor] = [pane.view, toFilm(pane.placement, start)];
    return {
      move(to) {
        pane.view = zoomed(view, Math.exp((start.y - to.y) * ZOOM_PER_PIXEL), anchor);
      },
    };
  },
  box: (pane, start) =>
    sketch(pane, start, (rect) => pane.viewer.events.drawn?.({ ...rect, label: "", image: pane.index })),
  "black-out": (pane, start) => sketch(pane, start, (rect) => pane.viewer.events.blackOut?.(pane.image, rect)),
  ruler: (pane, start) => measure(pane, start, "length"),
  ratio: (pane, start) => measure(pane, start, "ratio"),
};

/**
 * A length is one line. A ratio is two level ones, which take the place of the image's earlier ratio.
 * @param {Pane} pane
 * @param {Point} start
 * @param {Measurement["kind"]} kind
 * @returns {Drag}
 */
function measure(pane, start, kind) {
  const [{ viewer }, { x, y }] = [pane, onFilm(toFilm(pane.placement, start))];
  const line = { kind, image: pane.index, x1: x, y1: y, x2: x, y2: y };
  pane.drawing = [...pane.drawing.filter((one) => one.kind === "ratio" && kind === "ratio").slice(-1), line];
  return {
    move(to) {
      const end = onFilm(toFilm(pane.placement, to));
      [line.x2, line.y2] = [end.x, kind === "ratio" ? y : end.y];
    },
    end() {
      if (kind === "ratio" && pane.drawing.length < 2) return;
      const kept = viewer.measurements.filter(
        (one) => kind === "length" || one.kind !== kind || one.image !== pane.index,
      );
      const all = [...kept, ...pane.drawing];
      viewer.use("window");
      viewer.measure(all);
    },
  };
}

/**
 * @param {Pane} pane
 * @param {Point} start
 * @param {(rect: Rect) => void} done
 * @returns {Drag}
 */
function sketch(pane, start, done) {
  const corner = toFilm(pane.placement, start);
  return {
    move(to) {
      pane.sketch = between(corner, toFilm(pane.placement, to));
    },
    end() {
      pane.viewer.use("window");
      if (pane.sketch) done(pane.sketch);
    },
  };
}

/**
 * @param {Pane} pane
 * @param {DrawnBox} mark
 * @param {string} handle
 * @param {Point} start
 * @returns {Drag}
 */
function dragBox(pane, mark, handle, start) {
  const grabbed = toFilm(pane.placement, start);
  return {
    move(to) {
      const { x, y } = toFilm(pane.placement, to);
      pane.moving = {
        ...mark,
        box: { ...mark.box, ...reshaped(mark.box, handle, { x: x - grabbed.x, y: y - grabbed.y }) },
      };
    },
    end: () => pane.moving && pane.viewer.events.changed?.(mark, pane.moving.box),
  };
}

/**
 * One finger has moved while the other holds its place on the film.
 * @param {Pane} pane
 * @param {Point} held
 * @param {Point} before
 * @param {Point} after
 */
function pinch(pane, held, before, after) {
  const middle = (/** @type {Point} */ point) => ({ x: (held.x + point.x) / 2, y: (held.y + point.y) / 2 });
  const factor = distance(held, after) / Math.max(distance(held, before), 1);
  pane.view = zoomed(pane.view, factor, toFilm(pane.placement, middle(before)));
  pane.view = panned(pane.view, travel(pane, middle(before), middle(after)));
}

/**
 * @param {Pane} pane
 * @param {Element} target
 */
function markAt(pane, target) {
  const { owner, index } = /** @type {SVGElement | null} */ (target.closest(".mark"))?.dataset ?? {};
  return pane.viewer.marks.find((mark) => mark.owner === owner && mark.index === Number(index)) ?? null;
}

/**
 * The smallest box that holds a point.
 * @param {Pane} pane
 * @param {Point} point
 */
function markAround({ viewer, placement, index }, point) {
  const { x, y } = toFilm(placement, point);
  const area = (/** @type {DrawnBox} */ { box }) => (box.x2 - box.x1) * (box.y2 - box.y1);
  const around = viewer.marks.filter(
    ({ box }) => box.image === index && box.x1 < x && x < box.x2 && box.y1 < y && y < box.y2,
  );
  return (viewer.overlays && around.sort((a, b) => area(a) - area(b))[0]) || null;
}

/**
 * @param {Pane} pane
 * @param {Point} from
 * @param {Point} to
 */
function travel({ placement }, from, to) {
  return { x: (to.x - from.x) / placement.width, y: (to.y - from.y) / placement.height };
}

/**
 * @param {Point} a
 * @param {Point} b
 */
function distance(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}
