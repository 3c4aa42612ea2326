/** What leaves the team's reviews: agreement, the group's report, and releases. */

import { get, post, request, withQuery } from "../api.js";
import { check, day, download, field, h, select, table } from "../dom.js";
import { dialog, toast } from "../popups.js";

/**
 * @param {string} path
 * @param {string} name
 */
export async function save(path, name) {
  download(name, await (await request(path)).blob());
}

/** @param {Batch} batch */
export async function showAgreement(batch) {
  const { columns, rows, note } = await get(withQuery("team/agreement", { batch: batch.name }));
  const body = [rows.length > 0 && table(columns, rows), h("p", { class: "dim" }, note)];
  dialog(`Agreement in ${batch.name}`, body, { wide: true });
}

/**
 * The fields that choose among signed reviews.
 * @param {Batch[]} batches
 */
export async function selectionForm(batches) {
  const batch = select([["", "Any"], ...batches.map(({ name }) => name)], "");
  const { people } = await get("people");
  const reader = select([["", "Any"], ...people.map(({ name }) => name)], "");
  const [since, until] = [h("input", { type: "date" }), h("input", { type: "date" })];
  return {
    fields: [
      h("div", { class: "fields" }, field("Batch", batch), field("Reader", reader)),
      h("div", { class: "fields" }, field("Signed from", since), field("To", until)),
    ],
    value: () => ({ batch: batch.value, reader: reader.value, since: since.value || null, until: until.value || null }),
  };
}

/** @param {Record<string, unknown>} selection */
export function saveReport(selection) {
  return save(withQuery("team/report", selection), `report-${new Date().toISOString().slice(0, 10)}.html`);
}

/** @param {Batch[]} batches */
export async function askForReport(batches) {
  const form = await selectionForm(batches);
  dialog("Report for the group", form.fields, { label: "Download", submit: () => saveReport(form.value()) });
}

/** @param {Batch[]} batches */
export async function newRelease(batches) {
  const [form, name] = [await selectionForm(batches), h("input", { required: true, maxlength: 64, autofocus: true })];
  const submit = async () => toast(await post("releases", { name: name.value.trim(), selection: form.value() }));
  const note = h(
    "p",
    { class: "dim" },
    "It freezes the signed reviews of training patients. Comments are never in it.",
  );
  dialog("New release", [field("Name", name), form.fields, note], { label: "Release", submit });
}

/**
 * @param {Manifest} release
 * @param {string[]} profiles
 */
export function downloadRelease({ name, created_at }, profiles) {
  const [format, profile] = [
    select(["traces", "pairs", "messages", "swift", "trl", "easyr1", "verl"], "traces"),
    select(profiles, "smolvlm"),
  ];
  const notes = h("input");
  const submit = () =>
    save(
      withQuery(`releases/${name}`, { format: format.value, profile: profile.value, with_notes: notes.checked }),
      `${name}.zip`,
    );
  const fields = h("div", { class: "fields" }, field("Format", format), field("Model family", profile));
  dialog(
    `${name}, of ${day(created_at)}`,
    [fields, check("Include the clinical notes, which may name people", notes)],
    { label: "Download", submit },
  );
}
