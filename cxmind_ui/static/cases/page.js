/** The Cases page: search, filters, and a grid of cases by readers. A case's own address shows its reads. */

import { get, post } from "../api.js";
import { button, day, field, fill, h, link, plural, redraw, select } from "../dom.js";
import { following } from "../following.js";
import { caseLink, linkedFilters, recall, remember } from "../place.js";
import { complain } from "../popups.js";
import { assignCases } from "../team/assigning.js";
import { ReadsView } from "../team/reads.js";
import { askForKey } from "./keys.js";
import { searchPacs } from "./pacs.js";
import { correctPatient } from "./patient.js";
import { chooseFiles } from "./picking.js";

/** @import { Desk } from "../desk.js" */

const TYPING_MILLISECONDS = 150;
const MOST_COUNTED = 1000;
const MOST_COLUMNS = 8;
const SIGNS = { unread: "○", "in progress": "◐", signed: "✓", skipped: "⊘" };
/** @type {[string, string][]} */
const ORDERS = [
  ["", "Case number"],
  ["newest", "Newest first"],
  ["signed", "Last signed"],
  ["patient", "Patient"],
  ["sex", "Sex"],
  ["highest", "Highest number"],
  ["lowest", "Lowest number"],
];

export class CasesPage {
  #desk;
  #read;
  #reads;
  #head = h("thead");
  #rows = h("tbody");
  #foot = h("footer");
  #list;
  #pages = 1;
  refresh = following(() => {
    const { page, numbers } = recall();
    if (page === "Cases" && numbers[0]) return this.#reads.load(numbers);
    this.#reads.clear();
    return this.#search();
  });
  #timer = 0;

