/** The Cases page: search, filters, and erasing a patient. */

import { post } from "../api.js";
import { button, field, fill, h, plural, redraw, select } from "../dom.js";
import { assignCases } from "../people/choosing.js";
import { complain, dialog, toast } from "../popups.js";
import { forgetFilms } from "../viewer/film.js";
import { chooseFiles } from "./picking.js";

/** @import { Desk } from "../desk.js" */

const TYPING_MILLISECONDS = 150;
const HEADINGS = [
  "Case",
  "Patient",
  "Views",
  "Centre",
  "Split",
  "Status",
  "Signed findings",
  "Reference",
  "Disagreement",
  "",
];

export class CasesPage {
  #desk;
  #read;
  #rows = h("tbody");
  #foot = h("footer");
  #searches = 0;
  #timer = 0;

  /**
   * @param {Desk} desk
   * @param {() => void} read Shows the reading room.
   */
  constructor(desk, read) {
    this.#desk = desk;
    this.#read = read;
    const any = (/** @type {string} */ name, /** @type {string[]} */ values) =>
      select([["", "Any"], ...values], "", { name });
    this.centre = any("centre", []);
    this.reader = any("reader", []);
    const oninput = () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.enter(), TYPING_MILLISECONDS);
    };
    /** @type {HTMLFormElement} */
    this.filters = h(
      "form",
      { class: "filters", oninput, onsubmit: (/** @type {Event} */ event) => event.preventDefault() },
      field(
        "Search",
        h("input", {
          type: "search",
          name: "text",
          placeholder: "Case, patient, label, notes or reference",
          autocomplete: "off",
        }),
      ),
      field("Status", any("status", ["unread", "in progress", "signed", "skipped"])),
      field(
        "Finding",
        h("input", { name: "finding", list: "findings", placeholder: "Any", maxlength: 80, autocomplete: "off" }),
      ),
      field("Centre", this.centre),
      field("Signed by", this.reader),
      field("Disagreement", any("disagreement", ["with the model", "between readers", "with the reference"])),
      h(
        "div",
        { class: "row" },
        this.#mayAssign &&
          button("Assign", () => this.#assign().catch(complain), {
            title: "To readers: the ticked cases, or else all that match",
          }),
        button("+ Add images", () => chooseFiles(desk, false), { class: "primary" }),
      ),
    );
    const head = h(
      "thead",
      {},
      h(
        "tr",
        {},
        HEADINGS.map((heading) => h("th", {}, heading)),
      ),
    );
    this.element = h(
      "main",
      { class: "cases" },
      this.filters,
      h("div", { class: "results" }, h("table", {}, head, this.#rows), this.#foot),
    );
    desk.addEventListener("imported", () => this.enter());
  }

  enter() {
    this.#search(0).catch(complain);
  }

  /** The list is fetched on entering, and does not follow the stream. */
  draw() {}

  get #mayAssign() {
    return this.#desk.session.auth_mode === "accounts" && this.#desk.session.user.role !== "reader";
  }

  get #wanted() {
    return Object.fromEntries([...new FormData(this.filters)].filter(([, value]) => value));
  }

  #assign() {
    const ticked = [...this.#rows.querySelectorAll("input")].filter((box) => box.checked);
    return assignCases(
      ticked.map((box) => Number(box.value)),
      this.#wanted,
    );
  }

  /** @param {number} after The last case that is already listed. */
  async #search(after) {
    const mine = ++this.#searches;
    const filters = this.#wanted;
    /** @type {Found} */
    const found = await post("search", { ...filters, after });
    if (mine !== this.#searches) return;
    offer(this.centre, found.centres);
    offer(this.reader, found.readers);
    if (!after) this.#rows.replaceChildren();
    this.#rows.append(...found.cases.map((line) => this.#row(line)));
    const count = this.#rows.childElementCount;
    const none = Object.keys(filters).length
      ? "No case matches."
      : "There are no cases yet. Drop files anywhere to import them.";
    const more = () => this.#search(found.cases.at(-1)?.id ?? 0).catch(complain);
    fill(this.#foot, found.has_more ? button("Show more", more) : count ? plural(count, "case") : none);
  }

  /** @param {CaseLine} line */
  #row(line) {
    const open = () => this.#desk.open(line.id).then(this.#read, complain);
    const patient = [line.age !== null && `${line.age} y`, line.sex].filter(Boolean).join(" ");
    const withheld = line.has_reference && h("span", { class: "dim" }, "shown once signed");
    const reference = line.reference ? line.reference.join(", ") || "No Finding" : withheld;
    const cells = [
      [
        this.#mayAssign && h("input", { type: "checkbox", value: line.id, "aria-label": `Case ${line.number}` }),
        button(line.number, open, { class: "link", title: "Read this case" }),
        h("span", { class: "dim" }, ` ${line.label}`),
      ],
      [`P${line.patient}`, h("span", { class: "dim" }, ` ${patient}`)],
      line.views,
      line.centre,
      line.split,
      h("span", { class: `tag ${line.status}`, title: line.readers.join(", ") }, line.status),
      line.findings.join(", ") || (line.readers.length > 0 && "none"),
      reference,
      line.disagreements.join(", "),
      this.#desk.session.user.role === "administrator" &&
        button("Erase patient", () => this.#erase(line), { class: "quiet" }),
    ];
    return h(
      "tr",
      { ondblclick: open },
      cells.map((cell) => h("td", {}, cell)),
    );
  }

  /** @param {CaseLine} line */
  #erase(line) {
    const submit = async () => {
      const erased = await post(`patients/${line.patient}/erase`);
      forgetFilms();
      const marked = erased.marked_models.length
        ? ` Marked as trained on them: ${erased.marked_models.join(", ")}.`
        : "";
      toast(`Erased ${plural(erased.cases, "case")} with ${plural(erased.images, "image")}.${marked}`);
      await this.#search(0);
      await this.#desk.reload().catch(() => {}); // if the open case was theirs, the desk moves on by itself
    };
    const text =
      "All of this patient's cases, images, readings and decisions are deleted, for every reader. Models that were " +
      "trained on them are marked. Files that you have exported are not reached. This cannot be undone.";
    dialog(`Erase patient P${line.patient}?`, [h("p", {}, text)], { label: "Erase", submit, danger: true });
  }
}

/**
 * @param {HTMLSelectElement} list
 * @param {string[]} values
 */
function offer(list, values) {
  const chosen = list.value;
  redraw(list, values, () =>
    ["", ...values].map((value) => h("option", { value, selected: value === chosen }, value || "Any")),
  );
}
