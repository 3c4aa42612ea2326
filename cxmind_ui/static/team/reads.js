/** One case with every reader's review side by side. Looking at it starts no reading. */

import { get, isRefusal, post } from "../api.js";
import { reviewText } from "../cases/text.js";
import { button, day, field, h, link, redraw, section, select, table } from "../dom.js";
import { caseLink } from "../place.js";
import { closeDialogs, complain, dialog, messageOf } from "../popups.js";
import { colourOf } from "../viewer/drawing.js";
import { Viewer } from "../viewer/viewer.js";
import { tagChips, threads, writeComment } from "./comments.js";
import { settle } from "./settling.js";

/** @import { Desk } from "../desk.js" */

const SIGNS = { present: "Present", absent: "absent", unsure: "unsure" };

export class ReadsView {
  #desk;
  #read;
  #panel = h("div", { class: "sheet" });
  #viewer = new Viewer({ chosen: () => {}, hovered: () => {} });
  /** @type {CaseReads | undefined} */
  #reads;
  /** The finding whose boxes alone are shown. */
  #finding = "";
  /** @type {CaseComment | null} */
  #pointed = null;
  /** @type {number[]} The case, and perhaps a review and a step's number. */
  #place = [];
  #problem = "";
  /** @type {Set<number>} The reviews that are unfolded. */
  #unfolded = new Set();