  /**
   * @param {Desk} desk
   * @param {() => void} read Shows the reading room.
   */
  constructor(desk, read) {
    this.#desk = desk;
    this.#read = read;
    this.#reads = new ReadsView(desk, read);
    const isCoordinator = desk.session.user.role !== "reader";
    const any = (/** @type {string} */ name, /** @type {string[]} */ values) =>
      select([["", "Any"], ...values], "", { name });
    const text = (/** @type {string} */ name, placeholder = "Any", list = "") =>
      h("input", { name, placeholder, list, maxlength: 200, autocomplete: "off" });
    this.centre = any("centre", []);
    this.reader = any("reader", []);
    this.batch = any("batch", []);
    this.number = select([["", "Age"]], "", {
      name: "number",
      title: "What From, To and the order by number are about",
    });
    this.numberName = field("Its column or finding", text("name", "", "findings"));
    this.numberName.hidden = true;
    const oninput = () => {
      this.numberName.hidden = !this.number.value;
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
          placeholder: "Case, patient, label or notes",
          autocomplete: "off",
        }),
      ),
      field("Batch", this.batch),
      field("Status", any("status", Object.keys(SIGNS))),
      field("Finding", text("finding", "Any", "findings")),
      field("Signed by", this.reader),
      field(
        "Disagreement",
        any("disagreement", ["with the model", "between readers", "not yet settled", "with the reference"]),
      ),
      field("Order", select(ORDERS, "", { name: "order" })),
      field("Centre", this.centre),
      field("View", any("view", ["PA", "AP", "LAT"])),
      field("Tag", text("tag")),
      field("Corrected", text("corrected", "Any", "findings")),
      field("Column", text("column", "scanner=A")),
      field("Sex", any("sex", ["F", "M", "O"])),
      h(
        "div",
        { class: "together" },
        field("Number", this.number),
        this.numberName,
        field("From", h("input", { name: "least", type: "number", step: "any", placeholder: "Any" })),
        field("To", h("input", { name: "most", type: "number", step: "any", placeholder: "Any" })),
      ),
      isCoordinator &&
        field(
          "Also",
          select(
            [
              ["", "–"],
              ["hidden_references", "Match hidden references"],
              ["covered_text", "Only with covered text"],
            ],
            "",
            { name: "also" },
          ),
        ),
      h(
        "div",
        { class: "row" },
        button("Read these", () => this.#readThese().catch(complain), {
          title: "Make the cases that match your worklist",
        }),
        isCoordinator &&
          button("Assign", () => assignCases(this.#ticked, this.#wanted).catch(complain), {
            title: "To readers: the ticked cases, or else all that match",
          }),
        isCoordinator && button("From the PACS", () => searchPacs(desk)),
        isCoordinator && button("Key table", () => askForKey(desk), { title: "Which file became which case" }),
        button("+ Add images", () => chooseFiles(desk, false), { class: "primary" }),
      ),
    );
    this.#list = h(
      "div",
      { class: "cases" },
      this.filters,
      h("div", { class: "results" }, h("table", {}, this.#head, this.#rows), this.#foot),
    );
    desk.addEventListener("erased", () => this.#list.hidden && this.#search().catch(complain));
    this.element = h("main", { class: "frame" }, this.#list, this.#reads.element);
  }

  draw() {}

  enter() {
    const [isOne, linked] = [Boolean(recall().numbers[0]), linkedFilters()];
    [this.#list.hidden, this.#reads.element.hidden] = [isOne, !isOne];
    if (!isOne && this.#desk.session.user.role !== "reader") this.#offerNumbers().catch(complain);
    if (!linked.size) return;
    for (const control of this.filters.querySelectorAll("input, select")) {
      if (!(control instanceof HTMLInputElement || control instanceof HTMLSelectElement)) continue;
      const value = linked.get(control.name) ?? "";
      if (control === this.batch && value) control.append(h("option", { value }));
      control.value = value;
    }
    this.#pages = 1;
    remember("Cases");
  }

  get #mayAssign() {
    return this.#desk.session.auth_mode === "accounts" && this.#desk.session.user.role !== "reader";
  }

  /** @returns {Partial<Filters>} */
  get #wanted() {
    const { also, number, ...set } = Object.fromEntries([...new FormData(this.filters)].filter(([, value]) => value));
    const [by, ...model] = String(number ?? "").split(" ");
    const isWhole = by === "score" || (by === "column" && set.name);
    return { ...set, ...(also && { [String(also)]: true }), ...(isWhole && { by, model: model.join(" ") }) };
  }

  /** Without a finding, a model's score is its uncertainty. */
  async #offerNumbers() {
    const scores = (await get("errors/models")).judged.map((model) => [`score ${model}`, `Score of ${model}`]);
    offer(this.number, [["column", "A kept column"], ...scores], "Age");
  }

  get #ticked() {
    return [...this.#rows.querySelectorAll("input")].filter((box) => box.checked).map((box) => Number(box.value));
  }

  async #readThese() {
    await this.#desk.focus(this.#ticked.length ? { text: `${this.#ticked.join()},${this.#ticked[0]}` } : this.#wanted);
    this.#read();
  }

  /** Lists as many pages as have been asked for, and keeps the ticks. */
  async #search() {
    const filters = this.#wanted;
    let found = await post("search", filters);
    const lines = [...found.cases];
    for (let page = 1; page < this.#pages && found.has_more; page++) {
      found = await post("search", { ...filters, skip: lines.length });
      lines.push(...found.cases);
    }
    offer(
      this.centre,
      found.centres.map((name) => [name, name]),
    );
    offer(
      this.reader,
      found.readers.map((name) => [name, name]),
    );
    offer(this.batch, Object.entries(found.batches));
    const names = [...new Set(lines.flatMap((line) => line.holders.map(({ name }) => name)))].sort();
    const columns = this.#mayAssign && names.length <= MOST_COLUMNS ? names : [];
    const ticked = this.#ticked;
    redraw(this.#head, [lines, columns], () => this.#headings(lines, columns));
    redraw(this.#rows, [lines, columns], () => lines.map((line) => this.#row(line, columns, ticked.includes(line.id))));
    const none = Object.keys(filters).length
      ? "No case matches."
      : "There are no cases yet. Drop files anywhere to import them.";
    const total = found.total > MOST_COUNTED ? `Over ${plural(MOST_COUNTED, "case")}` : plural(found.total, "case");
    const more = () => {
      this.#pages++;
      return this.refresh();
    };
    fill(this.#foot, lines.length ? total : none, " ", found.has_more && button("Show more", more));
  }

  /**
   * @param {CaseLine[]} lines
   * @param {string[]} columns
   */
  #headings(lines, columns) {
    const readers = columns.map((name) => {
      const own = lines.flatMap((line) => line.holders.filter((holder) => holder.name === name));
      return h(
        "th",
        { class: "reader", title: "Signed, of the cases listed" },
        name,
        h("small", {}, `${own.filter(({ status }) => status === "signed").length} of ${own.length}`),
      );
    });
    const plain = (/** @type {string[]} */ names) => names.map((name) => h("th", {}, name));
    return h(
      "tr",
      {},
      plain(["Case", "Patient", "Views", "Centre", "Split", "Status"]),
      readers,
      plain(["Signed findings", "Reference", "Disagreement", ""]),
    );
  }

  /**
   * @param {CaseLine} line
   * @param {string[]} columns
   * @param {boolean} checked
   */
  #row(line, columns, checked) {
    const read = () => this.#desk.open(line.id).then(this.#read, complain);
    const patient = [line.age !== null && `${line.age} y`, line.sex].filter(Boolean).join(" ");
    const withheld =
      line.has_reference &&
      h("span", { class: "dim" }, line.status === "signed" ? "shown once the batch closes" : "shown once signed");
    const holders = line.holders.map(({ name, status }) => `${name}: ${status}`).join(", ");
    const grid = columns.map((name) => {
      const holder = line.holders.find((one) => one.name === name);
      const title = holder && `${name}: ${holder.status}${holder.signed_at ? `, ${day(holder.signed_at)}` : ""}`;
      return h("td", { class: `reader ${holder?.status ?? ""}`, title }, holder && SIGNS[holder.status]);
    });
    const last = line.holders
      .map(({ signed_at }) => signed_at ?? "")
      .sort()
      .at(-1);
    const before = [
      [
        this.#mayAssign &&
          h("input", { type: "checkbox", value: line.id, checked, "aria-label": `Case ${line.number}` }),
        this.#mayAssign
          ? link(caseLink(line.id), line.number)
          : button(line.number, read, { class: "link", title: "Read this case" }),
        h(
          "span",
          {
            class: "dim",
            title: Object.entries(line.extras)
              .map((pair) => pair.join(": "))
              .join(", "),
          },
          ` ${line.own_id} ${line.label} `,
        ),
        ...line.tags.map((tag) => h("span", { class: "tag own" }, tag)),
      ],
      [
        `P${line.patient}`,
        h("span", { class: "dim" }, ` ${patient} `),
        line.value !== null && h("span", { class: "tag" }, Number(line.value.toPrecision(3))),
      ],
      line.views,
      line.centre,
      line.split,
      [
        h("span", { class: `tag ${line.status}`, title: holders }, line.status),
        last && h("span", { class: "dim" }, ` ${day(last)}`),
      ],
    ];
    const after = [
      line.findings.join(", ") || (line.readers.length > 0 && "none"),
      line.reference ? line.reference.join(", ") || "No Finding" : withheld,
      line.disagreements.join(", "),
      [
        this.#mayAssign
          ? button("Read", read, { class: "quiet", "aria-label": `Read case ${line.number}` })
          : link(caseLink(line.id), "Reads"),
        this.#desk.session.user.role === "administrator" &&
          button("Correct or erase", () => correctPatient(line).catch(complain), { class: "quiet" }),
      ],
    ];
    return h(
      "tr",
      {},
      before.map((cell) => h("td", {}, cell)),
      grid,
      after.map((cell) => h("td", {}, cell)),
    );
  }
}

/**
 * @param {HTMLSelectElement} list
 * @param {string[][]} choices Values, each with its label.
 * @param {string} [none] The label of no value.
 */
function offer(list, choices, none = "Any") {
  const chosen = list.value;
  redraw(list, [choices, list.length > choices.length + 1], () =>
    [["", none], ...choices].map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}
