/** A draft: its design, cases and readers, beside what still blocks the launch. Every change is saved as it is made. */

import { post } from "../api.js";
import { button, field, h, plural, redraw, section, select } from "../dom.js";
import { isUsable, readerList } from "../people/choosing.js";
import { complain, dialog, postAsking } from "../popups.js";
import { armsOf } from "./arms.js";
import { Bound } from "./bound.js";
import { casesOf } from "./cases.js";
import { rubricOf } from "./rubric.js";
import { askSize } from "./sizing.js";

/** @import { StudiesPage } from "./page.js" */

let panels = 0;

export class DraftPanel {
  serial = ++panels;
  #page;
  #arms = h("section");
  #cases = h("section");
  #people = h("div");
  /** @type {{follow(design: Design): void}[]} */
  #controls = [];
  #rubric = h("section");
  /** @type {HTMLElement | undefined} */
  #repeats;
  /** @type {HTMLElement | undefined} */
  #aided;
  #readiness = h("aside", { class: "readiness" });

  /**
   * @param {StudiesPage} page
   * @param {StudyView} view
   */
  constructor(page, view) {
    this.#page = page;
    this.id = view.study.id;
    const parts = [
      this.#basics(view),
      this.#cases,
      this.#arms,
      this.#rubric,
      this.#protocol(view),
      this.#readers(view),
      this.#texts(view),
    ];
    this.element = h("div", { class: "draft" }, h("div", {}, parts), this.#readiness);
  }

  /** @param {StudyView} view */
  draw(view) {
    const { design } = view.study;
    redraw(this.#cases, view.cases, () => casesOf(this.#page, view));
    const outputs = [design.arms, view.outputs, view.cases.length, view.job];
    redraw(this.#arms, outputs, () =>
      armsOf(this.#page, view, (change) => this.#edit({ arms: design.arms }, change(design))),
    );
    for (const control of this.#controls) control.follow(design);
    this.#drawReaders(view);
    // A reader who has seen the aid cannot read that case unaided again.
    this.#repeats?.toggleAttribute("hidden", design.rubric.kind === "aided");
    this.#aided?.toggleAttribute("hidden", design.rubric.kind !== "aided");
    redraw(this.#rubric, design.rubric, () =>
      rubricOf(this.#page, view, (rubric) => this.#edit({ rubric: design.rubric }, { rubric })),
    );
    redraw(this.#readiness, view.readiness, () => this.#ready(view.readiness ?? { blockers: [], warnings: [] }));
  }

  /**
   * @param {Partial<Design>} seen
   * @param {Partial<Design>} wanted
   */
  #edit(seen, wanted) {
    return this.#page.change((path) => postAsking(`${path}/design/edit`, { seen, wanted }));
  }

  /**
   * @template {keyof Design} Name
   * @param {StudyView} view
   * @param {Name} name
   * @param {Bound<Name>["control"]} control
   * @param {Partial<Pick<Bound<Name>, "read" | "write">>} [convert]
   */
  #bound(view, name, control, convert) {
    this.#controls.push(new Bound(this.#page, view.study, name, control, convert));
    return control;
  }

  /** @param {StudyView} view */
  #drawReaders({ progress }) {
    const ticked = progress.map(({ reader }) => reader.user_id);
    const offered = this.#page.people.filter((person) => isUsable(person) || ticked.includes(person.id));
    const include = (/** @type {Event} */ event) => {
      const { checked, value } = /** @type {HTMLInputElement} */ (event.target);
      const step = checked ? "add" : "withdraw";
      const body = { user: Number(value), keep_ratings: true };
      this.#page.change((path) => post(`${path}/readers/${step}`, body)).catch(complain);
    };
    redraw(this.#people, [offered, ticked], () => h("div", { onchange: include }, readerList(offered, ticked).element));
  }

  /** @param {StudyView} view */
  #basics(view) {
    const { question } = view.study.design;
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
        field("Title", this.#bound(view, "title", h("input", { maxlength: 200 }))),
        field(
          "What the arms are asked for",
          this.#bound(view, "question", asked, {
            read: () => ({ kind: asked.value, text: "", options: [] }),
            write: ({ kind }) => kind,
          }),
        ),
      ),
    );
  }

  /** @param {StudyView} view */
  #readers(view) {
    const number = (/** @type {Record<string, unknown>} */ attributes) => h("input", { type: "number", ...attributes });
    const perCase = number({ min: 1, placeholder: "All: fully crossed" });
    const percent = number({ min: 0, max: 50 });
    this.#repeats = field("Hidden repeats, in percent", this.#bound(view, "repeats", percent, { read: Number }));
    return section(
      "Readers",
      [],
      this.#people,
      h(
        "div",
        { class: "fields" },
        field(
          "Readers per case",
          this.#bound(view, "readers_per_case", perCase, { read: (text) => (text ? Number(text) : null) }),
        ),
        this.#repeats,
        field("Seed of the order", this.#bound(view, "seed", number({ min: 0 }), { read: Number })),
      ),
    );
  }

  /** @param {StudyView} view */
  #protocol(view) {
    const write = (/** @type {Hypothesis | null} */ one) => (one ? `${one.measure} ${one.margin}` : "");
    const read = (/** @type {string} */ text) => {
      const [measure, margin] = text.split(" ");
      return text ? { measure: /** @type {Measure} */ (measure), margin: Number(margin) } : null;
    };
    const margins = [...new Set([0, 0.02, 0.03, 0.05, 0.1, view.study.design.hypothesis?.margin ?? 0])];
    const hypotheses = ["AUC", "Sensitivity", "Specificity"].flatMap((name) =>
      margins.map(
        (margin) =>
          /** @type {[string, string]} */ ([
            `${name.toLowerCase()} ${margin}`,
            `${name} is ${margin ? `non-inferior, margin ${margin}` : "superior"}`,
          ]),
      ),
    );
    const washout = h("input", { type: "number", min: 1, max: 365, placeholder: "None: the aid follows at once" });
    this.#aided = section(
      "Design of the aided read",
      [button("Size…", () => askSize(this.#page.all.studies))],
      h(
        "div",
        { class: "fields" },
        field(
          "Hypothesis, for the first finding",
          this.#bound(view, "hypothesis", select([["", "None: exploratory"], ...hypotheses], ""), { read, write }),
        ),
        field(
          "Crossover: days of washout between two sessions",
          this.#bound(view, "washout_days", washout, { read: (text) => (text ? Number(text) : null) }),
        ),
      ),
    );
    return this.#aided;
  }

  /** @param {StudyView} view */
  #texts(view) {
    const placeholder = "What is recorded (ratings, comments, time, centre, experience), why, and how to withdraw.";
    return section(
      "Shown before the first item",
      [],
      h(
        "div",
        { class: "fields" },
        field("Guidelines", this.#bound(view, "guidelines", h("textarea", { rows: 5 }))),
        field("Consent text", this.#bound(view, "consent", h("textarea", { rows: 5, placeholder }))),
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
