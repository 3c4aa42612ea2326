/** The Team page: what waits for a coordinator, the batches, and what goes out. */

import { get, post, withQuery } from "../api.js";
import { reviewText } from "../cases/text.js";
import { button, caseNumber, day, h, link, plural, redraw, section, table, when } from "../dom.js";
import { following } from "../following.js";
import { caseLink, casesLink } from "../place.js";
import { complain, dialog, toast } from "../popups.js";
import { askWhereTo, editRules } from "./assigning.js";
import { commentLink } from "./comments.js";
import { exportResults, importBoxes } from "./exchange.js";
import { askForReport, downloadRelease, newRelease, save, saveReport, showAgreement } from "./results.js";

/** @import { Desk } from "../desk.js" */

const SHOWN = 12;

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {string} [kind]
 */
const act = (label, action, kind) => button(label, () => Promise.resolve(action()).catch(complain), { class: kind });

export class TeamPage {
  element = h("main", { class: "sheet team" });
  refresh = following(async () => {
    const team = await get("team");
    const parts = [
      urgent,
      unsettled,
      waiting,
      (/** @type {Team} */ own) => withText(this.desk, own),
      batches,
      releases,
      exchange,
    ];
    redraw(this.element, team, () => parts.map((part) => part(team)));
  });

  /** @param {Desk} desk */
  constructor(desk) {
    this.desk = desk;
  }

  draw() {}
}

/** @param {Team} team */
function urgent({ flags }) {
  const rows = flags.map((flag) => [
    link(caseLink(flag.case_id), flag.number),
    flag.reader,
    when(flag.created_at),
    flag.note,
    act("Dealt with", () => post(`flags/${flag.id}/close`)),
  ]);
  const element = section("Flagged as urgent", [], table(["Case", "By", "When", "Note", ""], rows));
  element.classList.add("urgent");
  return rows.length > 0 && element;
}

/** @param {Team} team */
function unsettled({ unsettled: lines, unsettled_total: total }) {
  const rows = lines
    .slice(0, SHOWN)
    .map((line) => [link(caseLink(line.id), line.number), line.readers.join(", "), line.findings.join(", ")]);
  const all = total > SHOWN && link(casesLink({ disagreement: "not yet settled" }), "Show them all");
  const title = `Readers differ on ${total > 1000 ? "over 1,000 cases" : plural(total, "case")}`;
  return total > 0 && section(title, [all], table(["Case", "Signed by", "Named by any of them"], rows));
}

/** @param {Team} team */
function waiting({ skips, threads }) {
  const skipped = skips.map(({ case_id, user_id, reader, reason, time }) => [
    link(caseLink(case_id), caseNumber(case_id)),
    reader,
    when(time),
    `Skipped: ${reason}`,
    act("Move…", () =>
      askWhereTo(`Case ${caseNumber(case_id)}`, user_id, (to) =>
        post(`cases/${case_id}/skip`, { reader: user_id, to }),
      ),
    ),
  ]);
  const asked = threads.map((one) => [
    link(commentLink(one), [caseNumber(one.case_id), one.about.step].filter(Boolean).join(" ")),
    one.author,
    when(one.created_at),
    one.text.slice(0, 200),
    "",
  ]);
  const rows = [...skipped, ...asked];
  return rows.length > 0 && section("Skips and open comments", [], table(["Case", "By", "When", "", ""], rows));
}

/** @param {Team} team */
function batches(team) {
  const none = h(
    "p",
    { class: "dim" },
    "There is no batch yet. On the Cases page, filter or tick some cases and choose Assign.",
  );
  const actions = [act("Report…", () => askForReport(team.batches)), link("#Cases", "Assign cases")];
  return section(
    "Batches",
    actions,
    team.batches.length ? h("div", { class: "batches" }, team.batches.map(batchCard)) : none,
  );
}

