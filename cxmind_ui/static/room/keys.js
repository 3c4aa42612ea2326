/** The keyboard. One table both handles the keys and fills the help. No key flips the image. */

import { h } from "../dom.js";
import { dialog, dismissProblems } from "../popups.js";

/** @import { Room } from "./room.js" */
/** @import { Viewer } from "../viewer/viewer.js" */

/** @type {[string, string, (room: {viewer: Viewer}) => unknown][]} Those that the rating room has too. */
export const FILM_KEYS = [
  ["W", "Window and level (left drag)", ({ viewer }) => viewer.use("window")],
  ["P", "Pan (middle drag)", ({ viewer }) => viewer.use("pan")],
  ["Z", "Zoom (wheel, or right drag)", ({ viewer }) => viewer.use("zoom")],
  ["M", "Ruler", ({ viewer }) => viewer.use("ruler")],
  ["T", "Cardiothoracic ratio", ({ viewer }) => viewer.use("ratio")],
  ["H", "Hide boxes and overlays", ({ viewer }) => viewer.toggleOverlays()],
  ["I", "Invert", ({ viewer }) => viewer.invert()],
  ["E", "CLAHE", ({ viewer }) => viewer.toggleClahe()],
  ["Space", "Reset the view", ({ viewer }) => viewer.reset()],
];

/** @type {Record<string, [string, string, (room: Room) => unknown][]>} */
const KEYS = {
  Checkpoints: [
    ["Enter", "Accept the step as it stands", (room) => room.decide("accept")],
    ["C", "Correct", (room) => room.correct()],
    ["X", "Flip the verdict, or strike the text", (room) => room.decide("reject")],
    ["U", "Unsure", (room) => room.decide("unsure")],
    ["Y", "Keep the box or the lesion that the model offers", (room) => room.decideOffer(true)],
    ["Shift+Y", "Drop it", (room) => room.decideOffer(false)],
    ["A", "Add a missed finding", (room) => room.add()],
    ["Shift+A", "Accept all", (room) => room.acceptAll()],
    ["↑", "Previous checkpoint", (room) => room.move(-1)],
    ["↓", "Next checkpoint", (room) => room.move(1)],
    ["Ctrl+Z", "Undo", (room) => room.undo()],
    ["G", "Show the detector's heat map for the finding", (room) => room.toggleHeat()],
    ["D", "Show the model's original reading", (room) => room.toggleFirst()],
  ],
  Case: [
    ["N", "Sign and next", (room) => room.signing.sign(true)],
    ["Shift+N", "Sign and stay", (room) => room.signing.sign(false)],
    [
      "O",
      "Nothing else: accept the absent steps, and deny all other findings",
      (room) => room.signing.toggleNothingElse(),
    ],
    ["K", "Skip, with a reason", (room) => room.signing.skip()],
    ["S", "Stop or resume the model", (room) => room.toggleStream()],
    ["Q", "Ask a question", (room) => room.asking.input.focus()],
    ["←", "Previous case", (room) => room.step(-1)],
    ["→", "Next case", (room) => room.step(1)],
    ["Shift+Enter", "Commit your first read", (room) => room.firstRead?.commit()],
    ["?", "This help", () => showHelp()],
  ],
  Film: [
    ...FILM_KEYS,
    ["B", "Draw a box", ({ viewer }) => viewer.use("box")],
    ["L", "Relabel the box", ({ viewer }) => viewer.events.relabel?.()],
    ["Backspace", "Pick the box; again, delete it", ({ viewer }) => viewer.deleteBox()],
  ],
};
/** @type {Record<string, string>} */
const NAMES = { " ": "Space", ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Delete: "Backspace" };

/**
 * @param {Room} room
 * @param {KeyboardEvent} event
 */
export function handleKey(room, event) {
  if (!isFor(event, room.element)) return;
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.key === "Escape") {
    if (room.viewer.tool !== "window") room.viewer.use("window");
    else if (room.editor) room.closeEditor();
    else if (!dismissProblems()) target.blur();
    return;
  }
  const key = keyOf(event, room.element);
  const action = Object.values(KEYS)
    .flat()
    .find(([name]) => name === key)?.[2];
  if (!action) return;
  event.preventDefault();
  // A held key must not accept or sign what has not been looked at.
  if (!room.desk.isOpening && (!event.repeat || key === "↑" || key === "↓")) action(room);
}

/**
 * The key's name, unless it is meant for a dialog, a control, or another page.
 * @param {KeyboardEvent} event
 * @param {HTMLElement} page
 */
export function keyOf(event, page) {
  const [key, target] = [nameOf(event), /** @type {HTMLElement} */ (event.target)];
  const isTyping = target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
  const isControls = target.matches("input, button, summary") && ["Enter", "Space"].includes(key);
  const isChoosing = target.matches("[type=radio]") && event.key.startsWith("Arrow");
  return isFor(event, page) && !(isTyping || isControls || isChoosing) ? key : null;
}

/**
 * @param {KeyboardEvent} event
 * @param {HTMLElement} page
 */
function isFor(event, page) {
  return (
    !(event.defaultPrevented || event.altKey || document.querySelector("#cx dialog[open]")) && page.checkVisibility()
  );
}

export function showHelp() {
  const advice =
    "Click a box to pick it. Drag it to move it, and a handle to resize it. A dashed box shows where the model looked for an absent finding. " +
    "Double-click an image to see it alone. Drop files anywhere to import them.";
  showKeys(KEYS, advice);
}

/**
 * @param {Record<string, [string, string, ...unknown[]][]>} groups
 * @param {string} advice
 */
export function showKeys(groups, advice) {
  const columns = Object.entries(groups).map(([title, keys]) =>
    h(
      "section",
      {},
      h("h3", {}, title),
      h("dl", {}, ...keys.map(([key, meaning]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, meaning)])),
    ),
  );
  dialog("Keys", [h("div", { class: "keys" }, columns), h("p", { class: "dim" }, advice)], { wide: true });
}

/** @param {KeyboardEvent} event */
function nameOf(event) {
  const name = NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  return `${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${event.shiftKey && name !== "?" ? "Shift+" : ""}${name}`;
}
