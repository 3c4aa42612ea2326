/** Choosing among the readers, and telling the coordinators of an urgent case. */

import { get, post } from "../api.js";
import { check, field, h } from "../dom.js";
import { dialog, toast } from "../popups.js";

/** @returns {Promise<Person[]>} */
export async function activeReaders() {
  const { people } = await get("people");
  return people.filter(isUsable);
}

/** @param {Person} person */
export function isUsable(person) {
  return person.is_active;
}

/**
 * A box for each reader, by centre.
 * @param {Person[]} readers
 * @param {number[]} ticked
 */
export function readerList(readers, ticked) {
  const boxes = readers.map(({ id }) => h("input", { value: id, checked: ticked.includes(id) }));
  const named = (/** @type {Person} */ one) =>
    one.is_active && one.role === "reader" ? one.name : `${one.name} (${one.is_active ? one.role : "deactivated"})`;
  const rows = [...Map.groupBy(readers.keys(), (index) => readers[index].centre)].map(([centre, indices]) => [
    h("span", { class: "dim" }, centre || "No centre"),
    h(
      "div",
      { class: "chips" },
      indices.map((index) => check(named(readers[index]), boxes[index])),
    ),
  ]);
  const none = h("p", { class: "dim" }, "There are no readers yet. Invite some on the People page.");
  return {
    element: readers.length ? h("div", { class: "reader-list" }, ...rows) : none,
    chosen: () => boxes.filter((box) => box.checked).map((box) => Number(box.value)),
  };
}

/** @param {`cases/${number}/flag` | `rating/${number}/items/${number}/flag`} path */
export function flagUrgent(path) {
  const note = h("input", { required: true, maxlength: 4000, autofocus: true });
  const submit = async () => {
    await post(path, { note: note.value });
    toast("Flagged. The coordinators see it on their Team page.");
  };
  const caution = "This tells the coordinators, in this app only. For a patient's care, use your hospital's own route.";
  dialog("Flag as urgent", [field("What is urgent?", note), h("p", { class: "dim" }, caution)], {
    label: "Flag",
    submit,
  });
}