/** @param {Batch} batch */
function batchCard(batch) {
  const { id, name, rules, shares, closed_at } = batch;
  const left = shares.reduce((sum, share) => sum + share.assigned - share.signed, 0);
  const isLate = !closed_at && left > 0 && rules.due !== null && rules.due < new Date().toISOString().slice(0, 10);
  const tags = [
    closed_at && "closed",
    rules.model,
    rules.is_blind && (closed_at ? "was blind" : "blind"),
    rules.read_first && "read first",
    rules.due && `due ${day(rules.due)}`,
  ];
  const close = () => {
    const text = `${left ? `${plural(left, "read")} not signed yet. ` : ""}Its readers will see each other's reads. This cannot be undone.`;
    dialog(`Close ${name}?`, [h("p", {}, text)], {
      label: "Close the batch",
      submit: () => post(`batches/${id}/close`),
      danger: left > 0,
    });
  };
  const rows = shares.map((share) => {
    const open = share.assigned - share.signed;
    const move = async (/** @type {number | null} */ to) =>
      toast(`Moved ${plural(await post(`batches/${id}/move`, { reader: share.user_id, to }), "case")}.`);
    return [
      h(
        "div",
        { class: "row" },
        share.name,
        !share.is_active &&
          h(
            "span",
            { class: "tag warning" },
            open && !closed_at ? `deactivated, with ${open} unsigned` : "deactivated",
          ),
      ),
      h("progress", { value: share.signed, max: share.assigned, "aria-label": share.name }),
      `${share.signed} of ${share.assigned} signed${share.skipped ? `, ${share.skipped} skipped` : ""}`,
      !closed_at &&
        open > 0 &&
        act(
          "Move…",
          () => askWhereTo(`${share.name}'s ${plural(open, "unsigned case")}`, share.user_id, move),
          "quiet",
        ),
    ];
  });
  return h(
    "article",
    {},
    h(
      "header",
      {},
      h("h3", {}, link(casesLink({ batch: id }), name)),
      tags.map((tag) => tag && h("span", { class: `tag ${isLate && tag.startsWith("due") ? "warning" : ""}` }, tag)),
      h("span", { class: "spacer" }),
      act("Agreement", () => showAgreement(batch)),
      act("Report", () => saveReport({ batch: name })),
      act("Bundle", () => save(withQuery("team/bundle", { batch: name }), `batch-${id}.zip`)),
      !closed_at && act("Rules", () => editRules(batch)),
      !closed_at && act("Close", close),
    ),
    table([], rows),
  );
}

/** @param {Team} team */
function releases(team) {
  const rows = team.releases.map((one) => [
    one.name,
    day(one.created_at),
    [one.batch, one.period].filter(Boolean).join(", ") || "all",
    `${plural(one.examples, "example")}, ${plural(one.pairs, "pair")}${one.erased ? `; ${one.erased} erased since` : ""}`,
    Object.entries(one.left_out)
      .flatMap(([why, count]) => (count ? [`${count} ${why.replace("_", " ")}`] : []))
      .join(", "),
    act("Download…", () => downloadRelease(one, team.profiles)),
  ]);
  const none = h("p", { class: "dim" }, "A release freezes signed reviews under a name, for whoever trains on them.");
  const content = rows.length ? table(["Name", "Made", "Of", "Holds", "Left out", ""], rows) : none;
  return section("Releases", [act("New release…", () => newRelease(team.batches))], content);
}

/**
 * @param {Desk} desk
 * @param {Team} team
 */
function withText(desk, { with_text }) {
  const chips = with_text.map((id) => act(caseNumber(id), async () => reviewText(desk, await get(`cases/${id}`))));
  const note = h(
    "p",
    { class: "dim" },
    "Text was found in these cases' films, and is covered in every copy that leaves. Clear a region that names nobody.",
  );
  return chips.length > 0 && section("Covered text", [], h("div", { class: "chips" }, chips), note);
}

/** @param {Team} team */
function exchange(team) {
  const text =
    "Signed diagnoses go out as a spreadsheet, COCO, PDF or DICOM, or back to the PACS. Boxes come in as a reference.";
  const actions = [act("Import boxes…", () => importBoxes()), act("Export…", () => exportResults(team))];
  return section("Other systems", actions, h("p", { class: "dim" }, text));
}
