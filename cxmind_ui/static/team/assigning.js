/** Handing cases to readers, and a batch's rules. */

import { get, post } from "../api.js";
import { check, field, h, plural, select } from "../dom.js";
import { readerList } from "../people/choosing.js";
import { dialog, toast } from "../popups.js";
import { choiceForm } from "./choosing.js";

/** Coordinators may read too. */
export async function activePeople() {
  const { people } = await get("people");
  return people.filter((person) => person.is_active);
}

/**
 * @param {number[]} cases Those that are ticked.
 * @param {Partial<Filters>} filters What is assigned if none is.
 * @param {{name?: string, model?: string}} [suggested]
 */
export async function assignCases(cases, filters, suggested = {}) {
  const [count, people, batches, { recorded_models, auth_mode }, { judged }] = await Promise.all([
    post("handouts/count", { cases, filters }),
    activePeople(),
    get("batches"),
    get("session"),
    get("errors/models"),
  ]);
  if (!count) return toast("No case matches, so there is nothing to assign.");
  const open = batches
    .filter((batch) => !batch.closed_at)
    .map(({ id, name }) => /** @type {[string, string]} */ ([String(id), name]));
  const target = select([["", "A new batch"], ...open], "", { onchange: () => (fresh.hidden = Boolean(target.value)) });
  const [list, name, rules] = [
    readerList(people, []),
    h("input", { maxlength: 80, autofocus: true, value: suggested.name }),
    rulesForm(null, recorded_models, suggested.model),
  ];
  const relabel = (/** @type {number} */ taken) =>
    form.querySelector("footer .primary")?.replaceChildren(`Assign ${plural(taken, "case")}`);
  const choice = choiceForm(count, judged, relabel);
  const fresh = h("div", { class: "stack" }, field("Name", name), choice.fields, ...rules.fields);
  const submit = async () => {
    if (!(target.value || name.value.trim())) throw new Error("Give the batch a name.");
    const body = { readers: list.chosen(), cases, filters, name: name.value, rules: rules.value() };
    const taken = target.value
      ? await post(`batches/${Number(target.value)}/cases`, body)
      : await post("handouts", { ...body, choice: choice.value() });
    toast(`Assigned ${plural(taken, "case")}.`);
  };
  const readers = auth_mode === "accounts" && [h("b", {}, "Readers"), list.element];
  const title = `Assign ${plural(count, "case")}`;
  const form = dialog(title, [open.length > 0 && field("To", target), fresh, readers], {
    label: title,
    submit,
    wide: true,
  });
}

/** @param {Batch} batch */
export function editRules(batch) {
  const rules = rulesForm(batch.rules, batch.rules.model ? [batch.rules.model] : []);
  dialog(batch.name, rules.fields, {
    label: "Save",
    submit: () => post(`batches/${batch.id}/rules`, rules.value()),
    wide: true,
  });
}

/**
 * @param {string} title
 * @param {number} reader Whose cases they are.
 * @param {(to: number | null) => Promise<unknown>} move
 */
export async function askWhereTo(title, reader, move) {
  const others = (await activePeople()).filter(({ id }) => id !== reader);
  const to = select(
    [["", "Nobody: take back"], ...others.map(({ id, name }) => /** @type {[string, string]} */ ([String(id), name]))],
    "",
  );
  dialog(title, [field("Give to", to)], { label: "Move", submit: () => move(Number(to.value) || null) });
}

/**
 * @param {Rules | null} old Of a batch that exists, whose blinding, model and reads per case are fixed.
 * @param {string[]} recorded
 * @param {string} [suggested]
 */
function rulesForm(old, recorded, suggested = "") {
  const model = select([["", "The served model"], ...recorded], old?.model ?? suggested, { disabled: old !== null });
  const reads = h("input", {
    type: "number",
    min: 1,
    value: old?.reads_per_case,
    placeholder: "every reader",
    disabled: old !== null,
  });
  const due = h("input", { type: "date", value: old?.due });
  const instructions = h("textarea", { rows: 2, maxlength: 4000 }, old?.instructions);
  const findings = h("input", { value: old?.findings.join(", "), placeholder: "Such as: Pneumothorax, Effusion" });
  const [first, blind] = [
    h("input", { checked: old?.read_first }),
    h("input", { checked: old?.is_blind, disabled: old !== null }),
  ];
  return {
    fields: [
      h("div", { class: "fields" }, field("Reads per case", reads), field("Due", due)),
      recorded.length > 0 && field("Model. With a recorded one, only the cases that it has read are taken", model),
      field("Instructions", instructions),
      field("Findings that every reader must answer", findings),
      check("Read first: readers commit their own findings before they see the model's", first),
      check("Blind: no reader learns of the reference or of a colleague's read until the batch is closed", blind),
    ],
    value: () => ({
      reads_per_case: Number(reads.value) || null,
      due: due.value || null,
      instructions: instructions.value,
      findings: findings.value.split(/[,;]/),
      read_first: first.checked,
      is_blind: blind.checked,
      model: model.value,
    }),
  };
}
