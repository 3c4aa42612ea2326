/** The reader's own findings, stored before anything of the model's is revealed. */

import { button, field, fill, h } from "../dom.js";

/** @import { Room } from "./room.js" */

export class FirstRead {
  /** @type {Map<string, Box[]>} The findings that the reader has called present. */
  findings = new Map();
  #room;
  #chips = h("div", { class: "chips" });
  #note = h("textarea", { rows: 2, maxlength: 4000 });

  /** @param {Room} room */
  constructor(room) {
    this.#room = room;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter") return;
      if (this.other.value.trim()) this.#toggle(this.other.value.trim());
      else this.commit();
      this.other.value = "";
    };
    this.other = h("input", {
      list: "findings",
      maxlength: 80,
      placeholder: "Type it, then Enter",
      autocomplete: "off",
      onkeydown,
    });
    this.element = h(
      "div",
      { class: "editor first-read" },
      h("h3", {}, "Your read first"),
      h(
        "p",
        { class: "dim" },
        "The model's reading stays hidden until you commit yours. A box that you draw goes to the finding chosen last.",
      ),
      this.#chips,
      field("Another finding", this.other),
      field("Comment", this.#note),
    );
    this.#drawChips();
  }

  /** Whether leaving would lose something. */
  get isChanged() {
    return this.findings.size > 0 || Boolean(this.#note.value.trim() || this.other.value.trim());
  }

  get last() {
    return [...this.findings.keys()].at(-1) ?? null;
  }

  /** With no finding and no comment, the reader is saying that there is no finding. */
  commit() {
    if (this.other.value.trim()) this.findings.set(this.other.value.trim(), []);
    /** @type {NewEdit[]} */
    const findings = [...this.findings].map(([name, boxes]) => ({
      finding: { name, side: null, severity: null },
      verdict: "present",
      boxes,
    }));
    const note = this.#note.value.trim();
    this.other.blur();
    this.#room.desk.act({ action: "first_read", findings, note, nothing_else: !findings.length && !note });
  }

  /** @param {string} name */
  #toggle(name) {
    if (!this.findings.delete(name)) this.findings.set(name, []);
    this.#drawChips();
    this.#room.select(this.last);
  }

  #drawChips() {
    const names = new Set([...Object.keys(this.#room.desk.session.vocabulary.findings), ...this.findings.keys()]);
    fill(
      this.#chips,
      [...names].map((name) =>
        button(name, () => this.#toggle(name), { "aria-pressed": String(this.findings.has(name)) }),
      ),
    );
  }
}
