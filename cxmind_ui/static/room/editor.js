/** The form for correcting a checkpoint or adding a finding. It sits among the cards, so the film stays in use. */

import { button, check, field, fill, h, select } from "../dom.js";
import { verdictWord } from "./anticipate.js";

/** @import { Room } from "./room.js" */

export const NEW = "new finding";
const MAX_TEXT = 4000;
const FREE_TEXT = ["observation", "findings", "impression", "answer"];

export class Editor {
  #room;
  #boxList = h("div", { class: "box-list" });
  #problem = h("p", { class: "problem", role: "alert" });

  /**
   * @param {Room} room
   * @param {Card | null} card Null to add a finding.
   * @param {NewEdit} [begun] What the form starts with, in place of the card's own.
   */
  constructor(room, card, begun = {}) {
    this.#room = room;
    this.card = card;
    this.owner = card?.key ?? NEW;
    this.boxes = begun.boxes ?? card?.boxes ?? [];
    const finding = begun.finding ?? card?.finding;
    const kind = card?.kind ?? "finding";
    const text = (/** @type {string} */ value) => h("textarea", { rows: 3, maxlength: MAX_TEXT }, value);

    this.name = h("input", { list: "findings", value: finding?.name ?? "", maxlength: 80, autocomplete: "off" });
    this.side = select([["", "–"], "left", "right", "bilateral"], finding?.side ?? null);
    this.severity = select([["", "–"], "mild", "moderate", "severe"], finding?.severity ?? null);
    this.change = select([["", "–"], "new", "worse", "stable", "better"], finding?.change ?? null);
    this.candidates = h("input", { value: (begun.candidates ?? card?.candidates ?? []).join(", ") });
    this.answer = text(begun.answer ?? card?.answer ?? "");
    this.think = text(begun.think ?? card?.think ?? "");
    this.reason = select([["", "Infer from the change"], ...room.desk.session.reasons], card?.reason ?? null);
    this.matters = h("input", { checked: Boolean(card?.matters) });
    this.verdicts = /** @type {Verdict[]} */ (["present", "absent", "unsure"]).map((value) =>
      h("input", {
        type: "radio",
        name: "verdict",
        value,
        checked: value === (begun.verdict ?? card?.verdict ?? "present"),
      }),
    );
    const word = (/** @type {HTMLInputElement} */ radio) =>
      verdictWord(card ?? /** @type {Card} */ ({ kind }), /** @type {Verdict} */ (radio.value));

    this.element = h(
      "form",
      {
        class: "editor",
        "aria-label": card ? `Correct ${card.title}` : "Add a missed finding",
        onsubmit: this.#submit,
        onkeydown: this.#key,
      },
      h("h3", {}, card ? `Correct: ${card.title}` : "Add a missed finding"),
      kind === "finding" &&
        h(
          "div",
          { class: "row" },
          field("Finding", this.name),
          field("Side", this.side),
          field("Severity", this.severity),
          room.desk.case?.images.some(({ prior }) => prior) && field("Since the prior", this.change),
        ),
      (card?.has_verdict ?? true) &&
        h(
          "div",
          { class: "choice", role: "radiogroup", "aria-label": "Verdict" },
          this.verdicts.map((radio) => h("label", {}, radio, word(radio))),
        ),
      kind === "differential" && field("Candidates, separated by commas", this.candidates),
      FREE_TEXT.includes(kind) && field("Answer", this.answer),
      kind === "summary" && h("p", { class: "dim" }, "The final answer follows the verdicts above."),
      field("Reasoning", this.think),
      this.#boxList,
      h("div", { class: "row" }, field("Reason", this.reason), check("Matters clinically", this.matters)),
      this.#problem,
      h(
        "div",
        { class: "actions" },
        h("button", { class: "primary" }, "Save", h("kbd", { "aria-hidden": "true" }, "⏎")),
        button("Cancel", () => room.closeEditor(), { key: "Esc" }),
      ),
    );
    this.setBoxes(this.boxes);
  }

  get verdict() {
    return /** @type {Verdict} */ (this.verdicts.find((radio) => radio.checked)?.value);
  }

