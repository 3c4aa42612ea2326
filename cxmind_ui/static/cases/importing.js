/** Uploading files one by one, with progress and an outcome for each. */

import { post, request } from "../api.js";
import { button, download, fill, h, plural } from "../dom.js";
import { complain, dialog, messageOf, toast } from "../popups.js";

/** @import { Desk } from "../desk.js" */
/** @import { Picked } from "./picking.js" */

const TABLE = /\.(csv|tsv|xlsx?)$/i;
const SHOWN_ROWS = 300;
const MB = 1e6;
const NAMES_AT_ONCE = 1000;

/** The server keeps its key table for an hour, in memory. */
export const lastImport = { token: "" };

/**
 * @param {Desk} desk
 * @param {Picked[]} picked
 * @param {{overwrite?: boolean, keeps_columns?: boolean, keeps_id?: boolean, only_keys?: boolean}} [options] Whether the table may replace
 *   references and edited notes, whether its other columns are stored, and whether the files are only matched with cases.
 */
export async function importFiles(desk, picked, options = {}) {
  if (!picked.length) return toast("There are no files in that folder.");
  const report = new Report(desk, (more) => importFiles(desk, picked, { ...options, ...more }));
  const { outcomes } = report;
  // A case table applies to the files that come after it.
  const order = (/** @type {Picked} */ { name }) => (TABLE.test(name) ? Number(name.includes("/")) : 2);
  const files = picked.toSorted((a, b) => order(a) - order(b) || a.name.localeCompare(b.name));
  try {
    const token = await report.begin(options);
    for (let start = 0; start < files.length; start += NAMES_AT_ONCE) {
      await post(`imports/${token}/names`, {
        names: files.slice(start, start + NAMES_AT_ONCE).map(({ name }) => name),
      });
    }
    for (const [index, file] of files.entries()) {
      if (!report.dialog.open) break;
      for await (const { outcome, found } of upload(desk, token, file)) {
        report.add(outcome, Math.max(found, outcomes.length + 1) + files.length - index - 1);
      }
    }
    for (const outcome of await post(`imports/${token}/finish`)) report.add(outcome, outcomes.length + 1);
    report.finish("");
  } catch (error) {
    report.finish(`${messageOf(error)} Add the same files again; none is imported twice.`);
  }
  if (!options.only_keys) await openFirst(desk, outcomes);
}

/** @param {string} token An import's. */
export async function saveKey(token) {
  download("key.csv", await (await request(`imports/${token}/key`)).blob());
}

/**
 * @param {Desk} desk
 * @param {object[]} studies What to fetch, one study at a time.
 */
export async function importFromPacs(desk, studies) {
  const report = new Report(desk, () => {});
  try {
    const token = await report.begin({});
    for (const [index, study] of studies.entries()) {
      if (!report.dialog.open) break;
      const sent = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(study) };
      for await (const { outcome } of linesOf(await request(`imports/${token}/pacs`, sent))) {
        if (!outcome.file) throw new Error(outcome.reason);
        report.add(outcome, report.outcomes.length + studies.length - index);
      }
    }
    report.finish("");
  } catch (error) {
    report.finish(`${messageOf(error)} Fetch the same studies again, and it goes on from here.`);
  }
  await openFirst(desk, report.outcomes);
}

/**
 * @param {Desk} desk
 * @param {Outcome[]} outcomes
 */
async function openFirst(desk, outcomes) {
  const first = outcomes.find((outcome) => outcome.result === "imported") ?? outcomes.find((outcome) => outcome.case);
  // A reader who is at work on a case stays on it.
  const { review } = desk;
  const isAtWork =
    review?.asked.status === "open" && (review.done.length > 0 || document.querySelector("#cx form.editor"));
  await (first && !isAtWork ? desk.open(Number(first.case)) : desk.reload()).catch(complain);
  desk.dispatchEvent(new Event("stale"));
}

/**
 * @param {Desk} desk
 * @param {string} token
 * @param {Picked} picked
 * @returns {AsyncGenerator<Line>}
 */
async function* upload(desk, token, { name, file }) {
  /** @type {(reason: string) => Line} */
  const refused = (reason) => ({
    outcome: { file: name, result: "refused", reason, case: null, patient: null, warnings: [], updated: [], kept: [] },
    found: 0,
  });
  const start = await file
    .slice(0, 2)
    .text()
    .catch(() => null);
  if (start === null) return yield refused("It cannot be read from your disk.");
  const limit = start === "PK" ? desk.session.max_zip_bytes : desk.session.max_file_bytes;
  if (file.size > limit)
    return yield refused(`It is larger than the upload limit of ${(limit / MB).toLocaleString("en")} MB.`);

  const headers = { "X-File-Name": encodeURIComponent(name.toWellFormed()) };
  yield* linesOf(await request(`imports/${token}/files`, { method: "POST", headers, body: file }));
}

/**
 * @param {Response} response
 * @returns {AsyncGenerator<Line>}
 */
