/** The worklist, and under it what is known of the open case. */

import { chooseFiles } from "../cases/picking.js";
import { button, h, redraw } from "../dom.js";
import { flagUrgent } from "../people/choosing.js";
import { editNotes, NOTES } from "./dialogs.js";

/** @import { Room } from "./room.js" */

/** @type {Record<string, string>} */
const SIGNS = { unread: "", "in progress": "◐", signed: "✓", skipped: "⊘" };

export class WorklistPanel {
  #room;
  #progress = h("header");
  #list = h("ol");
  #facts = h("div", { class: "facts" });
  /** @type {number | undefined} */
  #scrolledTo;

  /** @param {Room} room */
  constructor(room) {
    this.#room = room;
    const add = h(
      "footer",
      {},
      button("+ Add images", () => chooseFiles(room.desk, false)),
      button("Folder", () => chooseFiles(room.desk, true), { title: "Add a folder or a CD" }),
    );
    this.element = h(
      "aside",
      { class: "worklist", "aria-label": "Worklist" },
      this.#progress,
      this.#list,
      this.#facts,
      add,
    );
  }

  draw() {
    const { desk } = this.#room;
    const { worklist, case: open } = desk;
    if (!worklist) return;
    redraw(this.#progress, [worklist.finished, worklist.total], () => [
      h("h2", {}, "Worklist"),
      h("span", {}, `${worklist.finished}/${worklist.total}`),
      h("progress", { value: worklist.finished, max: worklist.total || 1, "aria-label": "Cases finished" }),
    ]);
    redraw(this.#list, [worklist.items, open?.id], () =>
      worklist.items.map(({ case_id, number, views, label, status }) => {
        const item = button("", () => this.#room.open(case_id), {
          "aria-current": case_id === open?.id && "true",
          title: `${label} ${status}`.trim(),
        });
        item.append(
          h("i", { class: status, "aria-label": status }, SIGNS[status]),
          h("b", {}, number),
          h("span", {}, `${views} ${label}`),
        );
        return h("li", {}, item);
      }),
    );
    if (this.#scrolledTo !== open?.id) this.#list.querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
    this.#scrolledTo = open?.id;
    redraw(this.#facts, open && [open.id, open.notes, open.images.length], () => open && this.#describe(open));
  }

  /** @param {CaseView} open */
  #describe(open) {
    const patient = [open.age !== null && `${open.age} y`, open.sex].filter(Boolean).join(" ");
    const notes = NOTES.filter(([name]) => open.notes[name]);
    const warnings = new Set(open.images.flatMap((image) => image.facts.warnings));
    return [
      h("h2", {}, `Case ${open.number}`, h("span", {}, patient)),
      [...warnings].map((warning) => h("p", { class: "caution" }, warning)),
      notes.map(([name, label]) => h("p", {}, h("b", {}, `${label} `), open.notes[name])),
      button(notes.length ? "Edit clinical notes" : "+ Clinical notes", () => editNotes(this.#room.desk, open), {
        class: "quiet",
      }),
      this.#room.desk.session.auth_mode === "accounts" &&
        button("Flag as urgent", () => flagUrgent(`cases/${open.id}/flag`), { class: "quiet" }),
    ];
  }
}
