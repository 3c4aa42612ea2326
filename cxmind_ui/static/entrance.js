/** Getting in: signing in, using an invitation or reset link, or starting a demo visit. */

import { address, get, post } from "./api.js";
import { field, h } from "./dom.js";
import { messageOf, popups, submitting } from "./popups.js";

/** @import { Child } from "./dom.js" */

const SHORTEST_PASSWORD = 10;

/**
 * A link's token, which is taken out of the address so that it stays out of the history.
 * @param {"join" | "open"} kind An invitation, or the link that a server without accounts prints for its owner.
 */
export function takeToken(kind) {
  const token = new RegExp(`^#${kind}=([\\w-]+)`).exec(location.hash)?.[1];
  if (token) history.replaceState(null, "", location.pathname + location.search);
  return token;
}

/**
 * Covers the page until the person is in.
 * @param {{token?: string, name?: string}} [known] `name` is that of a user whose login has expired.
 * @returns {Promise<void>}
 */
export async function enter({ token, name } = {}) {
  const { auth_mode, has_hub, notice } = await get("entrance");
  const warning = h("p", { class: "caution" }, notice);
  if (auth_mode === "demo") {
    const expired = name && h("p", {}, "Your visit has ended, and its workspace has been deleted.");
    return form("Try CX-Mind Review", [expired, warning], "I will not upload patient data", () => post("visit"));
  }
  let problem = "";
  try {
    if (token) return await join(token, await post("link", { token }), warning);
  } catch (error) {
    problem = messageOf(error);
  }
  const who = h("input", { value: name, required: true, autocomplete: "username", autofocus: !name });
  const password = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    autofocus: !!name,
  });
  // Hugging Face's page cannot be shown in a frame, and a tab of its own keeps the work that is waiting here.
  const target = (name || window.top !== window) && "_blank";
  const body = [
    name && h("p", {}, "You have been signed out. Unsaved work waits in this tab until you sign in again."),
    h("p", { class: "problem" }, problem),
    has_hub && h("a", { href: address("hub/sign-in"), target }, "Sign in with Hugging Face"),
    field("Name", who),
    field("Password", password),
    warning,
  ];
  return form("Sign in", body, "Sign in", () => post("sign-in", { name: who.value, password: password.value }));
}

/**
 * @param {string} token
 * @param {string} name Empty for the first administrator, who chooses one.
 * @param {Child} warning
 */
function join(token, name, warning) {
  const who = h("input", { value: name, readonly: !!name, required: true, autocomplete: "username", autofocus: !name });
  const [password, again] = [true, false].map((isFirst) =>
    h("input", {
      type: "password",
      required: true,
      minlength: SHORTEST_PASSWORD,
      autocomplete: "new-password",
      autofocus: isFirst && !!name,
    }),
  );
  const body = [
    field("Name to sign in with", who),
    field(`New password (at least ${SHORTEST_PASSWORD} characters)`, password),
    field("The same again", again),
    warning,
  ];
  return form(name ? "Choose your password" : "Set up the first administrator", body, "Save and sign in", () => {
    if (password.value !== again.value) throw new Error("The two passwords differ.");
    return post("join", { token, password: password.value, name: who.value });
  });
}

/**
 * @param {string} title
 * @param {Child[]} body
 * @param {string} label
 * @param {() => Promise<unknown>} submit
 * @returns {Promise<void>}
 */
function form(title, body, label, submit) {
  return new Promise((resolve) => {
    const problem = h("p", { class: "problem", role: "alert" });
    const done = () => {
      removeEventListener("focus", look);
      element.remove();
      resolve();
    };
    // The person may have signed in from another tab.
    const look = () => title === "Sign in" && get("session").then(done, () => {});
    const onsubmit = submitting(submit, done, problem);
    const content = [
      h("strong", { class: "brand" }, "CX-Mind ", h("span", {}, "Review")),
      h("h2", {}, title),
      ...body,
      problem,
      h("button", { class: "primary" }, label),
      h("p", { class: "dim" }, "Research use only · not a medical device"),
    ];
    const element = h(
      "dialog",
      { class: "entrance", "aria-label": title, onclose: () => element.isConnected && element.showModal() },
      h("form", { onsubmit }, content),
    );
    addEventListener("focus", look);
    popups.append(element);
    element.showModal();
  });
}
