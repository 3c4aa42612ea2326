/** What an administrator can do to a patient: correct their split or their cases, and erase them. */

import { get, post } from "../api.js";
import { button, field, h, plural, select, table, when } from "../dom.js";
import { dialog, postAsking, toast } from "../popups.js";
import { forgetFilms } from "../viewer/film.js";

/** @param {CaseLine} line */
export async function correctPatient(line) {
  const patient = await get(`patients/${line.patient}`);
  const own = `P${patient.id}`;
  const oninput = () => (split.disabled = owner.value.trim().toUpperCase() !== own);
  const owner = h("input", { value: own, required: true, pattern: " *([Pp]?[0-9]{1,9}|[Nn]ew) *", oninput });
  const split = select(["train", "val", "test"], patient.split);
  const submit = async () => {
    if (split.disabled) {
      const number = owner.value.match(/\d+/)?.[0];
      const now = await postAsking(`cases/${line.id}/patient`, { patient: number ? Number(number) : null });
      toast(`Case ${line.number} belongs to P${now}.`);
    } else await postAsking(`patients/${patient.id}/split`, { split: split.value });
  };
  const body = [
    field(`Case ${line.number} belongs to (another patient's number, or “new”)`, owner),
    field(`Split of ${own}, who has ${plural(patient.cases.length, "case")}`, split),
    h("p", { class: "dim" }, "A case that moves takes its new patient's split, and stops hanging as a prior."),
    table(
      [],
      patient.corrections.map(({ time, user, description }) => [when(time), user, description]),
    ),
  ];
  const erase = () => {
    element.close();
    erasePatient(patient.id);
  };
  const element = dialog(`Patient ${own}`, body, { label: "Save", submit, others: [button("Erase patient", erase)] });
}

/** @param {number} id */
function erasePatient(id) {
  const submit = async () => {
    const erased = await post(`patients/${id}/erase`);
    forgetFilms();
    const marked = erased.marked_models.length ? ` Marked as trained on them: ${erased.marked_models.join(", ")}.` : "";
    toast(`Erased ${plural(erased.cases, "case")} with ${plural(erased.images, "image")}.${marked}`);
  };
  const text =
    "All of this patient's cases, images, readings and decisions are deleted, for every reader. Models that were " +
    "trained on them are marked. Files that you have exported are not reached. This cannot be undone.";
  dialog(`Erase patient P${id}?`, [h("p", {}, text)], { label: "Erase", submit, danger: true });
}
