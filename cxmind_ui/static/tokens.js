/** A user's tokens, with which a script acts in their name. */

import { address, get, post } from "./api.js";
import { button, day, field, fill, h, select, table, when } from "./dom.js";
import { complain, dialog } from "./popups.js";

/** @type {Role[]} */
const ROLES = ["reader", "coordinator", "administrator"];

/** @param {Session} session */
export function apiLinks({ auth_mode }) {
  const page = (/** @type {string} */ path, /** @type {string} */ text) =>
    h("a", { class: "link", href: address(`../../${path}`), target: "_blank" }, text);
  return [auth_mode !== "demo" && page("api/v1/docs", "REST API"), page("?view=api", "Gradio API and MCP")];
}

/** @param {User} user */
export async function manageTokens(user) {
  const [list, secret] = [h("div"), h("div", { class: "stack" })];
  const name = h("input", { required: true, maxlength: 80, placeholder: "Such as: nightly copy", autofocus: true });
  const days = h("input", { type: "number", min: 1, max: 365, value: 90, required: true });
  const role = select(ROLES.slice(0, ROLES.indexOf(user.role) + 1), user.role);
  const row = (/** @type {Token} */ token) => {
    const isValid = !token.revoked_at && new Date(token.expires_at) > new Date();
    const revoke = () => post(`tokens/${token.id}/revoke`).then(load, complain);
    return [
      token.user_id === user.id ? token.name : `${token.name} (${token.owner})`,
      token.role,
      token.revoked_at ? "revoked" : `${isValid ? "until" : "expired on"} ${day(token.expires_at)}`,
      token.last_used_at
        ? button(when(token.last_used_at), () => showLog(token).catch(complain), { class: "link" })
        : "never",
      isValid && button("Revoke", revoke, { class: "quiet" }),
    ];
  };
  const load = async () => {
    const tokens = await get("tokens");
    fill(list, tokens.length > 0 && table(["Name", "Role", "Valid", "Last used", ""], tokens.map(row)));
  };
  const submit = async () => {
    const made = await post("tokens", { name: name.value, days: Number(days.value), role: role.value });
    const shown = h("input", { value: made.token, readonly: true, "aria-label": "The new token" });
    fill(secret, h("p", { class: "caution" }, `Copy “${made.name}” now. It is never shown again.`), shown);
    shown.select();
    name.value = "";
    await load();
  };
  await load();
  const fields = h("div", { class: "fields" }, field("Name", name), field("Days", days), field("Role", role));
  dialog("API tokens", [list, fields, secret], { label: "Make a token", submit, wide: true, staysOpen: true });
}

/** @param {Token} token */
async function showLog(token) {
  const uses = await get(`tokens/${token.id}/log`);
  dialog(
    `Latest uses of ${token.name}`,
    [
      table(
        [],
        uses.map(({ time, request }) => [when(time), request]),
      ),
    ],
    { wide: true },
  );
}
