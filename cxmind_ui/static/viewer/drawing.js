/** Boxes and measurements as shapes over the film. They are placed in screen pixels, so lines stay thin at any zoom. */

import { svg } from "../dom.js";
import { toScreen } from "./geometry.js";

/** @import { Placement } from "./geometry.js" */

// Okabe and Ito's colour-blind-safe set, lightened where black would swallow it.
const COLOURS = ["#c9d3de", "#56b4e9", "#e69f00", "#2fd3a0", "#f0e442", "#e493c0", "#ff7f3f", "#9db2ff"];
const HANDLES = ["nw", "n", "ne", "e", "se", "s", "sw", "w"];
const TAG_HEIGHT = 18;
const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
ruler.font = "600 12px system-ui, sans-serif";

/** @param {number} number A checkpoint's, from 1. */
export function colourOf(number) {
  return COLOURS[(number - 1) % COLOURS.length];
}

/**
 * @param {DrawnBox[]} marks
 * @param {Placement} placement
 * @param {{owner: string | null, lit: string | null, picked: DrawnBox | null}} focus
 */
export function drawMarks(marks, placement, { owner, lit, picked }) {
  /** @type {Rect[]} */
  const tags = [];
  const shown = marks.filter(({ isHidden }) => !isHidden);
  // The selected step's labels get the first choice of places, and its boxes are drawn last, on top.
  const groups = shown
    .sort((a, b) => Number(b.owner === owner) - Number(a.owner === owner))
    .map((mark) => {
      const { x, y } = toScreen(placement, { x: mark.box.x1, y: mark.box.y1 });
      const [width, height] = [
        (mark.box.x2 - mark.box.x1) * placement.width,
        (mark.box.y2 - mark.box.y1) * placement.height,
      ];
      const isOwn = mark.owner === owner;
      const isPicked = picked?.owner === mark.owner && picked.index === mark.index;
      const flags = {
        own: isOwn,
        lit: mark.owner === lit,
        picked: isPicked,
        dashed: mark.dashed,
        locked: mark.locked,
        quiet: mark.isQuiet,
      };
      const classes = Object.entries(flags).flatMap(([name, isSet]) => (isSet ? [name] : []));
      const names = [mark, ...(mark.sharedWith ?? [])].map(({ number, name }, index) =>
        mark.isQuiet || (index && isOwn) ? number : `${number} ${name}`,
      );
      const text = [...new Set(names)].join(" + ") + (isPicked ? ` · ${mark.box.label}` : "");
      const group = svg(
        "g",
        {
          class: `mark ${classes.join(" ")}`,
          color: colourOf(mark.number),
          "data-owner": mark.owner,
          "data-index": mark.index,
        },
        svg("rect", { class: "grip", x, y, width, height }),
        svg("rect", { class: "outline", x, y, width, height }),
        drawTag(
          text,
          freeSpot(
            tags,
            x,
            y - TAG_HEIGHT > placement.top ? y - TAG_HEIGHT - 1 : y + Math.min(height + 3, 40),
            ruler.measureText(text).width + 10,
            placement,
          ),
        ),
        isOwn && !mark.locked && HANDLES.map((handle) => drawHandle(handle, x, y, width, height)),
      );
      return { group, isOwn };
    });
  return groups.sort((a, b) => Number(a.isOwn) - Number(b.isOwn)).map(({ group }) => group);
}

/**
 * A detector's evidence, as a warm glow whose strength is the picture's brightness.
 * @param {string} png In Base64.
 * @param {Placement} placement
 */
export function drawHeat(png, placement) {
  const { x, y } = toScreen(placement, { x: 0, y: 0 });
  const area = { x, y, width: placement.width, height: placement.height };
  const glow = svg("feColorMatrix", { values: "0 0 0 0 1  0.75 0 0 0 0.15  0 0 0 0 0  0.75 0 0 0 0" });
  return svg(
    "g",
    { class: "heat" },
    svg("filter", { id: "glow", "color-interpolation-filters": "sRGB" }, glow),
    svg("image", { ...area, href: `data:image/png;base64,${png}`, preserveAspectRatio: "none", filter: "url(#glow)" }),
  );
}

/**
 * @param {Measurement} line
 * @param {string} label
 * @param {Placement} placement
 * @param {boolean} isLabelBelow
 */
export function drawLine({ x1, y1, x2, y2 }, label, placement, isLabelBelow) {
  const [a, b] = [toScreen(placement, { x: x1, y: y1 }), toScreen(placement, { x: x2, y: y2 })];
  return svg(
    "g",
    { class: "measurement" },
    svg("line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y }),
    [a, b].map(({ x, y }) => svg("circle", { cx: x, cy: y, r: 2.5 })),
    svg("text", { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 + (isLabelBelow ? 17 : -8) }, label),
  );
}

/**
 * @param {Rect} rect
 * @param {string} kind
 * @param {Placement} placement
 */
export function drawSketch(rect, kind, placement) {
  const [a, b] = [toScreen(placement, { x: rect.x1, y: rect.y1 }), toScreen(placement, { x: rect.x2, y: rect.y2 })];
  return svg("rect", { class: `sketch ${kind}`, x: a.x, y: a.y, width: b.x - a.x, height: b.y - a.y });
}

/**
 * The place that is asked for, or else below the tags that are already there.
 * @param {Rect[]} taken
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {Placement} placement
 */
function freeSpot(taken, x, y, width, placement) {
  const x1 = Math.min(x, placement.left + placement.width - width);
  const spot = { x1, y1: y, x2: x1 + width, y2: y + TAG_HEIGHT };
  while (taken.some((tag) => spot.x1 < tag.x2 && tag.x1 < spot.x2 && spot.y1 < tag.y2 && tag.y1 < spot.y2)) {
    spot.y1 += TAG_HEIGHT + 1;
    spot.y2 += TAG_HEIGHT + 1;
  }
  taken.push(spot);
  return spot;
}

/**
 * @param {string} text
 * @param {Rect} spot
 */
function drawTag(text, spot) {
  return svg(
    "g",
    { class: "name" },
    svg("rect", { x: spot.x1, y: spot.y1, width: spot.x2 - spot.x1, height: TAG_HEIGHT, rx: 3 }),
    svg("text", { x: spot.x1 + 5, y: spot.y1 + 13 }, text),
  );
}

/**
 * @param {string} handle
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {number} height
 */
function drawHandle(handle, x, y, width, height) {
  const along = (/** @type {string} */ start, /** @type {string} */ end) =>
    handle.includes(start) ? 0 : handle.includes(end) ? 1 : 0.5;
  // On a small box the handles would hide the finding, and leave nothing to move it by.
  if (handle !== "se" && Math.min(width, height) < (handle.length === 1 ? 56 : 24)) return null;
  const [cx, cy] = [x + width * along("w", "e"), y + height * along("n", "s")];
  return svg("circle", { class: "handle", cx, cy, r: 3.5, "data-handle": handle, cursor: `${handle}-resize` });
}
