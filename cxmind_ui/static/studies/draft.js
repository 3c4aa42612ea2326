/** A draft: its design, cases and readers, beside what still blocks the launch. Every change is saved as it is made. */

import { post } from "../api.js";
import { button, field, fill, h, plural, redraw, section, select } from "../dom.js";
import { activeReaders, readerList } from "../people/choosing.js";
import { complain, dialog, dismissProblems } from "../popups.js";
import { armsOf } from "./arms.js";
import { casesOf } from "./cases.js";
import { rubricOf } from "./rubric.js";

/** @import { StudiesPage } from "./page.js" */

let panels = 0;

export class DraftPanel {
  serial = ++panels;
  #page;
  #arms = h("section");
  #cases = h("section");
  #rubric = h("section");
  /** @type {HTMLElement | undefined} */
  #repeats;
  #readiness = h("aside", { class: "readiness" });

  /**
   * @param {StudiesPage} page
   * @param {StudyView} view
   */
  constructor(page, view) {
    this.#page = page;
    this.id = view.study.id;
    const parts = [this.#basics(view), this.#cases, this.#arms, this.#rubric, this.#readers(view), this.#texts(view)];
    this.element = h("div", { class: "draft" }, h("div", {}, parts), this.#readiness);
  }

  /** @param {StudyView} view */
  draw(view) {
    const { design, job } = view.study;
    redraw(this.#cases, view.cases, () => casesOf(this.#page, view));
    const outputs = [design.arms, view.outputs, view.cases.length, view.is_generating, job];
    redraw(this.#arms, outputs, () => armsOf(this.#page, view, (change) => this.#edit(change)));
    // A reader who has seen the aid cannot read that case unaided again.
    this.#repeats?.toggleAttribute("hidden", design.rubric.kind === "aided");
    redraw(this.#rubric, design.rubric, () => rubricOf(this.#page, view, (rubric) => this.#edit(() => ({ rubric }))));
    redraw(this.#readiness, view.readiness, () => this.#ready(view.readiness ?? { blockers: [], warnings: [] }));
  }

  /** @param {(design: Design) => Partial<Design>} change */
  #edit(change) {
    return this.#page.change((path, { study }) => post(`${path}/design`, { ...study.design, ...change(study.design) }));
  }

  /**
   * @template {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control
   * @param {StudyView} view
   * @param {Control} control
   * @param {(value: Control["value"]) => Partial<Design>} change
   */
  #bound(view, control, change) {
    control.disabled = view.study.is_joined;
    let saved = control.value;
    control.addEventListener("change", async () => {
      const { value } = control;
      try {
        if (!control.checkValidity()) throw new Error(control.validationMessage);
        await this.#edit(() => change(value));
        saved = value;
        dismissProblems();
      } catch (error) {
        complain(error);
        if (control.type === "number") control.value = saved;
      }
    });
    return control;
  }

  /** @param {StudyView} view */
  #basics(view) {
    const { title, question } = view.study.design;
    const kinds = /** @type {[QuestionKind, string][]} */ ([
      ["diagnosis", "Diagnosis"],
      ["report", "Report"],
    ]);
    const asked = select(
      kinds.some(([kind]) => kind === question.kind) ? kinds : [[question.kind, question.text]],
      question.kind,
    );
    return h(
      "section",
      {},
      view.study.is_joined &&
        h(
          "p",
          { class: "caution" },
          "This design is the lead centre's, and cannot be changed. Add your own cases, outputs and readers.",
        ),
      h(
        "div",
        { class: "fields wide-first" },
        field(
          "Title",
          this.#bound(view, h("input", { value: title, maxlength: 200 }), (title) => ({ title })),
        ),
        field(
          "What the arms are asked for",
          this.#bound(view, asked, (kind) => ({ question: { kind, text: "", options: [] } })),
        ),
      ),
    );
  }

  /** @param {StudyView} view */
  #readers(view) {
    const { readers_per_case, repeats, seed } = view.study.design;
    const list = h("div");
    activeReaders().then((readers) => {
      const { element, chosen } = readerList(
        readers,
        view.progress.map(({ reader }) => reader.user_id),
      );
      element.addEventListener("change", () =>
        this.#page.change((path) => post(`${path}/readers`, { ids: chosen() })).catch(complain),
      );
      fill(list, element);
    }, complain);
    const number = (/** @type {Record<string, unknown>} */ attributes) => h("input", { type: "number", ...attributes });
    const perCase = number({ value: readers_per_case, min: 1, placeholder: "All: fully crossed" });
    const percent = number({ value: repeats, min: 0, max: 50 });
    this.#repeats = field(
      "Hidden repeats, in percent",
      this.#bound(view, percent, (text) => ({ repeats: Number(text) })),
    );
    return section(
      "Readers",
      [],
      list,
      h(
        "div",
        { class: "fields" },
        field(
          "Readers per case",
          this.#bound(view, perCase, (text) => ({ readers_per_case: text ? Number(text) : null })),
        ),
        this.#repeats,
        field(
          "Seed of the order",
          this.#bound(view, number({ value: seed, min: 0 }), (text) => ({ seed: Number(text) })),
        ),
      ),
    );
  }

  /** @param {StudyView} view */
  #texts(view) {
    const { guidelines, consent } = view.study.design;
    const placeholder = "What is recorded (ratings, comments, time, centre, experience), why, and how to withdraw.";
    return section(
      "Shown before the first item",
      [],
      h(
        "div",
        { class: "fields" },
        field(
          "Guidelines",
          this.#bound(view, h("textarea", { rows: 5 }, guidelines), (guidelines) => ({ guidelines })),
        ),
        field(
          "Consent text",
          this.#bound(view, h("textarea", { rows: 5, placeholder }, consent), (consent) => ({ consent })),
        ),
      ),
    );
  }

  /** @param {Readiness} readiness */
  #ready({ blockers, warnings }) {
    const page = this.#page;
    const launch = () =>
      dialog(
        "Launch this study?",
        [
          h("p", {}, "The design, the cases and the outputs are frozen, and the readers can begin."),
          lines(warnings, "caution"),
        ],
        {
          label: "Launch",
          submit: () => page.take("launch"),
        },
      );
    const remove = () =>
      dialog(
        "Delete this draft?",
        [h("p", {}, "Its design and its outputs are deleted. The cases stay in the workspace.")],
        {
          label: "Delete",
          danger: true,
          submit: () => page.take("delete"),
        },
      );
    return [
      h(
        "h2",
        { class: !blockers.length && "good" },
        blockers.length ? `${plural(blockers.length, "thing")} to do before the launch` : "Ready to launch",
      ),
      lines(blockers, ""),
      lines(warnings, "caution"),
      button("Launch", launch, { class: "primary", disabled: blockers.length > 0 }),
      button("Preview as a reader", () => page.preview().catch(complain)),
      button("Delete draft", remove, { class: "quiet" }),
    ];
  }
}

/**
 * @param {string[]} texts
 * @param {string} kind
 */
function lines(texts, kind) {
  return (
    texts.length > 0 &&
    h(
      "ul",
      { class: kind },
      texts.map((text) => h("li", {}, text)),
    )
  );
}
