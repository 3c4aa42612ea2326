/** The boxes of the cards, the editor and the first read, as the viewer draws them. */

import { NEW } from "./editor.js";

/** @import { Room } from "./room.js" */

/** Before a card's key, it owns the model's boxes that the reader's have replaced. */
export const MODELS = "model's ";
const SAME_PLACE = 0.4; // the overlap from which two steps' boxes are drawn as one

/**
 * @param {Room} room
 * @param {ReviewView | null} review
 * @returns {DrawnBox[]}
 */
export function marksOf({ editor, firstRead }, review) {
  const cards = review?.cards ?? [];
  const isClosed = review?.asked.status !== "open";
  const owners = [
    ...cards.map((card) => {
      const isEdited = card.key === editor?.owner;
      const isOffered = !isEdited && card.offer?.is_another_lesion === false; // dragging such a box makes it the reader's
      const isDenied = card.kind === "finding" && card.verdict === "absent";
      const title =
        card.kind === "yes_no" ? "Evidence" : `${isDenied ? "No " : isOffered ? "Model's " : ""}${card.title}`;
      const name = card.kind === "findings" ? "" : title; // a report's boxes are of several things, so each keeps its label
      const locked = isClosed || card.id === null || (editor !== null && !isEdited);
      return {
        owner: card.key,
        name,
        boxes: isEdited ? editor.boxes : isOffered ? (card.offer?.boxes ?? []) : card.boxes,
        dashed: card.verdict === "absent" || isOffered,
        isDenied: isDenied && !isEdited,
        locked,
      };
    }),
    ...[...(firstRead?.findings ?? [])].map(([name, boxes]) => ({
      owner: name,
      name,
      boxes,
      dashed: false,
      locked: false,
    })),
    ...(editor?.owner === NEW ? [{ owner: NEW, name: "New", boxes: editor.boxes, dashed: false, locked: false }] : []),
  ];
  const replaced = cards.flatMap(({ key, finding, title, models_boxes, offer }, position) => {
    const look = {
      name: shortened(`Model's ${finding?.name ?? title}`),
      number: position + 1,
      dashed: true,
      locked: true,
    };
    const others = [...models_boxes, ...(offer?.is_another_lesion ? offer.boxes : [])];
    return others.map((box, index) => ({ ...look, owner: MODELS + key, index, box }));
  });
  const own = owners.flatMap(({ boxes, name, ...rest }, position) =>
    boxes.map((box, index) => ({
      ...rest,
      name: shortened(name || box.label),
      box,
      index,
      number: position + 1,
    })),
  );
  const waiting = (review?.waiting_boxes ?? []).map((box, index) => ({
    owner: "first read",
    name: shortened(`Your ${box.label}`),
    number: 1,
    dashed: false,
    locked: true,
    index,
    box,
  }));
  return [...replaced, ...own, ...waiting];
}

/**
 * The boxes of the selected step, and of the step under the mouse, are drawn in full, and the others quietly. Where an
 * absent finding was looked for shows only with its step. Boxes of several steps in one place are drawn as one.
 * @param {DrawnBox[]} marks
 * @param {string | null} selected
 * @param {string | null} lit
 * @returns {DrawnBox[]}
 */
export function quietened(marks, selected, lit) {
  const rank = (/** @type {DrawnBox} */ { owner }) => [lit, selected].lastIndexOf(owner.replace(MODELS, ""));
  const hasFocus = marks.some((mark) => mark.owner === selected && !mark.isDenied);
  const all = marks.map((mark) => ({
    ...mark,
    isQuiet: hasFocus && rank(mark) < 0,
    isHidden: Boolean(mark.isDenied) && rank(mark) < 0,
    sharedWith: /** @type {DrawnBox[]} */ ([]),
  }));
  /** @type {typeof all} */
  const drawn = [];
  for (const mark of all.filter(({ dashed }) => !dashed).sort((a, b) => rank(b) - rank(a))) {
    const first = drawn.find(({ owner, box }) => owner !== mark.owner && overlap(box, mark.box) >= SAME_PLACE);
    if (first && mark.owner !== lit) {
      first.sharedWith.push(mark);
      mark.isHidden = true;
    } else drawn.push(mark);
  }
  return all;
}

/**
 * The intersection over the union.
 * @param {Box} a
 * @param {Box} b
 */
function overlap(a, b) {
  const area = (/** @type {Rect} */ { x1, y1, x2, y2 }) => Math.max(x2 - x1, 0) * Math.max(y2 - y1, 0);
  const [x1, y1, x2, y2] = [Math.max(a.x1, b.x1), Math.max(a.y1, b.y1), Math.min(a.x2, b.x2), Math.min(a.y2, b.y2)];
  const shared = a.image === b.image ? area({ x1, y1, x2, y2 }) : 0;
  return shared / (area(a) + area(b) - shared);
}

/** @param {string} name */
function shortened(name) {
  return name.length > 30 ? `${name.slice(0, 29)}…` : name;
}

/**
 * A box that is dragged off its place no longer lies in the region that named it, unless the name was right and the
 * box was not. It takes the finding's name, as a new box does.
 * @param {Box} before
 * @param {Box} after
 * @param {Card | undefined} card
 * @param {string[]} regions
 * @returns {Box}
 */
export function afterMove(before, after, card, regions) {
  const [x, y] = [(after.x1 + after.x2) / 2, (after.y1 + after.y2) / 2];
  const hasLeft = x < before.x1 || x > before.x2 || y < before.y1 || y > before.y2;
  const isStale = hasLeft && regions.includes(after.label) && !card?.wrong_side;
  return isStale && card?.finding ? { ...after, label: card.finding.name.toLowerCase() } : after;
}
