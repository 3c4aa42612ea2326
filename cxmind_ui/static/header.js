/** The top bar: the pages, the model in use, and whether everything is saved. */

import { post, sleep } from "./api.js";
import { button, check, h, plural, redraw } from "./dom.js";
import { complain, dialog } from "./popups.js";
import { showHelp } from "./room/keys.js";
import { apiLinks, manageTokens } from "./tokens.js";

/** @import { Desk } from "./desk.js" */

/** @type {[Exclude<keyof Preferences, "model">, string, string][]} */
const PREFERENCES = [
  ["pause_at_each", "Pause at each checkpoint", "The model waits for your decision before it writes the next."],
  ["read_first", "Read first", "Your own findings are stored before anything of the model's is shown."],
  ["uncertain_first", "Most uncertain cases first", "The model orders the worklist. Off while you read first."],
];

const SAVING_MILLISECONDS = 3000;

export class Header {
  banner = h("p", { class: "banner", role: "status" });
  #nav = h("nav", { "aria-label": "Pages" });
  #model = h("div", { class: "model" });
  #saved = h("div", { class: "saved", role: "status" });

  /**
   * @param {Desk} desk
   * @param {string[]} pages
   * @param {(page: string) => void} show
   */
  constructor(desk, pages, show) {
    this.desk = desk;
    this.pages = pages;
    this.show = show;
    this.element = h(
      "header",
      { class: "top" },
      h("strong", { class: "brand" }, "CX-Mind ", h("span", {}, "Review")),
      this.#nav,
      this.#model,
      h("span", { class: "notice" }, "Research use only · not a medical device"),
      this.#saved,
      button("Settings", () => this.#settings(), { class: "quiet" }),
      button("Help", () => desk.dispatchEvent(new Event("help", { cancelable: true })) && showHelp(), {
        class: "quiet",
        key: "?",
      }),
      desk.session.auth_mode !== "local" &&
        button("Sign out", () => this.#signOut().catch(complain), { class: "quiet", title: desk.session.user.name }),
    );
  }

  /** @param {string} page */
  draw(page) {
    const { model, outbox, isOffline, notice, urgent } = this.desk;
    redraw(this.#nav, [page, urgent], () =>
      this.pages.map((name) => {
        const tab = button(name, () => this.show(name), { "aria-current": name === page && "page" });
        if (name === "Team" && urgent) tab.append(h("span", { class: "badge" }, `${urgent} urgent`));
        return tab;
      }),
    );
    redraw(this.banner, notice, () => notice || []);
    const { review } = this.desk;
    const recorded = page === "Read" && review?.is_recorded && review.model !== model?.name && review.model;
    redraw(this.#model, [model, recorded], () =>
      recorded ? h("span", { class: "lamp ready" }, recorded) : model && this.#modelButton(model),
    );
    const waiting = outbox.pending.length;
    let [state, text] = ["good", outbox.hasSaved ? "Saved ✓" : ""];
    if (waiting) [state, text] = ["busy", "Saving…"];
    if (isOffline) [state, text] = ["bad", "Reconnecting…"];
    if (outbox.problem) [state, text] = ["bad", `${plural(waiting, "act")} not saved yet. ${outbox.problem} Retrying…`];
    redraw(this.#saved, text, () => h("span", { class: state, title: text }, text));
  }

  /** @param {ModelStatus} model */
  #modelButton(model) {
    const name = model.name.split("/").pop();
    const label = {
      ready: name || "Model",
      loading: model.detail || "Loading the model…",
      failed: "The model is not running",
    };
    return [
      button(label[model.state] ?? "", () => this.#aboutModel(), { class: `quiet lamp ${model.state}` }),
      model.is_remote && h("span", { class: "tag warning" }, `Images are sent to ${model.runs_on}`),
    ];
  }

  #aboutModel() {
    const model = /** @type {ModelStatus} */ (this.desk.model);
    const scope = Object.entries(model.scope).filter(([, values]) => values.length);
    const facts = [
      [model.is_remote ? "Server" : "Runs on", model.runs_on],
      ...scope.map(([name, values]) => [`Trained ${name}`, values.join(", ").replaceAll("_", " ")]),
    ].filter(([, text]) => text);
    const retry = { label: "Load it again", submit: () => post("model/retry") };
    dialog(
      model.name || "The model",
      [
        h("p", { class: model.state === "failed" && "problem" }, model.detail),
        h("dl", {}, ...facts.map(([name, text]) => [h("dt", {}, name), h("dd", {}, text)])),
        model.notes.map((note) => h("p", {}, note)),
        h("p", { class: "dim" }, "To serve another model, run ", h("code", {}, "cxmind model use NAME"), "."),
      ],
      model.state === "failed" ? retry : {},
    );
  }

  async #signOut() {
    const { desk } = this;
    const leave = async () => {
      await post("sign-out");
      location.assign(location.pathname + location.search);
    };
    if (desk.session.auth_mode === "demo") {
      const text = "Your visit ends, and its films and reviews are deleted.";
      return dialog("Sign out?", [h("p", {}, text)], { label: "Sign out", submit: leave, danger: true });
    }
    desk.dispatchEvent(new Event("leaving"));
    await Promise.race([desk.outbox.emptied(), sleep(SAVING_MILLISECONDS)]);
    if (desk.outbox.pending.length) throw new Error("Some of your work is not saved yet. Sign out once it is.");
    return leave();
  }

  #settings() {
    const rows = PREFERENCES.map(([name, label, meaning]) => {
      const onchange = () => this.desk.prefer({ [name]: box.checked }).catch(complain);
      const box = h("input", { checked: this.desk.session.preferences[name], onchange });
      return h("div", { class: "preference" }, check(label, box), h("p", { class: "dim" }, meaning));
    });
    const { session } = this.desk;
    const tokens = button("API tokens…", () => manageTokens(session.user).catch(complain));
    dialog("Settings", [rows, h("div", { class: "row" }, session.auth_mode !== "demo" && tokens, apiLinks(session))]);
  }
}
