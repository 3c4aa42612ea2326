/** The Studies page of a coordinator: the list, and one study's design, progress or results. */

import { get, post, upload } from "../api.js";
import { button, field, fill, h, pickFile, redraw } from "../dom.js";
import { following } from "../following.js";
import { recall, remember } from "../place.js";
import { complain, dialog, dismissProblems } from "../popups.js";
import { RatingRoom } from "../rating/room.js";
import { DraftPanel } from "./draft.js";
import { progressPanel } from "./progress.js";
import { resultsPanel } from "./results.js";

/** @import { Desk } from "../desk.js" */

const GENERATING_MILLISECONDS = 1500;
const RUNNING_MILLISECONDS = 10_000;

export class StudiesPage {
  /** @type {Studies} */
  all = { studies: [], rubrics: {}, models: [] };
  /** @type {StudyView | null} */
  view = null;
  /** @type {Person[]} */
  people = [];
  refresh = following(() => this.change(async () => {}));
  #list = h("ol");
  #detail = h("div", { class: "sheet" });
  #desk;
  #id = 0;
  #timer = 0;
  /** @type {DraftPanel | null} */
  #draft = null;
  /** @type {RatingRoom | null} */
  #preview = null;
  /** @type {Promise<unknown>} Changes are sent one at a time, in their order. */
  #queue = Promise.resolve();

  /** @param {Desk} desk */
  constructor(desk) {
    this.#desk = desk;
    const join = () => pickFile(".json", async (file) => this.#choose(await upload("protocols/files", file)), complain);
    const actions = h(
      "footer",
      {},
      button("+ New study", () => this.#create(), { class: "primary" }),
      button("Join one", join, { title: "Run another centre's protocol on this install's own cases" }),
    );
    const side = h("aside", { class: "worklist" }, h("header", {}, h("h2", {}, "Studies")), this.#list, actions);
    this.main = h("div", { class: "studies" }, side, this.#detail);
    this.element = h("main", { class: "frame" }, this.main);
  }

  get isAdministrator() {
    return this.#desk.session.user.role === "administrator";
  }

  enter() {
    this.#id = recall().numbers[0] || this.#id;
  }

  draw() {}

  /**
   * Runs a change to the open study, and shows the study as it then is.
   * @template Result
   * @param {(path: `studies/${number}`) => Promise<Result>} work
   */
  change(work) {
    const id = this.#id;
    const done = this.#queue.then(async () => {
      try {
        return await work(`studies/${id}`);
      } finally {
        await this.#choose(this.#id);
      }
    });
    this.#queue = done.catch(() => {}); // the caller shows it
    return done;
  }

  /** @param {string} step */
  take(step) {
    dismissProblems();
    return this.change((path) => post(`${path}/steps/${step}`));
  }

  async preview() {
    await this.#queue;
    const leave = () => {
      this.#preview?.close();
      this.main.hidden = false;
    };
    const room = new RatingRoom(this.#desk, this.#id, this.view?.study.design ?? { guidelines: "" }, leave, true);
    await room.open();
    this.#preview = room;
    this.main.hidden = true;
    this.element.append(room.element);
  }

  /** @param {number} id The newest study stands in for one that is not there. */
  async #choose(id) {
    clearTimeout(this.#timer);
    this.#id = id;
    const [all, { people }] = await Promise.all([get("studies"), get("people")]);
    const shown = all.studies.some((/** @type {StudyLine} */ line) => line.id === id) ? id : (all.studies[0]?.id ?? 0);
    const view = shown ? await get(`studies/${shown}`) : null;
    if (id !== this.#id) return;
    [this.all, this.people, this.view, this.#id] = [all, people, view, shown];
    if (!this.element.hidden) remember("Studies", shown);
    this.#show();
    const delay =
      view?.job?.state === "running"
        ? GENERATING_MILLISECONDS
        : view?.study.state === "running" && RUNNING_MILLISECONDS;
    clearTimeout(this.#timer);
    if (delay) this.#timer = setTimeout(() => this.element.hidden || this.refresh(), delay);
  }

  #show() {
    const { view } = this;
    redraw(this.#list, [this.all.studies, this.#id], () =>
      this.all.studies.map(({ id, title, state }) => {
        const item = button("", () => this.#choose(id).catch(complain), {
          "aria-current": id === this.#id && "true",
          title,
        });
        return h("li", {}, fill(item, h("b", {}, title), h("span", {}, state)));
      }),
    );
    if (view?.study.state === "draft") {
      const draft = this.#draft?.id === view.study.id ? this.#draft : new DraftPanel(this, view);
      this.#draft = draft;
      redraw(this.#detail, draft.serial, () => draft.element);
      draft.draw(view);
      return;
    }
    this.#draft = null;
    const empty = [
      h("h2", {}, "No study yet"),
      h("p", {}, "In a study, readers at several centres rate the outputs of two or more systems, blinded."),
    ];
    redraw(this.#detail, view, () => {
      if (!view) return h("div", { class: "placeholder" }, empty);
      const [head, ...rest] = progressPanel(this, view);
      return [head, view.study.state === "unblinded" && resultsPanel(view), rest];
    });
  }

  #create() {
    const title = h("input", { required: true, maxlength: 200, autofocus: true });
    const submit = async () => this.#choose(await post("studies", { title: title.value }));
    dialog("New study", [field("Title, which readers will see", title)], { label: "Create", submit });
  }
}
