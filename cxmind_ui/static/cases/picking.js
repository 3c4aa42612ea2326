/** Files and folders from the file chooser or from a drop. */

import { h } from "../dom.js";
import { complain } from "../popups.js";
import { importFiles } from "./importing.js";

/** @import { Desk } from "../desk.js" */

/** @typedef {{name: string, file: File}} Picked `name` is the path below the folder that was picked, if any. */

/**
 * @param {Desk} desk
 * @param {boolean} folder
 * @param {Parameters<typeof importFiles>[2]} [options]
 */
export function chooseFiles(desk, folder, options) {
  const onchange = () => {
    const picked = [...(input.files ?? [])].map((file) => ({ name: file.webkitRelativePath || file.name, file }));
    if (picked.length) importFiles(desk, picked, options);
  };
  const input = h("input", { type: "file", multiple: true, webkitdirectory: folder, onchange });
  input.click();
}

/**
 * @param {HTMLElement} root
 * @param {Desk} desk
 */
export function acceptDrops(root, desk) {
  root.addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    root.classList.add("dropping");
  });
  root.addEventListener("dragleave", (event) => event.relatedTarget || root.classList.remove("dropping"));
  root.addEventListener("drop", (event) => {
    root.classList.remove("dropping");
    const items = [...(event.dataTransfer?.items ?? [])].filter((item) => item.kind === "file");
    if (!items.length) return;
    event.preventDefault();
    const walks = items.map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry ? walk(entry) : file ? [{ name: file.name, file }] : [];
    });
    Promise.all(walks).then((found) => importFiles(desk, found.flat()), complain);
  });
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Picked[]>}
 */
async function walk(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) =>
      /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
    );
    return [{ name: entry.fullPath.slice(1), file }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  for (;;) {
    /** @type {FileSystemEntry[]} A folder is read in batches. */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return found;
    for (const child of batch) for (const picked of await walk(child)) found.push(picked);
  }
}
