/** Choosing and editing the list of findings. */

import { get, post } from "../api.js";
import { field, h, select } from "../dom.js";
import { dialog } from "../popups.js";

/** @type {Record<string, string>} */
const TITLES = { default: "The default list", nih: "NIH ChestX-ray14", chexpert: "CheXpert", vindr: "VinDr-CXR" };

export async function editFindings() {
  const { text: seen, shipped } = await get("vocabulary");
  const text = h("textarea", { class: "code", rows: 20, spellcheck: "false" }, seen);
  const lists = Object.keys(shipped).map((name) => /** @type {[string, string]} */ ([name, TITLES[name] ?? name]));
  const start = select([["", "The list in use"], ...lists], "", {
    onchange: () => (text.value = shipped[start.value] ?? seen),
  });
  const submit = async () => {
    const edited = { text: text.value, seen };
    const changes = await post("vocabulary", edited);
    const store = () => post("vocabulary?store=true", edited).then(() => location.reload());
    dialog("Use this list?", [h("p", {}, changes)], { label: "Use it", submit: store });
  };
  dialog("The list of findings", [field("Start from", start), field("findings.toml", text)], {
    label: "Check",
    submit,
    wide: true,
    staysOpen: true,
  });
}
