/** The People page: the accounts. */

import { get, post } from "../api.js";
import { button, field, h, redraw, select, table } from "../dom.js";
import { following } from "../following.js";
import { complain, dialog, toast } from "../popups.js";

/** @import { Desk } from "../desk.js" */

export class PeoplePage {
  element = h("main", { class: "sheet" });
  #desk;
  refresh = following(async () => {
    const found = await get("people");
    redraw(this.element, found, () => this.#content(found));
  });

  /**
   * @param {Desk} desk
   */
  constructor(desk) {
    this.#desk = desk;
  }

  draw() {}

  /** @param {People} found */
  #content({ people }) {
    const hasAccounts = this.#desk.session.auth_mode === "accounts";
    const centres = [...new Set(people.map((person) => person.centre))].filter(Boolean);
    const invite = button("+ Invite", () => this.#edit(null), { class: "primary", disabled: !hasAccounts });
    return [
      h(
        "section",
        {},
        h("header", {}, h("h2", {}, "People"), invite),
        !hasAccounts &&
          h(
            "p",
            { class: "dim" },
            "This server runs for one person, without sign-in. To invite others, start it with ",
            h("code", {}, "--accounts"),
            ".",
          ),
        table(
          ["Name", "Role", "Centre", "Experience", "Worklist", "", ""],
          people.map((person) => this.#row(person)),
        ),
      ),
      h(
        "datalist",
        { id: "centres" },
        centres.map((value) => h("option", { value })),
      ),
    ];
  }

  /** @param {Person} person */
  #row(person) {
    const { user, auth_mode } = this.#desk.session;
    const link = async () => {
      const token = await post(`people/${person.id}/reset`);
      if (person.id === user.id)
        location.hash = `join=${token}`; // their own login has just ended
      else showLink(person.name, token);
    };
    const activate = () => this.#send(`people/${person.id}/active`, { is_active: !person.is_active });
    const asking =
      (/** @type {string} */ label, /** @type {string} */ text, /** @type {() => Promise<unknown>} */ submit) =>
      async () =>
        dialog(`${label} ${person.name}?`, [h("p", {}, text)], { label, submit, danger: true });
    const reset = asking("Reset", "Their password stops working, and they are signed out, at once.", link);
    const deactivate = asking("Deactivate", "They are signed out, and cannot sign in. Their work stays.", activate);
    const quiet = (/** @type {string} */ label, /** @type {() => Promise<unknown>} */ action) =>
      button(label, () => action().catch(complain), { class: "quiet" });
    const actions = [
      quiet("Edit", async () => this.#edit(person)),
      auth_mode === "accounts" &&
        person.is_active &&
        (person.has_joined ? quiet("Reset link", reset) : quiet("New link", link)),
      person.id !== user.id && (person.is_active ? quiet("Deactivate", deactivate) : quiet("Activate", activate)),
    ];
    const state = !person.is_active
      ? "deactivated"
      : auth_mode === "accounts" && (person.has_joined ? person.has_link && "reset pending" : "invited");
    return [
      person.name,
      person.role,
      person.centre,
      person.experience !== null && `${person.experience} y`,
      person.cases_listed > 0 && `${person.cases_finished}/${person.cases_listed}`,
      state && h("span", { class: `tag ${person.is_active ? "own" : "warning"}` }, state),
      (user.role === "administrator" || person.role === "reader") && h("div", { class: "row" }, actions),
    ];
  }

  /** @param {Person | null} person */
  #edit(person) {
    /** @type {Role[]} */
    const roles =
      this.#desk.session.user.role === "administrator" ? ["reader", "coordinator", "administrator"] : ["reader"];
    const name = h("input", { value: person?.name, required: true, maxlength: 80, autofocus: true });
    const role = select(roles, person?.role ?? "reader");
    const centre = h("input", { value: person?.centre, list: "centres", maxlength: 80, autocomplete: "off" });
    const years = h("input", { type: "number", min: 0, max: 70, value: person?.experience });
    const submit = async () => {
      const experience = years.value === "" ? null : Number(years.value);
      const details = { name: name.value, role: role.value, centre: centre.value, experience };
      if (person) await this.#send(`people/${person.id}`, details);
      else showLink(name.value, await this.#send("people", details));
    };
    const fields = [
      field("Name", name),
      field("Role", role),
      field("Centre", centre),
      field("Years of experience", years),
    ];
    dialog(person ? `Edit ${person.name}` : "Invite somebody", fields, {
      label: person ? "Save" : "Make the link",
      submit,
    });
  }

  /**
   * @template {PathOf<"post">} Path
   * @param {Path} path
   * @param {BodyOf<Path>} [body]
   */
  async #send(path, body) {
    const answer = await post(path, body);
    this.refresh();
    return answer;
  }
}

/**
 * @param {string} name
 * @param {string} token
 */
function showLink(name, token) {
  const link = h("input", {
    value: `${location.origin}${location.pathname}#join=${token}`,
    readonly: true,
    "aria-label": "Link",
  });
  const copy = async () => {
    link.select();
    await navigator.clipboard.writeText(link.value);
    toast("Copied.");
  };
  const text = `Send this to ${name}. It works once, within 7 days, and is not shown again.`;
  const others = [button("Copy", () => copy().catch(() => toast("Press Ctrl+C to copy it.")), { class: "primary" })];
  dialog("One-time link", [h("p", {}, text), link], { others });
}
