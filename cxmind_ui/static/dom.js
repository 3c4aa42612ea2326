/** Building the page. Text only ever becomes a text node, so nothing that a model, file or reader wrote can run. */

/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {Record<string, unknown>} Attributes A name that starts with "on" is a listener. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  return fill(configure(document.createElement(tag), attributes), ...children);
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(configure(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);
}

/**
 * Replaces an element's children.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...(Child | Child[])} children
 */
export function fill(parent, ...children) {
  const kept = children.flat().filter((child) => child !== null && child !== undefined && child !== false);
  parent.replaceChildren(...kept.map((child) => (child instanceof Node ? child : String(child))));
  return parent;
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Refills an element only if `state` has changed, so that streaming takes away neither a focus nor a click.
 * The focus stays on the control in the same place.
 * @param {Element} parent
 * @param {unknown} state
 * @param {() => Child | (Child | Child[])[]} build
 */
export function redraw(parent, state, build) {
  const signature = JSON.stringify(state);
  if (drawnFrom.get(parent) === signature) return;
  drawnFrom.set(parent, signature);
  const controls = () => [...parent.querySelectorAll("button, input, select, textarea")];
  const focused = controls().indexOf(/** @type {Element} */ (document.activeElement));
  fill(parent, [build()].flat(2));
  if (focused >= 0) /** @type {HTMLElement | undefined} */ (controls()[focused])?.focus({ preventScroll: true });
}

/**
 * A double click acts once, even where the first click has put another button under the mouse.
 * @param {HTMLElement} root
 */
export function ignoreSecondClicks(root) {
  const ignore = (/** @type {MouseEvent} */ event) => {
    if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("button"))) return;
    event.preventDefault();
    event.stopPropagation();
  };
  for (const type of /** @type {const} */ (["click", "dblclick"])) root.addEventListener(type, ignore, true);
}

/**
 * The action, which does nothing while an earlier call of it is still waiting for its answer.
 * @template {unknown[]} Arguments
 * @param {(...values: Arguments) => unknown} action
 */
export function oneAtATime(action) {
  let isBusy = false;
  return async (/** @type {Arguments} */ ...values) => {
    if (isBusy) return;
    isBusy = true;
    try {
      await action(...values);
    } finally {
      isBusy = false;
    }
  };
}

/**
 * Tells of each change to a list, and whether the arrow keys made it: then the reader is only passing through.
 * @param {HTMLSelectElement} list
 * @param {(isPassing: boolean) => void} changed
 */
export function onChoice(list, changed) {
  let isPassing = false;
  list.addEventListener("keydown", (event) => (isPassing = event.key.startsWith("Arrow")));
  list.addEventListener("pointerdown", () => (isPassing = false));
  list.addEventListener("change", () => changed(isPassing));
}

/**
 * A click leaves the focus where it was, so that Enter and Space go on being the reading room's keys.
 * @param {string} label
 * @param {() => unknown} action
 * @param {Attributes & {key?: string}} [attributes] `key` is shown beside the label.
 */
export function button(label, action, { key, ...attributes } = {}) {
  const onmousedown = (/** @type {Event} */ event) => event.preventDefault();
  const hint = key && h("kbd", { "aria-hidden": "true" }, key);
  const act = oneAtATime(action);
  return h("button", { type: "button", onclick: () => act(), onmousedown, ...attributes }, label, hint);
}

/**
 * @template {string} Value
 * @param {(Value | [Value, string])[]} choices Values, or values with their labels.
 * @param {string | null} value
 * @param {Attributes} [attributes]
 */
export function select(choices, value, attributes = {}) {
  const pairs = choices.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
  const options = pairs.map(([own, label]) => h("option", { value: own, selected: own === (value ?? "") }, label));
  return /** @type {HTMLSelectElement & {value: Value}} */ (h("select", attributes, options));
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/**
 * @param {string} label
 * @param {HTMLInputElement} box
 */
export function check(label, box) {
  box.type = "checkbox";
  return h("label", { class: "check" }, box, h("span", {}, label));
}

/**
 * @param {string} title
 * @param {Child[]} actions
 */
export function heading(title, actions) {
  return h("header", {}, h("h2", {}, title), actions);
}

/**
 * @param {string} title
 * @param {Child[]} actions
 * @param {...Child} content
 */
export function section(title, actions, ...content) {
  return h("section", {}, heading(title, actions), content);
}

/**
 * @param {Child[]} columns
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  const row = (/** @type {"th" | "td"} */ tag, /** @type {Child[]} */ cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(tag, {}, cell)),
    );
  return h(
    "table",
    {},
    columns.length > 0 && h("thead", {}, row("th", columns)),
    h(
      "tbody",
      {},
      rows.map((cells) => row("td", cells)),
    ),
  );
}

/**
 * @param {string} href
 * @param {...Child} children
 */
export function link(href, ...children) {
  return h("a", { href, class: "link" }, ...children);
}

/** @param {number} id */
export function caseNumber(id) {
  return String(id).padStart(4, "0");
}

/** @param {string} time */
export function day(time) {
  return new Date(time.length === 10 ? `${time}T12:00` : time).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/** @param {string} time */
export function when(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/**
 * @param {string} accept
 * @param {(file: File) => Promise<unknown>} use
 * @param {(error: unknown) => void} failed
 */
export function pickFile(accept, use, failed) {
  const onchange = () => input.files?.[0] && use(input.files[0]).catch(failed);
  const input = h("input", { type: "file", accept, onchange });
  input.click();
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {string} name
 * @param {Blob} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @template {Element} Target
 * @param {Target} target
 * @param {Attributes} attributes
 */
function configure(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) target.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value === true) target.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined) target.setAttribute(name, String(value));
  }
  return target;
}
