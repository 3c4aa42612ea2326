/** A draft's arms, and getting their outputs. */

import { newKey, upload } from "../api.js";
import { button, field, h, heading, pickFile, plural, select, table } from "../dom.js";
import { complain, dialog, toast } from "../popups.js";
import { importBoxes } from "../team/exchange.js";

/** @import { StudiesPage } from "./page.js" */
/** @typedef {(change: (design: Design) => Partial<Design>) => Promise<unknown>} EditDesign */

/** @type {Record<ArmSource, string>} */
const SOURCES = {
  model: "A model version",
  imported: "Another system's outputs, or reports, from a table",
  reports: "The reports that came with the cases",
};

/**
 * @param {StudiesPage} page
 * @param {StudyView} view
 * @param {EditDesign} edit
 */
export function armsOf(page, view, edit) {
  const { design, is_joined } = view.study;
  const isGenerating = view.job?.state === "running";
  const count = (/** @type {Arm} */ arm) => view.outputs[arm.key] ?? 0;
  const rows = design.arms.map((arm) => {
    const remove = () => edit(({ arms }) => ({ arms: arms.filter(({ key }) => key !== arm.key) })).catch(complain);
    const actions = [
      arm.source === "imported" && button("Import table", () => importTable(page, arm)),
      arm.source === "imported" &&
        button("Boxes…", () => importBoxes({ study: view.study.id, arm: arm.key }, page.refresh), { class: "quiet" }),
      !is_joined && button("Edit", () => editArm(page, arm, edit), { class: "quiet" }),
      !is_joined && button("Remove", remove, { class: "quiet" }),
    ];
    const isWhole = view.cases.length > 0 && count(arm) === view.cases.length;
    const made = h("span", { class: isWhole ? "good" : "dim" }, `${count(arm)} of ${view.cases.length}`);
    return [arm.name, arm.model || SOURCES[arm.source], made, h("div", { class: "row end" }, actions)];
  });
  const lacksSome = design.arms.some((arm) => arm.model && count(arm) < view.cases.length);
  const generate = button(
    isGenerating ? "Generating…" : "Generate outputs",
    () => page.take("generate").catch(complain),
    {
      class: "primary",
      disabled: isGenerating,
    },
  );
  return [
    heading("Arms", [
      isGenerating && button("Cancel", () => page.take("cancel").catch(complain)),
      lacksSome && generate,
      !is_joined && button("+ Add arm", () => editArm(page, null, edit)),
    ]),
    rows.length
      ? table(["Name", "Source", "Outputs", ""], rows)
      : h("p", { class: "dim" }, "An arm is one source of outputs. Readers never see its name."),
    lacksSome &&
      !isGenerating &&
      view.job?.detail &&
      h("p", { class: "problem" }, `Generating stopped. ${view.job.detail}`),
    design.arms.some((arm) => arm.source === "imported") &&
      h(
        "p",
        { class: "dim" },
        "A table is CSV or xlsx, with the columns “case” (a case's label or number) and “output”.",
      ),
  ];
}

/**
 * @param {StudiesPage} page
 * @param {Arm | null} arm
 * @param {EditDesign} edit
 */
function editArm(page, arm, edit) {
  const name = h("input", { value: arm?.name, required: true, maxlength: 200, autofocus: true });
  const { models } = page.all;
  const model = page.isAdministrator
    ? h("input", { value: arm?.model || models[0], list: "arm-models" })
    : select(models, arm?.model ?? null);
  const modelField = field(page.isAdministrator ? "Model version, hub id or folder" : "Model version", model);
  const onchange = () => modelField.toggleAttribute("hidden", source.value !== "model");
  const source = select(/** @type {[ArmSource, string][]} */ (Object.entries(SOURCES)), arm?.source ?? "model", {
    onchange,
  });
  onchange();
  const submit = () => {
    const made = {
      name: name.value,
      source: source.value,
      model: source.value === "model" ? model.value : "",
      key: arm?.key ?? newKey(),
      weights: "",
    };
    return edit(({ arms }) => ({
      arms: arm ? arms.map((old) => (old.key === arm.key ? made : old)) : [...arms, made],
    }));
  };
  const known = h(
    "datalist",
    { id: "arm-models" },
    models.map((value) => h("option", { value })),
  );
  dialog(
    arm ? "Edit the arm" : "Add an arm",
    [field("Name in the results", name), field("Source", source), modelField, known],
    { label: "Save", submit },
  );
}

/**
 * @param {StudiesPage} page
 * @param {Arm} arm
 */
function importTable(page, arm) {
  const send = async (/** @type {File} */ file) => {
    const { stored, skipped } = await page.change((path) =>
      upload(`${path}/outputs/files?arm=${encodeURIComponent(arm.key)}`, file),
    );
    const left = ` Left out ${plural(skipped.length, "row")} whose case is not in the study, the first being row ${skipped[0]}.`;
    toast(`Stored ${plural(stored, "output")}.${skipped.length ? left : ""}`);
  };
  pickFile(".csv,.tsv,.xlsx", send, complain);
}
