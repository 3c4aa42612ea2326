/** The reader's own findings, stored before anything of the model's is revealed. */

import { button, field, h, redraw } from "../dom.js";
import { dialog, toast } from "../popups.js";

/** @import { Room } from "./room.js" */

export class FirstRead {
  /** @type {Map<string, Box[]>} The findings that the reader has called present. */
  findings = new Map();
  #room;
  #chips = h("div", { class: "chips", onkeydown: moveAmongChips });
  #note = h("textarea", { rows: 2, maxlength: 4000 });

  /** @param {Room} room */
  constructor(room) {
    this.#room = room;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter") return;
      if (this.other.value.trim()) this.#enter(this.other.value);
      else if (this.findings.size || event.shiftKey) this.commit();
      else toast("Name a finding, or press Shift+Enter to say that there is none.");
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
        "The model's reading stays hidden until you commit yours. A box goes to the finding chosen last, and a finding that you do not choose is recorded as absent.",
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

  /** With no finding, the reader is saying that there is none. A comment may say otherwise, so then they are asked. */
  commit() {
    if (this.other.value.trim()) this.#enter(this.other.value);
    /** @type {NewEdit[]} */
    const findings = [...this.findings].map(([name, boxes]) => ({
      finding: { name, side: null, severity: null, change: null },
      verdict: "present",
      boxes,
    }));
    const note = this.#note.value.trim();
    const submit = () => {
      const { desk } = this.#room;
      const isAside = desk.review?.asked.question.kind !== "diagnosis";
      desk.act({ action: "first_read", findings, note, nothing_else: true });
      if (isAside) toast("Your first read is stored with this case's diagnosis.");
    };
    this.other.blur();
    if (findings.length || !note) return submit();
    const text = "You have written a comment, but chosen no finding. A comment is not read as a finding.";
    dialog("Commit “no finding”?", [h("p", {}, text)], { label: "Commit", submit, danger: true });
  }

  /**
   * Adds a typed finding, or selects it for another box if it is there already.
   * @param {string} typed
   */
  #enter(typed) {
    const isTyped = (/** @type {string} */ word) => word.toLowerCase() === typed.trim().toLowerCase();
    const listed = Object.entries(this.#room.desk.session.vocabulary.findings);
    const name =
      listed.find(([name, { synonyms }]) => [name, ...synonyms].some(isTyped))?.[0] ??
      [...this.findings.keys()].find(isTyped) ??
      typed.trim();
    const boxes = this.findings.get(name) ?? [];
    this.findings.delete(name);
    this.findings.set(name, boxes);
    this.#drawChips();
    this.#room.select(name);
  }

  /** @param {string} name */
  #toggle(name) {
    if (!this.findings.delete(name)) this.findings.set(name, []);
    this.#drawChips();
    this.#room.select(this.last);
  }

  #drawChips() {
    const names = new Set([...Object.keys(this.#room.desk.session.vocabulary.findings), ...this.findings.keys()]);
    redraw(this.#chips, [...this.findings.keys()], () =>
      [...names].map((name) =>
        button(name, () => this.#toggle(name), { "aria-pressed": String(this.findings.has(name)) }),
      ),
    );
  }
}

/** @param {KeyboardEvent} event */
function moveAmongChips(event) {
  if (!event.key.startsWith("Arrow")) return;
  event.preventDefault();
  const chip = /** @type {HTMLElement} */ (event.target);
  const next = ["ArrowRight", "ArrowDown"].includes(event.key) ? chip.nextElementSibling : chip.previousElementSibling;
  /** @type {HTMLElement | null} */ (next)?.focus();
}