async function* linesOf(response) {
  const reader = /** @type {ReadableStream<BufferSource>} */ (response.body)
    .pipeThrough(new TextDecoderStream())
    .getReader();
  for (let rest = "", read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line);
  }
}

/** The dialog that shows an import. Closing it stops the import after the current file. */
class Report {
  #bar = h("progress", { "aria-label": "Import" });
  #summary = h("p", { role: "status" }, "Importing…");
  #attention = h("tbody");
  #plain = h("tbody");
  /** @type {Record<string, number>} */
  #counts = {};
  #token = "";
  /** @type {Outcome[]} */
  outcomes = [];

  /**
   * @param {Desk} desk
   * @param {(options: {overwrite?: boolean, keeps_columns?: boolean, keeps_id?: boolean}) => unknown} repeat
   */
  constructor(desk, repeat) {
    const again = (/** @type {Parameters<typeof repeat>[0]} */ options) => () => {
      this.dialog.close();
      repeat(options);
    };
    this.replace = button("Replace what was kept", again({ overwrite: true }), { class: "danger", hidden: true });
    this.keep = button("Keep the other columns", again({ keeps_columns: true }), {
      hidden: true,
      title: "They may identify someone",
    });
    this.keepId = button("Keep the id column", again({ keeps_id: true }), {
      hidden: true,
      title: "It is stored, and goes into every export",
    });
    const title = "From each source to its case. It holds names, IDs and accession numbers.";
    const key =
      desk.session.user.role !== "reader" && button("Key table", () => saveKey(this.#token).catch(complain), { title });
    const others = [
      this.replace,
      this.keep,
      this.keepId,
      key,
      button("Save list", () => download("import.csv", asCsv(this.outcomes))),
    ];
    const table = h("div", { class: "outcomes" }, h("table", {}, this.#attention, this.#plain));
    this.dialog = dialog("Import", [this.#bar, this.#summary, table], {
      others,
      wide: true,
    });
  }

  /** @param {object} options */
  async begin(options) {
    this.#token = lastImport.token = await post("imports", options);
    return this.#token;
  }

  /**
   * @param {Outcome} outcome
   * @param {number} total
   */
  add(outcome, total) {
    this.outcomes.push(outcome);
    this.#counts[outcome.result] = (this.#counts[outcome.result] ?? 0) + 1;
    [this.#bar.max, this.#bar.value] = [total, this.outcomes.length];
    this.#summary.textContent = `Importing: ${this.outcomes.length} of ${total}`;
    const body = outcome.result === "refused" || remarks(outcome).length ? this.#attention : this.#plain;
    if (body.childElementCount >= SHOWN_ROWS) return;
    const detail = outcome.case ? `Case ${outcome.case}` : outcome.reason;
    const warnings = remarks(outcome).map((warning) => h("p", { class: "caution" }, warning));
    const result = h("span", { class: `tag ${outcome.result}` }, outcome.result);
    body.append(h("tr", {}, h("td", {}, result), h("td", {}, outcome.file), h("td", {}, detail, warnings)));
  }

  /** @param {string} problem */
  finish(problem) {
    const counts = Object.entries(this.#counts).map(([result, count]) =>
      ["duplicate", "table"].includes(result) ? plural(count, result) : `${count} ${result}`,
    );
    this.replace.hidden = !this.outcomes.some(({ kept }) => kept.length);
    this.keep.hidden = !this.outcomes.some(({ warnings }) =>
      warnings.some((text) => text.startsWith("These columns are not")),
    );
    this.keepId.hidden = !this.outcomes.some(({ warnings }) =>
      warnings.some((text) => /^These columns are .*[:,] id[,.]/i.test(text)),
    );
    const isCut = this.#attention.childElementCount + this.#plain.childElementCount < this.outcomes.length;
    [this.#bar.max, this.#bar.value] = [1, problem ? 0 : 1];
    const summary = `${problem ? "Stopped" : "Done"}: ${counts.join(", ") || "nothing imported"}.`;
    fill(
      this.#summary,
      summary,
      isCut && " The saved list has every file.",
      " ",
      h("span", { class: "problem" }, problem),
    );
    if (!this.dialog.open) toast(`Import stopped: ${counts.join(", ")}.`);
  }
}

/** @param {Outcome} outcome */
function remarks({ warnings, updated, kept }) {
  return [
    ...warnings,
    ...(updated.length ? [`Updated: ${updated.join(", ")}.`] : []),
    ...(kept.length ? [`Kept, though the table differs: ${kept.join(", ")}.`] : []),
  ];
}

/**
 * An apostrophe keeps a spreadsheet from taking a file's name for a formula.
 * @param {Outcome[]} outcomes
 */
function asCsv(outcomes) {
  const cell = (/** @type {string} */ text) => `"${text.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;
  const rows = outcomes.map((o) => [
    o.file,
    o.result,
    o.case ?? "",
    o.patient ? `P${o.patient}` : "",
    [o.reason, ...remarks(o)].join(" ").trim(),
  ]);
  const lines = [["file", "result", "case", "patient", "message"], ...rows].map((row) => row.map(cell).join(","));
  return new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" });
}
