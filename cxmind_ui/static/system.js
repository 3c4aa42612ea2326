/** The System page: whether the workspace is whole, and how it meets the hospital's other systems. */

import { get, post } from "./api.js";
import { chooseFiles } from "./cases/picking.js";
import { button, field, h, link, plural, redraw, section, table, when } from "./dom.js";
import { following } from "./following.js";
import { jobTable } from "./jobs.js";
import { caseLink } from "./place.js";
import { complain, dialog, postAsking } from "./popups.js";

/** @import { Desk } from "./desk.js" */

const CHECKING_MILLISECONDS = 1000;

export class SystemPage {
  element = h("main", { class: "sheet narrow" });
  #timer = 0;
  refresh = following(async () => {
    const [system, jobs] = await Promise.all([get("system"), get("jobs?limit=8")]);
    redraw(this.element, [system, jobs], () => [
      this.#health(system),
      this.#pacs(system),
      ...this.#switches(system),
      jobs.length > 0 && section("The latest jobs", [], jobTable(jobs, this.refresh)),
    ]);
    clearTimeout(this.#timer);
    if (system.is_checking || jobs.some(({ state }) => state === "running"))
      this.#timer = setTimeout(() => this.element.hidden || this.refresh(), CHECKING_MILLISECONDS);
  });

  /** @param {Desk} desk */
  constructor(desk) {
    this.desk = desk;
  }

  draw() {}

  /** @param {Promise<unknown>} request */
  #after(request) {
    return request.catch(complain).then(this.refresh);
  }

  /** @param {System} system */
  #health({ health: { checked_at, damaged }, is_checking, missing }) {
    const check = button(is_checking ? "Checking…" : "Check now", () => this.#after(post("system/check")), {
      class: "primary",
      disabled: is_checking,
    });
    const repair = button("Import the originals…", () => chooseFiles(this.desk, false));
    const rows = damaged.map((one) => [
      one.case ? link(caseLink(Number(one.case)), `Case ${one.case}`) : one.file,
      one.reason,
    ]);
    const verdict = damaged.length
      ? `Damage in ${plural(damaged.length, "place")}.`
      : checked_at && "Everything is whole.";
    return section(
      "The workspace",
      [damaged.some((one) => one.image) && repair, check],
      verdict && h("p", { class: damaged.length ? "problem" : "good", role: "status" }, verdict),
      rows.length > 0 && table([], rows),
      missing && h("p", { class: "caution" }, missing),
      h(
        "p",
        { class: "dim" },
        checked_at ? `Last checked ${when(checked_at)}.` : "It has not been checked yet.",
        " A check reads the database, every film and every adapter. Reading goes on meanwhile.",
      ),
    );
  }

  /** @param {System} system */
  #pacs({ pacs, has_credentials }) {
    const edit = () => {
      const url = h("input", { value: pacs, placeholder: "https://pacs.example.org/dicom-web", autofocus: true });
      const [user, secret] = [
        h("input", { autocomplete: "off" }),
        h("input", { type: "password", autocomplete: "new-password" }),
      ];
      const submit = () =>
        post("system/pacs", { url: url.value, user: user.value, secret: secret.value }).then(this.refresh);
      const note = h(
        "p",
        { class: "dim" },
        "Credentials are never shown again, so give them each time. An empty address removes the PACS.",
      );
      const credentials = h(
        "div",
        { class: "fields" },
        field("User", user),
        field("Password, or without a user a token", secret),
      );
      dialog("The PACS", [field("DICOMweb address", url), credentials, note], { label: "Save", submit });
    };
    const text = pacs
      ? `${pacs}, ${has_credentials ? "with" : "without"} credentials`
      : "None is set. With one, coordinators can fetch films from it, and send signed reviews back.";
    return section("PACS", [button(pacs ? "Change…" : "Set…", edit)], h("p", { class: !pacs && "dim" }, text));
  }

  /** @param {System} system */
  #switches({ keeps_links, covers_text }) {
    /** @type {[string, "links" | "text", boolean, string][]} */
    const switches = [
      [
        "Link to the sources",
        "links",
        keeps_links,
        "Keeps each DICOM film's identifiers apart from the rest, so that reports can go back to the PACS. They are left out of exports, backups and the durable copy, and erasing a patient deletes theirs.",
      ],
      [
        "Burned-in text",
        "text",
        covers_text,
        "Searches each film for text before it leaves in a report, an export or a study, or for a model server, and covers the text in that copy. The stored film stays whole. Faint, slanted or handwritten text can be missed.",
      ],
    ];
    return switches.map(([title, path, isOn, meaning]) => {
      const turn = button(isOn ? "Turn off" : "Turn on", () =>
        this.#after(postAsking(`system/${path}`, { is_on: !isOn })),
      );
      return section(
        title,
        [h("span", { class: `tag ${isOn ? "signed" : ""}` }, isOn ? "on" : "off"), turn],
        h("p", { class: "dim" }, meaning),
      );
    });
  }
}
