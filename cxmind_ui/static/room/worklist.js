/** The worklist, and under it what is known of the open case. */

import { get, post } from "../api.js";
import { chooseFiles } from "../cases/picking.js";
import { button, day, field, h, link, plural, redraw, select } from "../dom.js";
import { flagUrgent } from "../people/choosing.js";
import { caseLink } from "../place.js";
import { complain, dialog } from "../popups.js";
import { tagChips, writeComment } from "../team/comments.js";
import { editNotes, NOTES } from "./dialogs.js";

/** @import { Room } from "./room.js" */

/** @type {Record<string, string>} */
const SIGNS = { unread: "", "in progress": "◐", signed: "✓", skipped: "⊘" };

export class WorklistPanel {
  #room;
  #progress = h("header");
  #list = h("ol");
  #facts = h("div", { class: "facts" });
  /** @type {number | undefined} */
  #scrolledTo;

  /** @param {Room} room */
  constructor(room) {
    this.#room = room;
    const add = h(
      "footer",
      {},
      button("+ Add images", () => chooseFiles(room.desk, false)),
      button("Folder", () => chooseFiles(room.desk, true), { title: "Add a folder or a CD" }),
    );
    this.element = h(
      "aside",
      { class: "worklist", "aria-label": "Worklist" },
      this.#progress,
      this.#list,
      this.#facts,
      add,
    );
  }

  draw() {
    const { desk } = this.#room;
    const { worklist, case: open } = desk;
    if (!worklist) return;
    redraw(this.#progress, [worklist.finished, worklist.total, worklist.focus], () => [
      h(
        "h2",
        {},
        button(`${worklist.focus || "Worklist"} ▾`, () => this.#choose().catch(complain), {
          class: "quiet",
          title: "Choose a batch or a model",
        }),
      ),
      h("span", {}, `${worklist.finished}/${worklist.total}`),
      h("progress", { value: worklist.finished, max: worklist.total || 1, "aria-label": "Cases finished" }),
    ]);
    redraw(this.#list, [worklist.items, open?.id], () =>
      worklist.items.map(({ case_id, number, views, label, status }) => {
        const item = button("", () => this.#room.open(case_id), {
          "aria-current": case_id === open?.id && "true",
          title: `${label} ${status}`.trim(),
        });
        item.append(
          h("i", { class: status, "aria-label": status }, SIGNS[status]),
          h("b", {}, number),
          h("span", {}, `${views} ${label}`),
        );
        return h("li", {}, item);
      }),
    );
    if (this.#scrolledTo !== open?.id) this.#list.querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
    this.#scrolledTo = open?.id;
    redraw(
      this.#facts,
      open && { ...open, images: open.images.map(({ id }) => id) },
      () => open && this.#describe(open),
    );
  }

  async #choose() {
    const { desk } = this.#room;
    const [batches, { recorded_models, preferences }] = await Promise.all([get("batches"), get("session")]);
    const onchange = () => this.#room.mayLeave() && desk.chooseModel(model.value).then(() => element.close(), complain);
    const model = select([["", "The default model"], ...recorded_models], preferences.model, {
      onchange,
    });
    const whose = recorded_models.length > 0 && field("Whose readings", model);
    const choice = (/** @type {string} */ label, /** @type {Record<string, unknown>} */ filters) =>
      button(label, () => this.#room.mayLeave() && desk.focus(filters).then(() => element.close(), complain));
    const own = batches.flatMap(({ id, name, rules, shares, closed_at }) => {
      const share = shares.find(({ user_id }) => user_id === desk.session.user.id);
      const due = rules.due ? `, due ${day(rules.due)}` : "";
      return share && !closed_at
        ? [choice(`${name}: ${share.signed} of ${share.assigned} signed${due}`, { batch: id })]
        : [];
    });
    const hint = h("p", { class: "dim" }, "For any other set of cases, filter the Cases page and choose “Read these”.");
    const element = dialog("Your worklist", [
      h("div", { class: "stack" }, choice("All my cases", {}), own),
      whose,
      hint,
    ]);
  }

  /** @param {CaseView} open */
  #timeline({ priors, images }) {
    const { desk } = this.#room;
    const films = priors.map(({ image_id, caption, days_before }, index) => {
      const interval =
        days_before === null
          ? `${plural(index + 1, "exam")} back`
          : days_before
            ? `${plural(days_before, "day")} earlier`
            : "same day";
      const hang = () =>
        this.#room.mayLeave() &&
        post(`reviews/${desk.review?.id ?? 0}/priors/${image_id}`).then(() => desk.reload(), complain);
      return button(`${caption}, ${interval}`, hang, {
        class: "quiet",
        "aria-pressed": String(images.find(({ prior }) => prior)?.id === image_id),
      });
    });
    return films.length > 0 && h("div", { class: "chips timeline" }, h("b", {}, "Priors"), films);
  }

  /** @param {CaseView} open */
  #describe(open) {
    const room = this.#room;
    const comment = () => {
      const cards = room.desk.review?.cards ?? [];
      const index = cards.findIndex(({ key, id }) => id && key === room.selected);
      writeComment(open.id, { review: room.desk.review?.id, card: cards[index], number: index + 1 });
    };
    const patient = [open.age !== null && `${open.age} y`, open.sex].filter(Boolean).join(" ");
    const notes = NOTES.filter(([name]) => open.notes[name]);
    const warnings = new Set(open.images.flatMap((image) => image.facts.warnings));
    return [
      h("h2", {}, `Case ${open.number}`, h("span", {}, patient)),
      [...warnings].map((warning) => h("p", { class: "caution" }, warning)),
      notes.map(([name, label]) => h("p", {}, h("b", {}, `${label} `), open.notes[name])),
      open.batches.map(
        ({ name, rules }) =>
          rules.instructions && h("p", { class: "written" }, h("b", {}, `${name} `), rules.instructions),
      ),
      open.is_returned &&
        h("p", { class: "caution" }, "Returned to you. See the comments, then reopen and sign again."),
      this.#timeline(open),
      tagChips(open),
      h(
        "div",
        { class: "row wraps" },
        button("+ Comment", comment, { class: "quiet" }),
        open.comments > 0 && link(caseLink(open.id), plural(open.comments, "comment")),
      ),
      button(notes.length ? "Edit clinical notes" : "+ Clinical notes", () => editNotes(this.#room.desk, open), {
        class: "quiet",
      }),
      this.#room.desk.session.auth_mode === "accounts" &&
        button("Flag as urgent", () => flagUrgent(`cases/${open.id}/flag`), { class: "quiet" }),
    ];
  }
}