  /**
   * @param {Desk} desk
   * @param {() => void} read Shows the reading room.
   */
  constructor(desk, read) {
    this.#desk = desk;
    this.#read = read;
    this.element = h("div", { class: "reads", hidden: true }, this.#viewer.element, this.#panel);
  }

  /** @param {number[]} place */
  async load(place) {
    const isNew = place.join() !== this.#place.join();
    if (place[0] !== this.#place[0])
      [this.#finding, this.#pointed, this.#reads, this.#problem] = ["", null, undefined, ""];
    this.#place = place;
    if (!this.#reads) this.#draw();
    try {
      this.#reads = await get(`cases/${place[0]}/reads`);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      if (this.#reads && this.element.checkVisibility()) closeDialogs();
      [this.#reads, this.#problem] = [undefined, messageOf(error)];
    }
    const [, review, number] = place;
    if (isNew && review) {
      this.#unfolded.add(review);
      this.#pointed =
        this.#reads?.comments.find(({ about }) => about.review_id === review && about.number === number) ?? null;
    }
    this.#draw();
    if (isNew) this.#panel.querySelector(".linked")?.scrollIntoView({ block: "center" });
  }

  /** Drops the case, so that nothing of it is shown when the view is next opened. */
  clear() {
    [this.#place, this.#reads, this.#problem] = [[], undefined, ""];
    this.#draw();
  }

  get #isCoordinator() {
    return this.#desk.session.user.role !== "reader";
  }

  #draw() {
    const reads = this.#reads;
    this.#viewer.hang(reads?.case.images ?? []);
    this.#viewer.mark(reads ? this.#marks(reads) : [], null, null);
    redraw(this.#panel, [reads, this.#finding, this.#place, this.#problem], () =>
      reads
        ? [
            this.#about(reads),
            this.#findings(reads),
            this.#talk(reads),
            reads.reads.map((read, index) => this.#review(reads, read, index + 1)),
          ]
        : [link("#Cases", "← All cases"), h("p", { class: "problem" }, this.#problem)],
    );
  }

  /**
   * @param {CaseReads} reads
   * @returns {DrawnBox[]}
   */
  #marks({ case: { images }, reads, reference_boxes }) {
    const pointed = this.#pointed?.about;
    const reference = reference_boxes
      .filter(({ label }) => !this.#finding || label === this.#finding)
      .map((box, index) => ({
        owner: "reference",
        index,
        box,
        number: reads.length + 1,
        name: `Reference: ${box.label}`,
        dashed: true,
        locked: true,
      }));
    const drawn = reads.flatMap((read, place) =>
      read.cards
        .filter(
          (card) =>
            card.decision && card.verdict !== "absent" && (!this.#finding || card.finding?.name === this.#finding),
        )
        .flatMap((card) => card.boxes.map((box, index) => ({ card, box, index })))
        .concat(
          Object.entries(read.cards.length ? {} : (read.unaided?.votes ?? {})).flatMap(([title, { boxes }]) =>
            boxes.map((box, index) => ({ card: { ...read.cards[0], key: title, title }, box, index })),
          ),
          pointed?.box && pointed.review_id === read.id
            ? [{ card: { ...read.cards[0], key: "comment", title: "Comment" }, box: pointed.box, index: 0 }]
            : [],
        )
        .map(({ card, box, index }) => ({
          owner: `${read.id} ${card.key}`,
          index,
          box: { ...box, image: images.findIndex(({ id }) => id === read.images[box.image]) },
          number: place + 1,
          name: this.#finding ? read.reader : card.title,
          dashed: card.key === "comment",
          locked: true,
        })),
    );
    return [...reference, ...drawn];
  }

  /** @param {CaseReads} reads */
  #about({ case: open, facts, is_open, reference }) {
    const known = [
      open.label,
      facts.age !== null && `${facts.age} y`,
      facts.sex,
      facts.centre,
      ...Object.entries(facts.extras).map((pair) => pair.join(": ")),
    ];
    const actions = [
      link("#Cases", "← All cases"),
      this.#isCoordinator && is_open && button("Edit facts", () => editFacts(open.id, facts)),
      button("Text in the film", () => reviewText(this.#desk, open).catch(complain)),
      button("Read it myself", () => this.#desk.open(open.id).then(this.#read, complain)),
    ];
    return section(
      `Case ${open.number}`,
      actions,
      h("p", { class: "dim" }, known.filter(Boolean).join(" · ")),
      reference && h("p", {}, h("b", {}, "Reference: "), reference.join(", ") || "No Finding"),
      !is_open &&
        h("p", { class: "caution" }, "Others' reads are shown once you have signed, and a blind batch has closed."),
      tagChips(open),
    );
  }

  /** @param {CaseReads} reads */
  #findings({ case: open, reads, differences, settled, ties, is_open }) {
    const signed = reads.flatMap((read, place) =>
      read.opinion ? [{ ...read, opinion: read.opinion, number: place + 1 }] : [],
    );
    const named = signed.flatMap((read) =>
      Object.entries({ ...read.first?.votes, ...read.opinion.votes }).flatMap(([name, vote]) =>
        vote.verdict === "absent" ? [] : [name],
      ),
    );
    const rows = [...new Set([...differences.map((one) => one.finding), ...named])].map((name) => {
      const tie = ties.find(({ question, step }) => question.kind === "diagnosis" && step.subject === name);
      const kinds = differences.filter((one) => one.finding === name).map((one) => one.kind);
      const show = () => {
        this.#finding = this.#finding === name ? "" : name;
        this.#draw();
      };
      const choices = signed.filter((read) => read.opinion.votes[name]?.verdict === "present");
      const [ruled, step] = [settled[name], /** @type {Step} */ ({ kind: "finding", subject: name })];
      const taken = choices.find(({ id }) => id === ruled?.review_id);
      const words = ruled && [ruled.verdict, taken?.opinion.votes[name].side].filter(Boolean).join(", ");
      const ruling = [
        this.#isCoordinator && is_open
          ? button(words || "Settle…", () => settle(open.id, name, step, choices, { ruled }), {
              class: (tie || (!ruled && kinds.length > 0)) && "primary",
            })
          : words,
        ruled && h("p", { class: "dim" }, `${taken ? `as ${taken.reader} has it, ` : ""}by ${ruled.by}`),
        ruled && tie && h("p", { class: "caution" }, `still open: ${tie.kinds.join(", ")}`),
      ];
      return [
        h(
          "div",
          {},
          button(name, show, {
            class: "link",
            "aria-pressed": String(this.#finding === name),
            title: "Show only its boxes",
          }),
          h("p", { class: "caution" }, kinds.join(", ")),
        ),
        ...signed.map((read) => cell(read, name)),
        h("div", {}, ruling),
      ];
    });
    const grid = table(["Finding", ...signed.map(({ reader }) => reader), "Settled"], rows);
    for (const [index, { number }] of signed.entries()) grid.querySelectorAll("th")[index + 1].prepend(swatch(number));
    const others = ties
      .filter(({ question }) => question.kind !== "diagnosis")
      .map(({ title, question, step, votes }) =>
        h(
          "p",
          {},
          h("b", {}, `${title} `),
          Object.entries(votes)
            .map((pair) => pair.join(": "))
            .join(", "),
          " ",
          this.#isCoordinator &&
            button("Settle…", () =>
              settle(
                open.id,
                title,
                step,
                reads.filter(
                  (read) => read.reader in votes && JSON.stringify(read.question) === JSON.stringify(question),
                ),
                { question },
              ),
            ),
        ),
      );
    const none = h(
      "p",
      { class: "dim" },
      signed.length ? "No reader has named a finding." : "No diagnosis has been signed.",
    );
    return section("Findings", [], rows.length ? h("div", { class: "scrolling" }, grid) : none, ...others);
  }

  /** @param {CaseReads} reads */
  #talk(reads) {
    const point = (/** @type {CaseComment} */ comment) => {
      this.#pointed = comment;
      this.#draw();
    };
    return section("Discussion", [button("+ Comment", () => writeComment(reads.case.id))], ...threads(reads, point));
  }

  /**
   * @param {CaseReads} reads
   * @param {ReadView} read
   * @param {number} number
   */
  #review({ case: { id }, is_open }, read, number) {
    const [, review, step] = this.#place;
    const mayReturn =
      this.#isCoordinator && is_open && read.status === "signed" && read.user_id !== this.#desk.session.user.id;
    const rows = read.cards.map((card, index) =>
      h(
        "tr",
        { class: review === read.id && step === index + 1 && "linked" },
        h("td", {}, link(caseLink(id, read.id, index + 1), index + 1)),
        h(
          "td",
          {},
          h("b", {}, `${card.title}: `),
          card.words,
          h("p", { class: card.contradicted || card.struck ? "dim stale" : "dim" }, card.think),
        ),
        h("td", {}, card.reason ?? card.decision?.replace("_", " ") ?? "not reviewed"),
        h(
          "td",
          {},
          button("Comment", () => writeComment(id, { review: read.id, card, number: index + 1, mayReturn }), {
            class: "quiet",
          }),
        ),
      ),
    );
    const state = [
      read.title,
      read.signed_at ? `signed ${day(read.signed_at)}` : read.status,
      read.first && "amended since",
      read.signed_at && read.status === "open" && "reopened",
    ];
    const summary = h(
      "summary",
      {},
      swatch(number),
      read.reader,
      h("span", { class: "dim" }, ` ${state.filter(Boolean).join(" · ")}`),
    );
    const actions = h(
      "div",
      { class: "row" },
      link(caseLink(id, read.id), "Link to this review"),
      mayReturn && button("Return to reader…", () => writeComment(id, { review: read.id, isReturn: true })),
    );
    const ontoggle = (/** @type {ToggleEvent} */ { newState }) =>
      newState === "open" ? this.#unfolded.add(read.id) : this.#unfolded.delete(read.id);
    const unaided =
      read.unaided &&
      h("p", {}, h("b", {}, "First read: "), Object.keys(read.unaided.votes).join(", ") || "no finding");
    return h(
      "section",
      { class: review === read.id && !step && "linked" },
      h("details", { open: this.#unfolded.has(read.id), ontoggle }, summary, unaided, h("table", {}, rows), actions),
    );
  }
}

/** @param {number} number */
function swatch(number) {
  return h("i", { class: "swatch", style: `background: ${colourOf(number)}` }, number);
}

/**
 * @param {ReadView & {opinion: Opinion}} read
 * @param {string} name
 */
function cell({ opinion, first }, name) {
  const said = (/** @type {Opinion} */ { votes, nothing_else, undecided }) =>
    votes[name]
      ? [SIGNS[votes[name].verdict], votes[name].side, votes[name].severity, votes[name].change]
          .filter(Boolean)
          .join(", ")
      : nothing_else && !undecided.includes(name)
        ? "absent"
        : "not named";
  const was =
    first && said(first) !== said(opinion) && h("p", { class: "caution" }, `first: ${said(first).toLowerCase()}`);
  return h("div", { class: opinion.votes[name]?.verdict === "present" ? "named" : "dim" }, said(opinion), was);
}

/**
 * @param {number} caseId
 * @param {CaseFacts} facts
 */
function editFacts(caseId, facts) {
  const text = (/** @type {string} */ value) => h("input", { value, maxlength: 200 });
  const [label, centre, age] = [
    text(facts.label),
    text(facts.centre),
    h("input", { type: "number", min: 0, max: 150, value: facts.age }),
  ];
  const sex = select([["", "–"], "F", "M"], facts.sex);
  const views = facts.views.map((view) => select([["", "–"], "PA", "AP", "LAT"], view));
  const extras = Object.entries(facts.extras).map(([name, value]) => ({ name, input: text(value) }));
  const submit = () =>
    post(`cases/${caseId}/facts`, {
      label: label.value,
      centre: centre.value,
      age: age.value ? Number(age.value) : null,
      sex: sex.value || null,
      views: views.map(({ value }) => value),
      extras: Object.fromEntries(extras.map(({ name, input }) => [name, input.value])),
    });
  const body = [
    h("div", { class: "fields" }, field("Label", label), field("Centre", centre)),
    h(
      "div",
      { class: "fields" },
      field("Age", age),
      field("Sex", sex),
      views.map((view, index) => field(`View ${index + 1}`, view)),
    ),
    extras.map(({ name, input }) => field(name, input)),
  ];
  dialog("Edit the case's facts", body, { label: "Save", submit });
}
