/** The dialog in which a coordinator rules on a step. */

import { post } from "../api.js";
import { field, h, select, when } from "../dom.js";
import { dialog } from "../popups.js";

const WITH_VERDICTS = ["finding", "option", "yes_no"];

/**
 * @param {number} caseId
 * @param {string} title
 * @param {Step} step
 * @param {ReadView[]} reads The reviews whose side, boxes and words could stand.
 * @param {{question?: Question, ruled?: Ruling}} about `ruled` is the ruling that stands, if there is one.
 */
export function settle(caseId, title, step, reads, { question, ruled }) {
  const hasVerdict = WITH_VERDICTS.includes(step.kind);
  const verdict = select(
    [["", "Choose…"], "present", "absent", "unsure"],
    hasVerdict ? (ruled?.verdict ?? "") : "present",
    {
      required: true,
      autofocus: true,
    },
  );
  const choices = reads.map(({ id, reader, cards }) => {
    const said = cards.find(({ key }) => key === `${step.kind}:${step.subject}`);
    return /** @type {[string, string]} */ ([
      String(id),
      `${reader}: ${(hasVerdict ? said?.title : said?.words)?.slice(0, 80) ?? ""}`,
    ]);
  });
  const whose = select([["", hasVerdict ? "Leave that open" : "Choose…"], ...choices], String(ruled?.review_id ?? ""), {
    required: !hasVerdict,
  });
  const submit = () =>
    post(`cases/${caseId}/settle`, {
      step,
      question,
      verdict: verdict.value || undefined,
      review: (verdict.value === "present" && Number(whose.value)) || null,
    });
  const body = [
    ruled && h("p", {}, `Settled by ${ruled.by}, ${when(ruled.time)}.`),
    hasVerdict && field("It is", verdict),
    reads.length > 0 &&
      field(hasVerdict ? "If present, whose side, severity and boxes are right?" : "Whose words are right?", whose),
    h(
      "p",
      { class: "dim" },
      "Studies, evaluation and training use this in place of the readers' votes. Whatever is left open is not trained on, and stays in the queue.",
    ),
  ];
  dialog(`Settle ${title}`, body, { label: "Settle", submit });
}
