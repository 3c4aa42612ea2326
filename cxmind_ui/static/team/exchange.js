/** Signed reviews out to other systems, and boxes in from them. */

import { request, upload, withQuery } from "../api.js";
import { check, download, field, h, select } from "../dom.js";
import { confirmed, dialog, toast } from "../popups.js";
import { selectionForm } from "./results.js";

/** @type {[string, string][]} */
const FORMATS = [
  ["xlsx", "Excel workbook: a row for each case, reader and finding"],
  ["csv", "The same as CSV"],
  ["coco", "COCO JSON, with the films as PNG"],
  ["pdf", "A PDF report of each review"],
  ["dicom", "DICOM structured reports and presentation states"],
];

/** @param {Team} team */
export async function exportResults({ batches, has_pacs }) {
  const [form, key] = [await selectionForm(batches), h("input", { type: "file", accept: ".csv" })];
  const keyField = field("The import's key table, if the link to the sources was off", key);
  const notes = h("input");
  const notesField = check("Include the clinical notes, which may name people", notes);
  const onchange = () => {
    keyField.hidden = !["dicom", "pacs"].includes(format.value);
    notesField.hidden = format.value !== "pdf";
  };
  const format = select(has_pacs ? [...FORMATS, ["pacs", "Send those DICOM objects to the PACS"]] : FORMATS, "xlsx", {
    onchange,
  });
  onchange();
  const submit = async () => {
    const sent = { method: "POST", body: key.files?.[0] ?? new Blob() };
    if (format.value === "pacs") {
      const answer = await confirmed((isSure) =>
        request(withQuery("pacs/reports/files", { ...form.value(), confirmed: isSure }), sent),
      );
      return toast(await answer.json());
    }
    const answer = await request(
      withQuery("results/files", { ...form.value(), format: format.value, with_notes: notes.checked }),
      sent,
    );
    download(`reviews-${format.value}.zip`, await answer.blob());
    return toast(`Exported ${answer.headers.get("X-Tally")}.`);
  };
  dialog("Export signed diagnoses", [field("As", format), form.fields, keyField, notesField], {
    label: "Export",
    submit,
  });
}

/**
 * @param {{study?: number, arm?: string}} [target] Without one, they become the cases' reference.
 * @param {() => unknown} [done]
 */
export function importBoxes(target = {}, done = () => {}) {
  const file = h("input", { type: "file", accept: ".json,.xml,.csv,.tsv,.xlsx", required: true });
  const key = h("input", { type: "file", accept: ".csv" });
  const title = target.arm ? "Boxes as this arm's outputs" : "Boxes as the reference";
  const submit = async () => {
    const parts = [key.files?.[0] ?? new Blob(), file.files?.[0] ?? new Blob()];
    const [both, query] = [new File(parts, "boxes"), { ...target, key_bytes: parts[0].size }];
    const { summary, remarks, consequences, picture } = await upload(withQuery("boxes/preview/files", query), both);
    const store = async () => {
      toast(await upload(withQuery("boxes/files", { ...query, confirmed: Boolean(consequences) }), both));
      await done();
    };
    const shown = [
      h("p", {}, `${summary} Check that these lie where they should.`),
      h("img", {
        class: "contact-sheet",
        src: `data:image/jpeg;base64,${picture}`,
        alt: "Some of the boxes on their films",
      }),
      remarks.map((remark) => h("p", { class: "dim" }, remark)),
      consequences && h("p", { class: "caution" }, consequences),
    ];
    dialog(title, shown, {
      label: consequences ? "Replace" : "Store",
      submit: store,
      danger: Boolean(consequences),
      wide: true,
    });
  };
  const body = [
    field("A table, COCO JSON, or an export of CVAT, Label Studio or Roboflow", file),
    field("The import's key table, if its films are not found by their names", key),
  ];
  dialog(title, body, { label: "Preview", submit });
}
