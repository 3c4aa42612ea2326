/** Searching the PACS, looking at what it has, and fetching it. */

import { post, request } from "../api.js";
import { button, day, field, fill, h, select, table } from "../dom.js";
import { dialog, messageOf } from "../popups.js";
import { importFromPacs } from "./importing.js";

/** @import { Desk } from "../desk.js" */

const MOST_STUDIES = 500;

/** @param {Desk} desk */
export function searchPacs(desk) {
  const [since, until] = [h("input", { type: "date" }), h("input", { type: "date" })];
  const [patient, accession] = [
    h("input", { autofocus: true, autocomplete: "off" }),
    h("input", { autocomplete: "off" }),
  ];
  const modality = select([["", "CR and DX"], "CR", "DX"], "");
  const priors = select(
    [
      ["0", "None"],
      ["1", "The latest"],
      ["3", "Up to 3"],
      ["20", "Up to 20"],
    ],
    "1",
  );
  const [status, list, picture] = [
    h("p", { class: "dim", role: "status" }, "Search by any of these."),
    h("div", { class: "outcomes" }),
    h("img", { alt: "", hidden: true }),
  ];
  const failed = (/** @type {unknown} */ error) => fill(status, h("span", { class: "problem" }, messageOf(error)));
  const preview = async (/** @type {string} */ study) => {
    const body = JSON.stringify({ study, modality: modality.value });
    const answer = await request("pacs/preview", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body,
    });
    URL.revokeObjectURL(picture.src);
    [picture.src, picture.hidden] = [URL.createObjectURL(await answer.blob()), false];
  };
  const row = (/** @type {PacsStudy} */ one) => [
    h("input", { type: "checkbox", value: one.uid, checked: one.is_chest, "aria-label": `Study ${one.accession}` }),
    /^\d{8}$/.test(one.date) ? day(one.date.replace(/(....)(..)/, "$1-$2-")) : one.date,
    one.patient,
    one.name.replaceAll("^", " "),
    one.accession,
    one.description,
    button("Preview", () => preview(one.uid).catch(failed), { class: "quiet" }),
  ];
  const ticks = () => [.../** @type {NodeListOf<HTMLInputElement>} */ (list.querySelectorAll("tbody input"))];
  const tickAll = () => {
    const all = h("input", { type: "checkbox", "aria-label": "Tick every study" });
    all.onchange = () => {
      for (const box of ticks()) box.checked = all.checked;
    };
    return all;
  };
  const search = async () => {
    [status.textContent, picture.hidden] = ["Searching…", true];
    fill(list);
    const wanted = {
      since: since.value || null,
      until: until.value || null,
      modality: modality.value,
      patient: patient.value,
      accession: accession.value,
    };
    const found = await post("pacs/search", wanted);
    const more = `Over ${MOST_STUDIES} studies match, and the first are shown. Narrow the search for the rest.`;
    status.textContent =
      found.length > MOST_STUDIES ? more : found.length ? `${found.length} found.` : "No study matches.";
    fill(
      list,
      found.length > 0 &&
        table(
          [tickAll(), "Date", "Patient ID", "Name", "Accession", "Description", ""],
          found.slice(0, MOST_STUDIES).map(row),
        ),
    );
  };
  const submit = () => {
    const studies = ticks()
      .filter((box) => box.checked)
      .map((box) => box.value);
    if (!studies.length) throw new Error("Search, and tick the studies to fetch.");
    importFromPacs(
      desk,
      studies.map((study) => ({ wanted: { study, modality: modality.value }, priors: Number(priors.value) })),
    );
  };
  const go = button("Search", () => search().catch(failed));
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    go.click();
  };
  const filters = [
    field("Patient ID", patient),
    field("Accession", accession),
    field("From", since),
    field("To", until),
    field("Modality", modality),
    go,
  ];
  const body = [
    h("div", { class: "pacs-filters", onkeydown }, filters),
    status,
    h("div", { class: "pacs-found" }, list, picture),
    field("Earlier chest films of the same patients", priors),
  ];
  dialog("From the PACS", body, { label: "Fetch the ticked studies", submit, wide: true }).classList.add("pacs");
}
