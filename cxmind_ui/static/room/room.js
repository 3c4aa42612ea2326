/** The reading room: it joins the worklist, the viewer and the cards, and turns what the reader does into acts. */

import { chooseFiles } from "../cases/picking.js";
import { button, h, plural } from "../dom.js";
import { complain, toast } from "../popups.js";
import { Viewer } from "../viewer/viewer.js";
import { QuestionBar } from "./asking.js";
import { askLabel, confirmBlackOut } from "./dialogs.js";
import { Editor } from "./editor.js";
import { FirstRead } from "./first-read.js";
import { Hint } from "./hint.js";
import { handleKey } from "./keys.js";
import { afterMove, MODELS, marksOf, quietened } from "./marks.js";
import { SigningBar } from "./signing.js";
import { TracePanel } from "./trace.js";
import { WorklistPanel } from "./worklist.js";

/** @import { Desk } from "../desk.js" */

/** @type {Record<string, string>} */
const UNDONE = {
  accept: "accepting",
  accept_all: "accepting",
  correct: "correcting",
  reject: "rejecting",
  unsure: "doubting",
  add: "adding",
  explain: "the reason for",
};

export class Room {
  /** @type {string | null} The key of the card that the keys act on. */
  selected = null;
  /** @type {string | null} The key of the card under the mouse, or whose box is. */
  lit = null;
  /** @type {Editor | null} */
  editor = null;
  /** @type {FirstRead | null} */
  firstRead = null;
  showsFirst = false;
  showsAuthors = false;
  showsHeat = false;
  /** @type {number | undefined} */
  #reviewId;
  /** @type {string | null} The card last decided. If it is still selected when more are planned, the selection moves on. */
  #passed = null;
  /** @type {string | undefined} The id of a finding that was just added, to be scrolled to when it arrives. */
  #added;
  /** @type {CaseView | null} The case that was last finished and left. */
  #left = null;

