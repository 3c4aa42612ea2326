/** The question bar, and the questions that the case has been asked so far. */

import { button, h, onChoice, redraw, select } from "../dom.js";
import { messageOf } from "../popups.js";

/** @import { Room } from "./room.js" */

/** @type {Record<QuestionKind, [string, string]>} Each kind's label, and an example. */
const KINDS = {
  diagnosis: ["Diagnosis", "ask anything…"],
  yes_no: ["Yes or no", "Is there a pneumothorax?"],
  single_choice: ["Single choice", "Which view? A) PA B) AP"],
  multiple_choice: ["Multiple choice", "Which? A) Mass B) Edema"],
  free: ["Free question", "Where does the line end?"],
  locate: ["Locate", "a finding, such as Nodule"],
  compare: ["Compare with prior", "a finding, or leave empty"],
  report: ["Report", "findings and impression"],
};

export class QuestionBar {
  #room;
  /** @type {number | undefined} */
  #shown;
  #problem = h("p", { class: "problem", role: "alert" });
  #asked = h("div", { class: "asked" });

  /** @param {Room} room */
  constructor(room) {
    this.#room = room;
    const choose = (/** @type {boolean} */ isPassing) => {
      this.input.placeholder = KINDS[this.kind.value][1];
      if (isPassing) return;
      if (["diagnosis", "report"].includes(this.kind.value)) this.#ask("");
      else this.input.focus();
    };
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      choose(false);
    };
    this.kind = select(
      Object.entries(KINDS).map(([kind, [label]]) => [/** @type {QuestionKind} */ (kind), label]),
      "diagnosis",
      { "aria-label": "Kind of question", onkeydown },
    );
    onChoice(this.kind, choose);
    const oninput = () => this.#problem.replaceChildren();
    this.input = h("input", {
      placeholder: KINDS.diagnosis[1],
      "aria-label": "Question",
      autocomplete: "off",
      oninput,
    });
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#ask(this.input.value);
    };
    this.element = h(
      "div",
      { class: "asking" },
      h("form", { onsubmit }, this.kind, this.input, h("button", {}, "Read ▸")),
      this.#problem,
      this.#asked,
    );
  }

  /** @param {ReviewView | null} review */
  draw(review) {
    this.element.inert = !review;
    const others =
      review && (review.others.length > 1 || review.asked.question.kind !== "diagnosis") ? review.others : [];
    redraw(this.#asked, [others, review?.asked, review?.id], () =>
      others.map(({ question, title, status }) => {
        const isCurrent = JSON.stringify(question) === JSON.stringify(review?.asked.question);
        const open = () => this.#room.open(this.#room.desk.case?.id, { question });
        return button(`${status === "signed" ? "✓ " : ""}${title}`, open, { "aria-pressed": String(isCurrent), title });
      }),
    );
    if (this.#shown !== review?.id)
      this.#asked.querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
    this.#shown = review?.id;
  }

  clear() {
    [this.kind.value, this.input.value, this.input.placeholder] = ["diagnosis", "", KINDS.diagnosis[1]];
    this.#problem.replaceChildren();
  }

  /** @param {string} text */
  async #ask(text) {
    const { desk } = this.#room;
    if (!desk.case || !this.#room.mayLeave()) return;
    // A diagnosis and a report take no text, so with text the wording decides the kind.
    const kind = text.trim() && ["diagnosis", "report"].includes(this.kind.value) ? null : this.kind.value;
    try {
      await desk.open(desk.case.id, { text, kind });
      this.clear();
      if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    } catch (error) {
      this.#problem.textContent = messageOf(error);
    }
  }
}
