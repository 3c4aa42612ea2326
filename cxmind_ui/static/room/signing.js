/** The foot of the reading panel: what can be done to the review as a whole. */

import { request, withQuery } from "../api.js";
import { button, check, h, redraw } from "../dom.js";
import { complain, dialog, toast } from "../popups.js";
import { save } from "../team/results.js";
import { askSkipReason, confirmSigning, showHistory, signingCautions } from "./dialogs.js";

/** @import { Room } from "./room.js" */

export class SigningBar {
  element = h("footer", { class: "signing" });
  nothingElse = h("input");
  #withNotes = h("input");
  #room;

  /** @param {Room} room */
  constructor(room) {
    this.#room = room;
    for (const box of [this.nothingElse, this.#withNotes]) box.addEventListener("click", () => box.blur());
    this.nothingElse.addEventListener("change", () => this.nothingElse.checked && room.acceptNegatives());
  }

  /** @param {ReviewView | null} review */
  draw(review) {
    const { desk, firstRead } = this.#room;
    const canAccept = review?.cards.some((card) => card.id && !card.decision);
    const state = [
      review?.id,
      review?.asked,
      review?.activity,
      review?.undoable.length,
      canAccept,
      firstRead?.findings.size,
      desk.outbox.pending.length > 0 && review?.asked.status,
    ];
    redraw(this.element, state, () => {
      if (!review) return [];
      if (review.asked.status !== "open") return this.#finished(review);
      return review.activity === "hidden" ? this.#hidden() : this.#open(review, Boolean(canAccept));
    });
  }

  toggleNothingElse() {
    if (this.nothingElse.isConnected) this.nothingElse.click();
    else toast("“Nothing else” is affirmed on an open diagnosis.");
  }

  /** @param {boolean} movesOn */
  sign(movesOn) {
    const room = this.#room;
    const { review } = room.desk;
    if (review?.asked.status === "open" && review.activity === "hidden") return toast("Commit your own read first.");
    if (!review || !room.mayLeave()) return;
    if (review.asked.status !== "open") return room.next();
    const required =
      review.asked.question.kind === "diagnosis"
        ? (room.desk.case?.batches.flatMap(({ rules }) => rules.findings) ?? [])
        : [];
    const unanswered = required.filter((name) => {
      const card = review.cards.find(({ finding }) => finding?.name === name);
      return card ? !card.decision : !this.nothingElse.checked;
    });
    if (unanswered.length)
      return toast(
        `This batch asks for a verdict on: ${unanswered.join(", ")}. Decide or add each, or tick “Nothing else”.`,
      );
    const finish = () => {
      room.desk.act({ action: "sign", nothing_else: this.nothingElse.checked });
      room.hint.dismiss();
      if (movesOn) room.next();
    };
    const open = review.cards.filter((card) => !card.decision);
    const cautions = signingCautions(review);
    if (open.length || cautions.length) confirmSigning(open, cautions, finish, () => room.acceptAll(open));
    else finish();
  }

  skip() {
    const room = this.#room;
    if (room.desk.review?.asked.status !== "open" || (room.editor && !room.mayLeave())) return;
    const isWhole = room.desk.review.asked.question.kind === "diagnosis";
    askSkipReason(isWhole ? "case" : "question", (note) => {
      room.desk.act({ action: "skip", note });
      if (isWhole) room.next();
    });
  }

  /**
   * @param {ReviewView} review
   * @param {boolean} canAccept
   */
  #open(review, canAccept) {
    const room = this.#room;
    const isRunning = ["active", "paused"].includes(review.activity);
    const nothingElse = check("Nothing else", this.nothingElse);
    nothingElse.append(
      h("kbd", { "aria-hidden": "true" }, "O"),
      h("small", { class: "dim" }, "Accepts the absent steps, and records unlisted findings as absent."),
    );
    nothingElse.classList.add("nothing-else");
    return [
      row(
        button("+ Missed finding", () => room.add(), { key: "A" }),
        button("Accept all", () => room.acceptAll(), { key: "⇧A", disabled: !canAccept }),
        button("Undo", () => room.undo(), { title: "Ctrl+Z", disabled: !review.undoable.length }),
        review.activity === "done"
          ? button("Re-read", () => room.desk.act({ action: "read_again" }), {
              title: "Read again, keeping your decisions",
            })
          : button(isRunning ? "Stop" : "Resume", () => room.toggleStream(), { key: "S" }),
      ),
      review.asked.question.kind === "diagnosis" && nothingElse,
      row(
        h("span", { class: "spacer" }),
        button("Skip", () => this.skip(), { title: "Skip, with a reason (K)" }),
        button("Sign", () => this.sign(false), { title: "Sign and stay on this case (Shift+N)" }),
        button("Sign and next", () => this.sign(true), { class: "primary", key: "N" }),
      ),
    ];
  }

  #hidden() {
    const { firstRead } = this.#room;
    const label = firstRead?.findings.size ? "Commit and reveal" : "No finding: commit and reveal";
    return row(
      button("Skip", () => this.skip()),
      h("span", { class: "spacer" }),
      button(label, () => firstRead?.commit(), { class: "primary", key: "⇧⏎" }),
    );
  }

  /** @param {ReviewView} review */
  #finished(review) {
    const room = this.#room;
    const disabled = review.asked.status !== "signed" || room.desk.outbox.pending.length > 0;
    const path = (/** @type {string} */ format) =>
      withQuery(`reviews/${review.id}/report.${format}`, { with_notes: this.#withNotes.checked });
    const { kind } = review.asked.question;
    const name = `case-${room.desk.case?.number}${kind === "diagnosis" ? "" : `-${kind}-${review.id}`}`;
    const saveAs = (/** @type {string} */ format) => () => save(path(format), `${name}.${format}`).catch(complain);
    return [
      row(
        button("Copy as text", () => copyReport(path("txt")).catch(complain), { disabled }),
        button("Save report", saveAs("html"), { disabled }),
        button("PDF", saveAs("pdf"), { disabled }),
        button("History", () => showHistory(review).catch(complain)),
      ),
      row(
        button("Reopen", () => room.desk.act({ action: "reopen" })),
        Boolean(room.desk.case?.notes.indication) && check("With the indication", this.#withNotes),
        h("span", { class: "spacer" }),
        button("Next case", () => room.next(), { class: "primary", key: "N" }),
      ),
    ];
  }
}

/** @param {(HTMLElement | false)[]} children */
function row(...children) {
  return h("div", { class: "row" }, children);
}

/**
 * Browsers offer the clipboard only on localhost and HTTPS, so elsewhere the text is shown for copying.
 * @param {string} path
 */
async function copyReport(path) {
  const text = await (await request(path)).text();
  try {
    await navigator.clipboard.writeText(text);
    toast("The report is on the clipboard.");
  } catch {
    const area = h("textarea", { rows: 16, readonly: true, autofocus: true, "aria-label": "Report" }, text);
    dialog("Copy the report", [area], { wide: true });
    area.select();
  }
}
