/** The key table, from each source to its case. No name is stored, so it is made from the sources whenever it is wanted. */

import { button, h } from "../dom.js";
import { complain, dialog } from "../popups.js";
import { lastImport, saveKey } from "./importing.js";
import { chooseFiles } from "./picking.js";

/** @import { Desk } from "../desk.js" */

/** @param {Desk} desk */
export function askForKey(desk) {
  const choose = (/** @type {boolean} */ folder) => () => {
    element.close();
    chooseFiles(desk, folder, { only_keys: true });
  };
  const text =
    "A key table says which file, accession number and UID became which case. Choose the files that were imported, " +
    "and it is made again; nothing is added. For films from the PACS, fetch the same studies again.";
  const others = [
    lastImport.token && button("Of the last import", () => saveKey(lastImport.token).catch(complain)),
    button("Choose a folder", choose(true)),
    button("Choose files", choose(false), { class: "primary" }),
  ];
  const search = h("p", { class: "dim" }, "To find one case, type its file's name or accession number in Search.");
  const element = dialog("Key table", [h("p", {}, text), search], { others });
}
