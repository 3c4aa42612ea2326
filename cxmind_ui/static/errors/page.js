/** The Errors page: any model against the reference standard, and against another model. */

import { get, post, withQuery } from "../api.js";
import { button, field, h, plural, redraw, section, select } from "../dom.js";
import { following } from "../following.js";
import { jobTable, LOOK_MILLISECONDS } from "../jobs.js";
import { complain, dialog, messageOf } from "../popups.js";
import { assignCases } from "../team/assigning.js";
import { save } from "../team/results.js";
import { comparisonSection, errorSections } from "./analysis.js";
import { showGallery } from "./gallery.js";
import { poolSites, saveCounts } from "./sites.js";

/** @import { Desk } from "../desk.js" */

const NOTHING_YET =
  "No model has read a case here yet. Sign some reviews, import a model's outputs on the Models page, or run a model on the cases.";

export class ErrorsPage {
  #desk;
  #choice = h("div", { class: "row" });
  #jobs = h("div");
  #body = h("div");
  #model = "";
  #against = "";
  #timer = 0;
  refresh = following(() => this.#refresh());

  /** @param {Desk} desk */
  constructor(desk) {
    this.#desk = desk;
    this.element = h("main", { class: "sheet errors" }, this.#choice, this.#jobs, this.#body);
  }

  draw() {}

  async #refresh() {
    clearTimeout(this.#timer);
    const { judged, live, waiting } = await get("errors/models");
    const jobs = (await get("jobs?limit=5")).filter(({ kind }) => kind === "scoring" || kind === "judging");
    const shown = jobs.filter(({ state }, place) => state === "running" || (state === "failed" && !place));
    if (!judged.includes(this.#model))
      this.#model = judged.find((one) => one === this.#desk.model?.name) ?? judged[0] ?? "";
    if (!judged.includes(this.#against) || this.#against === this.#model) this.#against = "";
    const [model, against] = [this.#model, this.#against];
    redraw(this.#choice, [judged, live, model, against], () => this.#controls(judged, live));
    redraw(this.#jobs, shown, () => shown.length > 0 && section("Jobs", [], jobTable(shown, this.refresh)));
    if (waiting || shown.some(({ state }) => state === "running"))
      this.#timer = setTimeout(() => this.element.hidden || this.refresh(), 2 * LOOK_MILLISECONDS);
    if (waiting || !model) {
      const text = waiting ? `Judging ${plural(waiting, "changed case")}…` : NOTHING_YET;
      return redraw(this.#body, text, () => h("p", { class: "dim" }, text));
    }
    const errors = await get(withQuery("errors", { model }));
    const compared = against && (await get(withQuery("errors/comparison", { model, against })).catch(messageOf));
    const opener = (/** @type {string} */ title, /** @type {Partial<Behind>} */ figure) => () =>
      showGallery(title, { ...figure, model }).catch(complain);
    redraw(this.#body, [errors, compared], () => [
      typeof compared === "string"
        ? compared && h("p", { class: "caution" }, compared)
        : comparisonSection(compared, opener, this.#batchButton(compared)),
      errorSections(errors, opener),
    ]);
  }

  /**
   * @param {string[]} judged
   * @param {string[]} live
   */
  #controls(judged, live) {
    const onchange = () => {
      [this.#model, this.#against] = [model.value, against.value];
      this.refresh();
    };
    const model = select(judged, this.#model, { onchange });
    const others = judged.filter((name) => name !== this.#model);
    const against = select([["", "No other model"], ...others], this.#against, { onchange });
    const bundle = () =>
      save(withQuery("errors/bundle", { model: model.value, against: against.value }), "errors.zip").catch(complain);
    return [
      judged.length > 0 && field("Model", model),
      others.length > 0 && field("Against", against),
      h("span", { class: "spacer" }),
      button("Run a model on the cases…", () => this.#askToScore(live)),
      judged.length > 0 && [
        button("Download the report", bundle),
        button("This site's counts…", () => saveCounts(model.value)),
      ],
      button("Pool sites…", poolSites),
    ];
  }

  /** @param {Compared} compared */
  #batchButton({ model, not_judged }) {
    const cases = [...new Set(not_judged.map((one) => one.case))];
    const assign = () => assignCases(cases, {}, { name: `Not judged: ${model}`, model }).catch(complain);
    return (
      cases.length > 0 &&
      button(`Make a batch of the ${plural(cases.length, "case")} not judged`, assign, { class: "primary" })
    );
  }

  /** @param {string[]} live */
  #askToScore(live) {
    const model = select(live, "");
    const what = select(
      [
        ["scores", "Score every case, to choose and sort films by"],
        ["diagnoses", "Read every case that has a reference or a review"],
      ],
      "scores",
    );
    const submit = () =>
      post("scoring", { model: model.value, diagnoses: what.value === "diagnoses" }).then(this.refresh);
    const note = h("p", { class: "dim" }, "It runs in the background, and passes over the cases that it has done.");
    dialog("Run a model on the cases", [field("Model", model), field("Work", what), note], { label: "Start", submit });
  }
}
