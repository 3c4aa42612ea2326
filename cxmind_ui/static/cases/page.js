/** The Cases page: search and filters. */

import { post } from "../api.js";
import { button, field, fill, h, plural, redraw, select } from "../dom.js";
import { following } from "../following.js";
import { assignCases } from "../people/choosing.js";
import { complain } from "../popups.js";
import { correctPatient } from "./patient.js";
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
  #pages = 1;
  refresh = following(() => this.#search());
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
      this.#pages = 1;
      this.#timer = setTimeout(this.refresh, TYPING_MILLISECONDS);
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
  }
  draw() {}

  get #mayAssign() {
    return this.#desk.session.auth_mode === "accounts" && this.#desk.session.user.role !== "reader";
  }

  get #wanted() {
    return Object.fromEntries([...new FormData(this.filters)].filter(([, value]) => value));
  }

  get #ticked() {
    return [...this.#rows.querySelectorAll("input")].filter((box) => box.checked).map((box) => Number(box.value));
  }

  #assign() {
    return assignCases(this.#ticked, this.#wanted);
  }

  /** Lists as many pages as have been asked for, and keeps the ticks. */
  async #search() {
    const filters = this.#wanted;
    /** @type {Found} */
    let found = await post("search", filters);
    const lines = [...found.cases];
    for (let page = 1; page < this.#pages && found.has_more; page++) {
      found = await post("search", { ...filters, after: lines.at(-1)?.id });
      lines.push(...found.cases);
    }
    offer(this.centre, found.centres);
    offer(this.reader, found.readers);
    const [ticked, count] = [this.#ticked, lines.length];
    redraw(this.#rows, lines, () => lines.map((line) => this.#row(line, ticked.includes(line.id))));
    const none = Object.keys(filters).length
      ? "No case matches."
      : "There are no cases yet. Drop files anywhere to import them.";
    const more = () => {
      this.#pages++;
      return this.refresh();
    };
    fill(this.#foot, found.has_more ? button("Show more", more) : count ? plural(count, "case") : none);
  }

  /**
   * @param {CaseLine} line
   * @param {boolean} checked
   */
  #row(line, checked) {
    const open = () => this.#desk.open(line.id).then(this.#read, complain);
    const patient = [line.age !== null && `${line.age} y`, line.sex].filter(Boolean).join(" ");
    const withheld = line.has_reference && h("span", { class: "dim" }, "shown once signed");
    const reference = line.reference ? line.reference.join(", ") || "No Finding" : withheld;
    const cells = [
      [
        this.#mayAssign &&
          h("input", { type: "checkbox", value: line.id, checked, "aria-label": `Case ${line.number}` }),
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
        button("Correct or erase", () => correctPatient(line).catch(complain), { class: "quiet" }),
    ];
    return h(
      "tr",
      { ondblclick: open },
      cells.map((cell) => h("td", {}, cell)),
    );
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
