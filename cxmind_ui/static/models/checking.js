/** Trying a model on the sample film. */

import { get, post } from "../api.js";
import { field, fill, h, select, table } from "../dom.js";
import { finished } from "../jobs.js";
import { dialog } from "../popups.js";

/** @typedef {{lines: {part: string, works: boolean | null, detail: string}[]}} ModelCheck */

export async function checkModel() {
  const [model, outcome] = [select((await get("errors/models")).live, ""), h("div", { role: "status" })];
  const submit = async () => {
    const job = await post("model-checks", { model: model.value });
    const result = await finished(job, ({ detail }) => fill(outcome, h("p", { class: "dim" }, `${detail}…`)));
    const rows = /** @type {ModelCheck} */ (result).lines.map(({ part, works, detail }) => [
      works !== null && h("b", { class: works ? "good" : "bad" }, works ? "✓" : "✗"),
      part,
      detail,
    ]);
    fill(outcome, table([], rows));
  };
  const note = h(
    "p",
    { class: "dim" },
    "It reads the sample film, and says what works. This loads a second copy of the model.",
  );
  dialog("Check a model", [field("Model", model), note, outcome], {
    label: "Check",
    submit,
    wide: true,
    staysOpen: true,
  });
}