  focus() {
    const controls = [
      !this.card && this.name,
      this.verdicts.find((radio) => radio.checked),
      this.candidates,
      this.answer,
      this.think,
    ];
    controls
      .filter((control) => control instanceof HTMLElement)
      .find((control) => control.isConnected)
      ?.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: "nearest" });
  }

  /** @param {Box[]} boxes */
  setBoxes(boxes) {
    this.boxes = boxes;
    const rows = boxes.map((box, index) => {
      const oninput = () => {
        this.boxes = this.boxes.with(index, { ...this.boxes[index], label: label.value });
      };
      const label = h("input", {
        list: "regions",
        value: box.label,
        maxlength: 60,
        placeholder: "Region",
        "aria-label": `Label of box ${index + 1}`,
        oninput,
      });
      return h(
        "div",
        { class: "row" },
        label,
        button("Delete box", () => this.#room.setBoxes(this.owner, this.boxes.toSpliced(index, 1))),
      );
    });
    fill(
      this.#boxList,
      rows,
      button("+ Draw a box on the film", () => this.#room.viewer.use("box"), { class: "quiet" }),
    );
  }

  /** @param {string} message */
  refuse(message) {
    this.#problem.textContent = message;
  }

  /** Whether closing the form would lose something. */
  get isChanged() {
    return this.card
      ? Object.keys(this.#edit(this.card)).length > 0
      : Boolean(this.name.value || this.think.value || this.boxes.length);
  }

  #key = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target instanceof HTMLButtonElement)
      return;
    this.#submit(event);
  };

  #submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const { card } = this;
    if (this.name.isConnected && !this.name.value.trim()) return this.refuse("Name the finding.");
    if (this.answer.isConnected && !this.answer.value.trim())
      return this.refuse("Write an answer, or reject the checkpoint.");
    const why = { reason: this.reason.value || null, matters: this.matters.checked };
    if (!card) {
      const edit = {
        finding: this.#finding(),
        verdict: this.verdict,
        think: this.think.value,
        boxes: this.#namedBoxes(),
      };
      return this.#room.save({ action: "add", edit, ...why });
    }
    const [edit, checkpoints] = [this.#edit(card), [card.id ?? ""]];
    const isExplained = why.reason !== card.reason || why.matters !== Boolean(card.matters);
    // A reason that the reader has left alone belongs to the earlier correction, so the server infers this one's.
    if (Object.keys(edit).length)
      return this.#room.save({
        action: "correct",
        checkpoints,
        edit,
        ...why,
        reason: why.reason === card.reason ? null : why.reason,
      });
    if (card.decision && isExplained) return this.#room.save({ action: "explain", checkpoints, ...why });
    this.refuse("Nothing is changed yet. Edit something, or cancel.");
  };

  /**
   * The parts that differ from the card.
   * @param {Card} card
   * @returns {NewEdit}
   */
  #edit(card) {
    const candidates = this.candidates.value
      .split(",")
      .map((name) => name.trim())
      .filter(Boolean);
    const parts = {
      verdict: [this.verdict, card.verdict, card.has_verdict],
      finding: [this.#finding(), card.finding, card.kind === "finding"],
      candidates: [candidates, card.candidates, card.kind === "differential"],
      answer: [this.answer.value.trim(), card.answer, FREE_TEXT.includes(card.kind)],
      think: [this.think.value.trim(), card.think, true],
      boxes: [this.#namedBoxes(), card.boxes, true],
    };
    const changed = Object.entries(parts).filter(
      ([, [now, before, applies]]) => applies && JSON.stringify(now) !== JSON.stringify(before),
    );
    return Object.fromEntries(changed.map(([name, [now]]) => [name, now]));
  }

  /** A few letters are enough where only one listed finding starts with them. */
  #finding() {
    const typed = this.name.value.trim();
    const names = Object.keys(this.#room.desk.session.vocabulary.findings);
    const fitting = typed.length > 2 ? names.filter((name) => name.toLowerCase().startsWith(typed.toLowerCase())) : [];
    const name = fitting.length === 1 && typed !== this.card?.finding?.name ? fitting[0] : typed;
    return {
      name,
      side: this.side.value || null,
      severity: this.severity.value || null,
      change: this.change.value || null,
    };
  }

  #namedBoxes() {
    return this.boxes.map((box) => ({ ...box, label: box.label.trim() || this.#finding().name.toLowerCase() }));
  }
}
