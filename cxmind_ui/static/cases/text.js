/** The text that is burned into a case's films: where it is, and what becomes of it. */

import { get, post } from "../api.js";
import { field, h, select } from "../dom.js";
import { confirmed, dialog, toast } from "../popups.js";
import { Viewer } from "../viewer/viewer.js";

/** @import { Desk } from "../desk.js" */

/** @type {[string, string][]} */
const TREATMENTS = [
  ["cover", "Cover it in copies that leave"],
  ["clear", "It names nobody: let it leave"],
  ["black out", "Black it out for good"],
];

/**
 * @param {Desk} desk
 * @param {CaseView} open
 */
export async function reviewText(desk, open) {
  const found = await get(`cases/${open.id}/text`);
  if (!found.length) return toast(`No text was found in case ${open.number}, beyond side markers and view labels.`);
  const images = open.images.filter(({ id }) => found.some(({ image_id }) => image_id === id));
  const viewer = new Viewer({ chosen: () => {}, hovered: () => {} });
  viewer.hang(images);
  const marks = found.map(({ id, image_id, text }, index) => ({
    owner: String(id),
    index: 0,
    box: { ...text.region, image: images.findIndex((image) => image.id === image_id) },
    number: index + 1,
    name: text.in_overlay ? "Overlay" : "Text",
    dashed: false,
    locked: true,
  }));
  viewer.mark(marks, null, null);
  const choices = found.map(({ is_cleared }) => {
    const mayClear = is_cleared || desk.session.user.role !== "reader";
    return select(
      TREATMENTS.filter(([value]) => mayClear || value !== "clear"),
      is_cleared ? "clear" : "cover",
    );
  });
  const treatments = () =>
    Object.fromEntries(found.map(({ id }, index) => [id, /** @type {Treatment} */ (choices[index].value)]));
  const submit = () => confirmed((isSure) => post(`cases/${open.id}/text?confirmed=${isSure}`, treatments()));
  const note = "The search can miss faint, slanted or handwritten text. Black out removes any other region.";
  const side = h(
    "div",
    { class: "stack" },
    choices.map((choice, index) => field(`Region ${index + 1}`, choice)),
    h("p", { class: "dim" }, note),
  );
  const body = [h("div", { class: "found-text" }, viewer.element, side)];
  return dialog(`Text in case ${open.number}`, body, { label: "Apply", submit, wide: true });
}
