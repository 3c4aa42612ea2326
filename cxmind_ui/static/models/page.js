/** The Models page: from corrections, through training and a comparison, to a promoted model. */

import { get, post } from "../api.js";
import { button, check, field, h, link, plural, redraw, select } from "../dom.js";
import { following } from "../following.js";
import { complain, dialog, toast } from "../popups.js";
import { checkModel } from "./checking.js";
import { stageCurve } from "./curves.js";
import { editFindings } from "./findings.js";
import { acceptOutputs, recordedPart } from "./outputs.js";
import { learningPart, payoffPart } from "./payoff.js";
import { shortName, trialTables } from "./trial.js";

/** @import { Desk } from "../desk.js" */

const REFRESH_MILLISECONDS = 1500;

export class ModelsPage {
  #desk;
  #served = h("section");
  #recorded = h("article", { class: "version recorded" });
  #backlog = h("section");
  #learning = h("section");
  #payoff = h("article", { class: "version payoff" });
  #training = h("section");
  #disputes = h("section");
  #versions = h("div", { class: "runs" });
  /** @type {Map<string, {card: HTMLElement, head: HTMLElement, body: HTMLElement}>} */
  #cards = new Map();
  /** @type {Models | undefined} */
  #models;
  #timer = 0;
  #recipe = "";
  refresh = following(() => this.#refresh());

  /**
   * @param {Desk} desk
   */
  constructor(desk) {
    this.#desk = desk;
    const side = h(
      "div",
      { class: "summary" },
      this.#served,
      this.#learning,
      this.#backlog,
      this.#training,
      this.#disputes,
      h(
        "section",
        {},
        h("h2", {}, "Findings"),
        button("Choose or edit the list", () => editFindings().catch(complain)),
      ),
    );
    this.element = h(
      "main",
      { class: "models" },
      side,
      h("div", { class: "versions" }, this.#recorded, this.#payoff, this.#versions),
    );
    acceptOutputs(this.element, this.refresh);
  }

  /** Only the served model's notes come from the stream. The rest follows the training job. */
  draw() {
    const models = this.#models;
    if (!models) return;
    redraw(this.#served, [models.serving, models.previous, this.#desk.model?.notes], () => this.#servedPart(models));
  }

  async #refresh() {
    clearTimeout(this.#timer);
    const models = await get("models");
    const isBusy = models.runs.some((run) => run.state === "running");
    this.#models = models;
    this.draw();
    redraw(this.#recorded, [models.recorded, models.serving], () =>
      recordedPart(models, (path, model) => this.#do(path, { model }), this.refresh),
    );
    redraw(this.#backlog, models.backlog, () => backlogPart(models.backlog));
    redraw(this.#learning, models.learning, () =>
      learningPart(models.learning, (is_on) => this.#do("models/learning", { is_on })),
    );
    redraw(this.#payoff, models.payoff, () => payoffPart(models.payoff));
    redraw(this.#training, [models.recipes, models.default_recipe, models.releases, isBusy, models.serving], () =>
      this.#trainingPart(models, isBusy),
    );
    redraw(this.#disputes, models.unsettled, () => unsettledPart(models.unsettled));
    const cards = models.runs.map((run) => this.#card(run, models.serving, isBusy));
    const none = "No version has been trained yet. Sign some reviews, then start training.";
    redraw(
      this.#versions,
      models.runs.map(({ name }) => name),
      () => (cards.length ? cards : h("p", { class: "dim" }, none)),
    );
    if (isBusy) this.#timer = setTimeout(() => this.element.hidden || this.refresh(), REFRESH_MILLISECONDS);
  }

  /**
   * @template {PathOf<"post">} Path
   * @param {Path} path
   * @param {BodyOf<Path>} [body]
   */
  async #do(path, body) {
    const answer = await post(path, body).catch(complain);
    this.refresh();
    return answer;
  }

  /** @param {Models} models */
  #servedPart({ serving, previous, previous_is_objected_to }) {
    const rollBack = () =>
      previous_is_objected_to
        ? dialog(
            `Roll back to ${previous} anyway?`,
            [h("p", {}, "It was trained on a patient who has since been erased. The override is recorded.")],
            {
              label: "Roll back anyway",
              submit: () => this.#do("models/rollback?override=true"),
              danger: true,
            },
          )
        : this.#do("models/rollback");
    return [
      h("h2", {}, "Served model"),
      h("p", { title: serving }, h("b", {}, shortName(serving))),
      ...(this.#desk.model?.notes ?? []).map((note) => h("p", { class: "dim" }, note)),
      this.#desk.model?.is_remote &&
        h("p", { class: "dim" }, `Readings come from ${this.#desk.model.name}, on ${this.#desk.model.runs_on}.`),
      button("Check a model…", () => checkModel().catch(complain)),
      previous && button(`Roll back to ${shortName(previous)}`, rollBack),
    ];
  }

  /**
   * @param {Models} models
   * @param {boolean} isBusy
   */
  #trainingPart({ recipes, default_recipe, releases }, isBusy) {
    const onchange = () => {
      this.#recipe = recipe.value;
      description.replaceChildren(recipes[recipe.value]);
    };
    const recipe = select(Object.keys(recipes), this.#recipe || default_recipe, { onchange });
    const release = select([["", "All signed reviews"], ...releases], "");
    const description = h("p", { class: "dim" }, recipes[recipe.value]);
    const start = async () => {
      const planned = await this.#do("runs", { recipe: recipe.value, release: release.value });
      if (planned?.remarks.length) toast(planned.remarks.slice(0, 3).join(" "));
    };
    return [
      h("h2", {}, "Train a new version"),
      field("Recipe", recipe),
      description,
      releases.length > 0 && field("On", release),
      button("Start training", start, {
        class: "primary",
        disabled: isBusy,
      }),
      h("p", { class: "dim" }, "Reading goes on meanwhile. The served model changes only when you promote another."),
    ];
  }

  /**
   * @param {RunView} run
   * @param {string} serving
   * @param {boolean} isBusy
   */
  #card(run, serving, isBusy) {
    const parts = this.#cards.get(run.name) ?? {
      card: h("article", { class: "version" }),
      head: h("header"),
      body: h("div"),
    };
    this.#cards.set(run.name, parts);
    redraw(parts.card, run.name, () => [parts.head, parts.body]);
    const [isServed, isRunning] = [run.name === serving.split("+signed-")[0], run.state === "running"];
    const status = isServed ? "served" : run.state === "done" ? "candidate" : run.state;
    redraw(parts.head, [status, run.is_trained, run.objections, isBusy], () => [
      h("h2", {}, run.name),
      h("span", { class: `tag ${status}` }, status),
      h("span", { class: "spacer" }),
      button("Recipe", () => dialog(run.recipe_name, [h("pre", {}, JSON.stringify(run.recipe, null, 2))]), {
        class: "quiet",
      }),
      isRunning && button("Cancel", () => this.#do(`runs/${run.name}/cancel`)),
      !isRunning &&
        !isServed &&
        button(run.is_trained ? "Compare again" : "Resume", () => this.#do(`runs/${run.name}/resume`), {
          disabled: isBusy,
        }),
      !isRunning &&
        !isServed &&
        run.is_trained &&
        button("Promote", () => this.#promote(run), { class: !run.objections.length && "primary" }),
    ]);
    redraw(parts.body, [run, isServed], () => [
      h(
        "p",
        { class: "dim" },
        `From ${shortName(run.parent)}, by the recipe ${run.recipe_name}, ${new Date(run.created_at).toLocaleString()}`,
      ),
      h("p", { class: run.state === "failed" ? "problem" : !isRunning && "dim", role: "status" }, run.detail),
      h(
        "div",
        { class: "curves" },
        run.stages.map((stage) => stageCurve(stage, isRunning && run.detail.startsWith(`${stage.name}:`))),
      ),
      run.trial && trialTables(run.trial),
      !isServed && !isRunning && run.objections.map((objection) => h("p", { class: "caution" }, objection)),
    ]);
    return parts.card;
  }

  /** @param {RunView} run */
  #promote(run) {
    const path = /** @type {const} */ (`runs/${run.name}/promote`);
    if (!run.objections.length) return this.#do(path);
    const body = [
      h(
        "ul",
        {},
        run.objections.map((objection) => h("li", {}, objection)),
      ),
      check("Override this. The override is recorded.", h("input", { required: true })),
    ];
    const submit = () => post(path, { override: true }).then(() => this.refresh());
    dialog(`Promote ${run.name} anyway?`, body, { label: "Promote anyway", submit, danger: true });
  }
}

/** @param {number} cases */
function unsettledPart(cases) {
  const text = `Readers differ on ${plural(cases, "case")}. What they dispute is not trained on until it is settled.`;
  return cases ? [h("h2", {}, "To settle"), h("p", { class: "dim" }, text), link("#Team", "Open the queue")] : [];
}

/** @param {Backlog} backlog */
function backlogPart({ since, reviews, held_out, corrections }) {
  const rows = corrections.map(({ finding, reason, count }) =>
    h(
      "tr",
      {},
      [finding, reason, count].map((cell) => h("td", {}, cell)),
    ),
  );
  return [
    h("h2", {}, since ? "Corrected since the last run" : "Corrected so far"),
    h(
      "p",
      { class: "dim" },
      `${plural(reviews, "signed review")}${held_out ? `, of which ${held_out} held out for testing` : ""}`,
    ),
    rows.length > 0 && h("div", { class: "corrections" }, h("table", {}, rows)),
  ];
}