  /** @param {Desk} desk */
  constructor(desk) {
    this.desk = desk;
    this.viewer = new Viewer({
      drawn: (box) => this.#addBox(box),
      changed: (mark, box) => this.#changeBox(mark, box),
      chosen: (owner) => this.select(owner.replace(MODELS, "")),
      hovered: (owner) => this.light(owner),
      measured: (measurements) =>
        desk.review?.asked.status === "open"
          ? desk.act({ action: "measure", measurements })
          : toast("Reopen the review to change it."),
      relabel: () => this.#relabel(),
      blackOut: (image, region) => confirmBlackOut(desk, image, region),
    });
    this.worklist = new WorklistPanel(this);
    this.asking = new QuestionBar(this);
    this.trace = new TracePanel(this);
    this.hint = new Hint(this);
    this.signing = new SigningBar(this);
    this.empty = h(
      "div",
      { class: "placeholder empty", hidden: true },
      h("h2", {}, "Drop chest X-rays here"),
      h(
        "p",
        {},
        "DICOM, PNG, JPEG or TIFF files, folders or zips. Names, IDs and dates in their headers are not kept.",
      ),
      button("Choose files", () => chooseFiles(desk, false), { class: "primary" }),
    );
    this.viewer.element.append(this.empty);
    const { findings, regions } = desk.session.vocabulary;
    const lists = Object.entries({ findings: Object.keys(findings), regions }).map(([id, names]) =>
      h(
        "datalist",
        { id },
        names.map((value) => h("option", { value })),
      ),
    );
    const panel = h(
      "section",
      { class: "reading", "aria-label": "Reading" },
      this.asking.element,
      this.trace.element,
      this.hint.element,
      this.signing.element,
    );
    this.element = h("main", { class: "room" }, this.worklist.element, this.viewer.element, panel, lists);
    addEventListener("beforeunload", (event) => (this.editor ?? this.firstRead)?.isChanged && event.preventDefault());
    document.addEventListener("keydown", (event) => handleKey(this, event));
    desk.addEventListener("refused", (event) => this.#editAgain(/** @type {CustomEvent<SentAct>} */ (event).detail));
  }

  /** The selected card, if it can be decided. */
  get card() {
    const { review } = this.desk;
    return (
      (review?.asked.status === "open" && review.cards.find((card) => card.key === this.selected && card.id)) || null
    );
  }

  draw() {
    const { review, worklist } = this.desk;
    const isNew = review?.id !== this.#reviewId;
    if (isNew) this.#begin(review);
    const isHidden = review?.activity === "hidden" && review.asked.status === "open";
    this.firstRead = isHidden ? (this.firstRead ?? new FirstRead(this)) : null;
    if (review && !isHidden) this.#keepSelection(review.cards);
    this.empty.hidden = Boolean(review) || !worklist;
    this.viewer.hang(this.desk.case?.images ?? []);
    this.viewer.measurements = review?.measurements ?? [];
    const owner = this.editor?.owner ?? this.selected;
    this.viewer.heat = (this.showsHeat && review?.cards.find(({ key }) => key === owner)?.heat) || "";
    this.viewer.mark(quietened(marksOf(this, review), owner, this.lit), owner, this.lit);
    this.worklist.draw();
    this.asking.draw(review);
    this.trace.draw(review);
    this.hint.draw(review);
    this.signing.draw(review);
    const added = review?.cards.find((card) => card.id === this.#added);
    if (added) {
      this.#added = undefined;
      this.trace.reveal(added.key);
    }
  }

  /**
   * @param {number | undefined} caseId
   * @param {Partial<Opening>} [opening]
   */
  open(caseId, opening) {
    if (caseId && this.mayLeave()) this.desk.open(caseId, opening).catch(complain);
  }

  /** Goes to the next unfinished case. */
  next() {
    const { worklist, outbox } = this.desk;
    const caseId = worklist?.upcoming[0];
    this.#left = this.desk.case;
    if (!caseId) toast("That was the last unfinished case on your worklist.");
    else if (outbox.problem) toast("The next case can be opened when the server is back.");
    else this.open(caseId);
  }

  /** @param {number} by */
  step(by) {
    const ids = this.desk.worklist?.items.map((item) => item.case_id) ?? [];
    this.open(ids[ids.indexOf(this.desk.case?.id ?? 0) + by]);
  }

  /** Closes an untouched editor. A form with changes stays, and says so. */
  mayLeave() {
    if (this.firstRead?.isChanged) {
      toast("Commit your first read, or clear it, before you leave this case.");
      return false;
    }
    if (this.editor?.isChanged) {
      this.editor.refuse("Save or cancel this first.");
      this.editor.focus();
      return false;
    }
    this.closeEditor();
    return true;
  }

  /** @param {string | null} key */
  select(key) {
    if (this.editor) return;
    [this.selected, this.#passed] = [key, null];
    this.draw();
    if (key) this.trace.reveal(key);
  }

  /** @param {string | null} key */
  light(key) {
    this.lit = key;
    this.draw();
  }

  /** @param {number} by */
  move(by) {
    const keys = this.desk.review?.cards.map((card) => card.key) ?? [];
    this.select(keys[keys.indexOf(this.selected ?? "") + by] ?? this.selected);
  }

  toggleAuthors() {
    this.showsAuthors = !this.showsAuthors;
    this.draw();
  }

  toggleHeat() {
    const card = this.desk.review?.cards.find(({ key }) => key === this.selected);
    if (!this.showsHeat && !card?.heat)
      return toast("This step has no heat map. A detector gives one for each finding.");
    this.showsHeat = !this.showsHeat;
    this.draw();
  }

  toggleFirst() {
    this.showsFirst = !this.showsFirst;
    this.draw();
  }

  /** @param {Action} action */
  decide(action) {
    if (this.editor) return action === "accept" ? this.editor.element.requestSubmit() : undefined;
    const { card } = this;
    if (!card?.id) return this.#isWritable() ? toast("That checkpoint is not finished yet.") : undefined;
    if (!(action === "accept" && card.decision === "accept")) this.desk.act({ action, checkpoints: [card.id] });
    this.#passOn(card);
  }

  /**
   * @param {boolean} keeps
   * @param {Card} [card] Without one, it is the nearest card with an offer, at or above the selected one.
   */
  decideOffer(keeps, card) {
    const cards = this.desk.review?.cards ?? [];
    const above = cards.slice(0, cards.findIndex(({ key }) => key === this.selected) + 1);
    const id = (card ?? above.findLast(({ offer }) => offer) ?? cards.find(({ offer }) => offer))?.id;
    if (id && this.#isWritable() && this.mayLeave())
      this.desk.act({ action: "correct", checkpoints: [id], edit: { keeps_offer: keeps } });
  }

  /**
   * @param {Card} card
   * @param {NewEdit} edit
   */
  change(card, edit) {
    if (!card.id || !this.mayLeave()) return;
    this.desk.act({ action: "correct", checkpoints: [card.id], edit });
    this.#passOn(card);
  }

  /** Accepts the absent findings. If that leaves no finding undecided, the differential and the final answer go too. */
  acceptNegatives() {
    const open = this.desk.review?.cards.filter((card) => !card.decision) ?? [];
    const findings = open.filter((card) => card.kind === "finding");
    const absent = findings.filter((card) => card.id && card.verdict === "absent");
    const lists = open.filter((card) => ["differential", "summary"].includes(card.kind));
    this.acceptAll(absent.length === findings.length ? [...absent, ...lists] : absent);
  }

  /** @param {Card[]} [cards] Those that were on screen. */
  acceptAll(cards = this.desk.review?.cards ?? []) {
    const checkpoints = cards.flatMap((card) => (card.id && !card.decision ? [card.id] : []));
    if (!checkpoints.length || !this.#isWritable() || !this.mayLeave()) return;
    this.desk.act({ action: "accept_all", checkpoints });
    this.#passOn(cards.findLast((card) => card.id) ?? cards[0]);
  }

  /** The highlight goes back to what was undone, so that the next key acts on that. */
  undo() {
    const { review } = this.desk;
    const [last, left] = [review?.undoable.at(-1), this.#left];
    if (review && review.asked.status !== "open") return toast("Reopen the review to change it.");
    if (!last) {
      const text = `Nothing to undo here.${left ? ` Case ${left.number} is finished; reopen it to change it.` : ""}`;
      return toast(text, { action: left ? ["Go back", () => this.open(left.id)] : undefined });
    }
    if (last.action === "measure") return this.desk.act({ action: "undo" });
    if (!this.#isWritable() || !this.mayLeave()) return;
    this.desk.act({ action: "undo" });
    this.select(last.cards[0] ?? this.selected);
    toast(
      `Undid ${UNDONE[last.action]} ${last.action === "accept_all" ? plural(last.cards.length, "checkpoint") : last.title}.`,
    );
  }

  toggleStream() {
    const activity = this.#isWritable() && this.desk.review?.activity;
    if (activity && activity !== "done")
      this.desk.act({ action: ["active", "paused"].includes(activity) ? "stop" : "resume" });
  }

  correct() {
    if (this.card && !this.editor) this.#edit(new Editor(this, this.card));
  }

  /** @param {NewEdit} [begun] */
  add(begun) {
    if (this.firstRead) this.firstRead.other.focus();
    else if (this.#isWritable() && this.mayLeave()) this.#edit(new Editor(this, null, begun));
  }

  /** @param {NewAct} action What the editor has made. */
  save(action) {
    const card = this.editor?.card;
    this.editor = null;
    this.desk.act(action);
    if (card) this.#passOn(card);
    else this.#added = this.desk.outbox.pending.at(-1)?.act.key;
  }

  closeEditor() {
    this.editor = null;
    this.draw();
  }

  /**
   * @param {string} owner
   * @param {Box[]} boxes
   */
  setBoxes(owner, boxes) {
    const id = this.desk.review?.cards.find((card) => card.key === owner)?.id;
    if (this.editor) this.editor.setBoxes(boxes);
    else if (this.firstRead) this.firstRead.findings.set(owner, boxes);
    else if (id) this.desk.act({ action: "correct", checkpoints: [id], edit: { boxes } });
    this.draw();
  }

  /** @param {ReviewView | null} review */
  #begin(review) {
    this.#reviewId = review?.id;
    this.selected = this.lit = this.editor = this.firstRead = this.#passed = null;
    this.showsHeat = false;
    this.signing.nothingElse.checked = Boolean(review?.nothing_else);
    this.trace.clear();
    this.asking.clear();
  }

  /** @param {Card[]} cards */
  #keepSelection(cards) {
    const index = cards.findIndex((card) => card.key === this.selected);
    if (index >= 0 && this.selected !== this.#passed) return;
    const undecided = [...cards.slice(index + 1), ...cards].find((card) => !card.decision && card.key !== this.#passed);
    this.selected = undecided?.key ?? cards[index]?.key ?? cards.at(-1)?.key ?? null;
    if (undecided) this.#passed = null;
  }

  /** @param {Card} card */
  #passOn(card) {
    this.selected = this.#passed = card.key;
    this.draw();
    this.trace.reveal(this.selected);
  }

  /** @param {Editor} editor */
  #edit(editor) {
    this.editor = editor;
    this.draw();
    editor.focus();
  }

  /**
   * Puts a refused correction's words back in a form.
   * @param {SentAct} act
   */
  #editAgain(act) {
    const cards = this.desk.review?.cards ?? [];
    const card = cards.find(({ id }) => id && act.checkpoints?.includes(id)) ?? this.card;
    if (this.mayLeave()) this.#edit(new Editor(this, act.action === "add" ? null : card, act.edit));
  }

  #isWritable() {
    const { review } = this.desk;
    return review?.asked.status === "open" && review.activity !== "hidden";
  }

  /** @param {string} owner */
  #boxesOf(owner) {
    return this.viewer.marks.filter((mark) => mark.owner === owner).map((mark) => mark.box);
  }

  /**
   * A box goes to the selected checkpoint; where that is about no one place, it begins a missed finding.
   * @param {Box} box
   */
  #addBox(box) {
    const { card, editor, firstRead } = this;
    const owner = editor?.owner ?? (firstRead ? this.selected : card?.is_local && card.key);
    const name = firstRead ? owner : card?.finding?.name;
    // A box that the model only offers gives way to the reader's own.
    const kept = editor || firstRead ? this.#boxesOf(owner || "") : (card?.boxes ?? []);
    if (owner) this.setBoxes(owner, [...kept, { ...box, label: editor ? "" : (name || "region").toLowerCase() }]);
    else if (firstRead) toast("Choose a finding first, then draw its box.");
    else if (this.#isWritable()) this.add({ boxes: [box] });
    else toast("Reopen the review to change it.");
  }

  /**
   * @param {DrawnBox} mark
   * @param {Box | null} box
   */
  #changeBox(mark, box) {
    const boxes = this.#boxesOf(mark.owner);
    if (JSON.stringify(box) === JSON.stringify(boxes[mark.index])) return;
    const card = this.desk.review?.cards.find(({ key }) => key === mark.owner);
    const moved = box ? [afterMove(boxes[mark.index], box, card, this.desk.session.vocabulary.regions)] : [];
    this.setBoxes(mark.owner, boxes.toSpliced(mark.index, 1, ...moved));
  }

  #relabel() {
    const mark = this.viewer.target;
    if (mark) askLabel(mark.box, (label) => this.#changeBox(mark, { ...mark.box, label }));
  }
}
