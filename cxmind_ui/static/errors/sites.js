/** Pooling hospitals that cannot send films: this site's counts, and several sites' as one report. */

import { get, request, withQuery } from "../api.js";
import { download, field, h } from "../dom.js";
import { dialog } from "../popups.js";

/** @param {string} model */
export function saveCounts(model) {
  const site = h("input", { required: true, maxlength: 80, autofocus: true });
  const submit = async () => {
    const counts = await get(withQuery("errors/counts", { model, site: site.value }));
    download("counts.json", new Blob([JSON.stringify(counts)]));
  };
  const note =
    "The file has counts by finding, view, sex and age band. It has no film, no free text and no row for a patient, and counts from 1 to 4 are suppressed.";
  dialog(`Counts of ${model}`, [field("This site's name", site), h("p", { class: "dim" }, note)], {
    label: "Download",
    submit,
  });
}

export function poolSites() {
  const chosen = h("input", { type: "file", accept: ".json", multiple: true, required: true });
  const submit = async () => {
    const texts = [...(chosen.files ?? [])].map(async (file, place) => [
      `${place + 1}. ${file.name}`,
      await file.text(),
    ]);
    const body = JSON.stringify({ files: Object.fromEntries(await Promise.all(texts)) });
    download("pooled.zip", await (await request("errors/pool/files", { method: "POST", body })).blob());
  };
  const note = h("p", { class: "dim" }, "Each site counts once, with its newest file. Nothing is stored here.");
  dialog("Pool several sites", [field("Each site's counts", chosen), note], { label: "Download the report", submit });
}
