/** The boxes of the cards, the editor and the first read, as the viewer draws them. */

import { NEW } from "./editor.js";

/** @import { Room } from "./room.js" */

/**
 * @param {Room} room
 * @param {ReviewView | null} review
 * @returns {Mark[]}
 */
export function marksOf({ editor, firstRead }, review) {
  const cards = review?.cards ?? [];
  const isClosed = review?.asked.status !== "open";
  const owners = [
    ...cards.map((card) => {
      const isEdited = card.key === editor?.owner;
      const isDenied = card.kind === "finding" && card.verdict === "absent";
      const name = card.kind === "yes_no" ? "Evidence" : `${isDenied ? "No " : ""}${card.title}`;
      const locked = isClosed || card.id === null || (editor !== null && !isEdited);
      return {
        owner: card.key,
        name,
        boxes: isEdited ? editor.boxes : card.boxes,
        dashed: card.verdict === "absent",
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
  return owners.flatMap(({ boxes, name, ...rest }, position) =>
    boxes.map((box, index) => ({
      ...rest,
      name: name.length > 30 ? `${name.slice(0, 29)}…` : name,
      box,
      index,
      number: position + 1,
    })),
  );
}
