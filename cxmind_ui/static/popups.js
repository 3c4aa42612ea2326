/** Dialogs and passing messages. */

import { post, RequestError } from "./api.js";
import { button, h, oneAtATime } from "./dom.js";

/** @import { Child } from "./dom.js" */

const TOAST_MILLISECONDS = 5000;

const toasts = h("div", { class: "toasts", role: "status" });
export const popups = h("div", {}, toasts);

/**
 * A modal form. Enter presses its submit button; it stays open, with the message, if `submit` fails.
 * @param {string} title
 * @param {(Child | Child[])[]} body
 * @param {{label?: string, submit?: () => unknown, danger?: boolean, others?: Child[], wide?: boolean, staysOpen?: boolean}} [options]
 *   With `staysOpen`, it waits behind the dialog that `submit` opens, for when that one is cancelled.
 */
export function dialog(title, body, { label, submit, danger, others = [], wide, staysOpen } = {}) {
  const problem = h("p", { class: "problem", role: "alert" });
  const confirm = label ? h("button", { class: danger ? "danger" : "primary" }, label) : null;
  const cancel = button(label ? "Cancel" : "Close", () => element.close(), { key: "Esc" });
  const onsubmit = submitting(
    () => submit?.(),
    () => (staysOpen ? problem.replaceChildren() : element.close()),
    problem,
  );
  const content = h("div", { class: "content" }, ...body, problem);
  const form = h("form", { onsubmit }, h("h2", {}, title), content, h("footer", {}, cancel, others, confirm));
  const element = h("dialog", { "aria-label": title, class: wide && "wide", onclose: () => element.remove() }, form);
  popups.append(element);
  element.showModal();
  if (!content.querySelector("[autofocus]")) (danger || !confirm ? cancel : confirm).focus({ preventScroll: true });
  element.scrollTop = 0;
  return element;
}

/**
 * A form's listener, which submits once however often it is pressed, and shows a failure in `problem`.
 * @param {() => unknown} submit
 * @param {() => void} done
 * @param {HTMLElement} problem
 */
export function submitting(submit, done, problem) {
  const run = oneAtATime(async () => {
    try {
      await submit();
      done();
    } catch (error) {
      problem.textContent = messageOf(error);
    }
  });
  return (/** @type {Event} */ event) => {
    event.preventDefault();
    run();
  };
}

/** Closes the dialogs that may show a case that has gone. The sign-in form stays. */
export function closeDialogs() {
  for (const open of popups.querySelectorAll("dialog")) if (!open.matches(".entrance")) open.close();
}

/** The user was asked whether to go on, and said no. It is nothing to tell them of. */
export class Declined extends Error {}

/**
 * Posts, and where the server warns of a consequence, asks the user before posting again.
 * @template {PathOf<"post">} Path
 * @param {Path} path
 * @param {BodyOf<Path>} body
 */
export function postAsking(path, body) {
  return confirmed((isSure) => post(/** @type {Path} */ (`${path}?confirmed=${isSure}`), body));
}

/**
 * @template Result
 * @param {(isSure: boolean) => Promise<Result>} send
 */
export async function confirmed(send) {
  try {
    return await send(false);
  } catch (error) {
    if (!(error instanceof RequestError && error.status === 428)) throw error;
    await new Promise((submit, reject) => {
      const asking = dialog("Go on?", [h("p", {}, error.message)], {
        label: "Go on",
        submit: () => submit(null),
        danger: true,
      });
      asking.addEventListener("close", () => reject(new Declined()));
    });
    return send(true);
  }
}

/**
 * @param {string} message
 * @param {{problem?: boolean, action?: [string, () => unknown]}} [options] A problem stays until it is dismissed.
 */
export function toast(message, { problem, action } = {}) {
  const element = h("div", { class: problem ? "toast problem" : "toast" }, h("span", {}, message));
  const [label, run] = action ?? ["Dismiss", () => {}];
  const onclick = () => {
    element.remove();
    run();
  };
  if (action || problem) element.append(button(label, onclick));
  for (const old of [...toasts.children]) {
    if (!old.classList.contains("problem") || old.firstChild?.textContent === message) old.remove();
  }
  toasts.append(element);
  if (!problem) setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}

/** @param {unknown} error */
export function complain(error) {
  if (!(error instanceof Declined)) toast(messageOf(error), { problem: true });
}

/**
 * Takes away the problems that are on screen, and says whether there were any.
 * @param {string} [message] Only those that say this.
 */
export function dismissProblems(message = "") {
  const problems = [...toasts.querySelectorAll(".problem")].filter((one) => one.textContent?.includes(message));
  for (const problem of problems) problem.remove();
  return problems.length > 0;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
