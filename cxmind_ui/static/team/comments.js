/** Comments and tags on a case. */

import { newKey, post } from "../api.js";
import { button, check, field, h, link, select, when } from "../dom.js";
import { caseLink } from "../place.js";
import { complain, dialog } from "../popups.js";

const USUAL_TAGS = ["teaching case", "failure mode", "poor quality"];

/**
 * @param {number} caseId
 * @param {{review?: number, card?: Card, number?: number, thread?: number, mayReturn?: boolean, isReturn?: boolean}} [on]
 */
export function writeComment(caseId, { review, card, number, thread, mayReturn, isReturn } = {}) {
  const [key, text, returns] = [
    newKey(),
    h("textarea", { rows: 4, required: true, maxlength: 4000, autofocus: true }),
    h("input"),
  ];
  const boxes = card?.boxes ?? [];
  const on = select(
    [
      ["", "The whole step"],
      ...boxes.map((box, index) => /** @type {[string, string]} */ ([String(index), `Its box: ${box.label}`])),
    ],
    "",
  );
  const submit = () => {
    const about = {
      review_id: review ?? null,
      step: card?.title ?? "",
      number: number ?? 0,
      box: on.value ? boxes[Number(on.value)] : null,
    };
    return post(`cases/${caseId}/comments`, {
      key,
      text: text.value,
      about,
      thread,
      returns: isReturn || returns.checked,
    });
  };
  const body = [
    field(isReturn ? "Why should the reader look again?" : "Comment", text),
    boxes.length > 0 && field("On", on),
    mayReturn && check("Return the case to its reader", returns),
    h("p", { class: "dim" }, "Comments are for people. They are never trained on or exported."),
  ];
  const title = isReturn ? "Return to the reader" : thread ? "Reply" : `Comment on ${card?.title ?? "this case"}`;
  dialog(title, body, { label: isReturn ? "Return the case" : "Send", submit });
}

/**
 * @param {CaseReads} reads
 * @param {(comment: CaseComment) => void} [point] Shows the box that a comment is on.
 */
export function threads({ case: { id }, comments, reads }, point) {
  const said = (/** @type {CaseComment} */ one) =>
    h(
      "p",
      { class: "written" },
      h("b", {}, one.author),
      h("span", { class: "dim" }, ` ${when(one.created_at)}\n`),
      one.text,
    );
  return comments
    .filter((one) => one.thread === null)
    .map((first) => {
      const { review_id, step, box } = first.about;
      const on = [reads.find((read) => read.id === review_id)?.reader, step].filter(Boolean).join(": ");
      const resolve = () =>
        post(`cases/${id}/comments/${first.id}`, { is_resolved: !first.is_resolved }).catch(complain);
      return h(
        "article",
        { class: `thread ${first.is_resolved ? "resolved" : ""}` },
        h(
          "div",
          { class: "tags" },
          on && h("span", { class: "tag" }, link(commentLink(first), on)),
          first.returned_to && h("span", { class: "tag warning" }, "returned to its reader"),
        ),
        [first, ...comments.filter((one) => one.thread === first.id)].map(said),
        h(
          "div",
          { class: "row" },
          button("Reply", () => writeComment(id, { thread: first.id }), { class: "quiet" }),
          button(first.is_resolved ? "Reopen" : "Resolve", resolve, { class: "quiet" }),
          box && point && button("Show its box", () => point(first), { class: "quiet" }),
        ),
      );
    });
}

/** @param {CaseComment} comment */
export function commentLink({ case_id, about: { review_id, number } }) {
  return review_id ? (number ? caseLink(case_id, review_id, number) : caseLink(case_id, review_id)) : caseLink(case_id);
}

/** @param {CaseView} open */
export function tagChips({ id, tags }) {
  const set = (/** @type {string} */ tag, /** @type {boolean} */ is_on) => post(`cases/${id}/tags`, { tag, is_on });
  const add = () => {
    const input = h("input", { required: true, maxlength: 60, autofocus: true });
    const choose = (/** @type {string} */ tag) => set(tag, true).then(() => element.close(), complain);
    const usual = h(
      "div",
      { class: "chips" },
      USUAL_TAGS.map((tag) => button(tag, () => choose(tag))),
    );
    const element = dialog("Tag this case", [usual, field("Or another tag", input)], {
      label: "Tag",
      submit: () => set(input.value, true),
    });
  };
  return h(
    "div",
    { class: "chips" },
    tags.map((tag) =>
      button(`${tag} ×`, () => set(tag, false).catch(complain), { class: "quiet own", title: "Take this tag off" }),
    ),
    button("+ Tag", add, { class: "quiet" }),
  );
}
