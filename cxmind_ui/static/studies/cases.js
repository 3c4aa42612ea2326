/** A draft's cases. */

import { post } from "../api.js";
import { button, check, field, h, heading, plural, select } from "../dom.js";
import { complain, dialog, postAsking, toast } from "../popups.js";

/** @import { StudiesPage } from "./page.js" */

const NAMED = 6;

/**
 * @param {StudiesPage} page
 * @param {StudyView} view
 */
export function casesOf(page, { cases }) {
  const remove = (/** @type {number[]} */ ids) =>
    page.change((path) => postAsking(`${path}/cases/remove`, { ids })).catch(complain);
  const practice = cases.filter((one) => one.is_practice).length;
  const chips = cases.map(({ id, number, label, is_practice }) => {
    const toggle = () =>
      page.change((path) => post(`${path}/cases/${id}/practice`, { is_practice: !is_practice })).catch(complain);
    return h(
      "span",
      { class: "split" },
      button(`${number} ${label}${is_practice ? " practice" : ""}`, toggle, {
        title: `Make it a ${is_practice ? "real" : "practice"} case`,
        "aria-pressed": String(is_practice),
      }),
      button("×", () => remove([id]), { title: `Remove ${label || number}`, "aria-label": `Remove ${number}` }),
    );
  });
  return [
    heading(
      cases.length ? `Cases: ${cases.length - practice}${practice ? `, and ${practice} for practice` : ""}` : "Cases",
      [
        cases.length > 0 && button("Remove all", () => remove(cases.map(({ id }) => id)), { class: "quiet" }),
        button("+ Add cases", () => addCases(page).catch(complain)),
      ],
    ),
    cases.length
      ? h("div", { class: "chips study-cases" }, chips)
      : h("p", { class: "dim" }, "Their patients are kept out of training from then on."),
  ];
}

/** @param {Found} found */
function describe({ cases, has_more }) {
  if (!cases.length) return "No case matches.";
  const numbers = cases.slice(0, NAMED).map(({ number }) => number);
  return `${has_more ? "Over " : ""}${plural(cases.length, "case")}: ${numbers.join(", ")}${cases.length > NAMED ? ", …" : ""}`;
}

/** @param {StudiesPage} page */
async function addCases(page) {
  const all = await post("search");
  const matches = h("p", { class: "dim", role: "status" }, describe(all));
  const wanted = () => ({ text: text.value, finding: finding.value, centre: centre.value, hidden_references: true });
  const oninput = async () => {
    const asked = wanted();
    const found = await post("search", asked).catch(complain);
    if (found && JSON.stringify(asked) === JSON.stringify(wanted())) matches.textContent = describe(found);
  };
  const text = h("input", { placeholder: "Such as “test”, or “7, 9, 11”", autofocus: true, oninput });
  const finding = h("input", { placeholder: "Any", list: "findings", maxlength: 80, oninput });
  const centre = select([["", "Any"], ...all.centres], "", { oninput });
  const [count, practice] = [h("input", { type: "number", min: 1, placeholder: "All that match" }), h("input")];
  const submit = async () => {
    const draw = { filters: wanted(), count: count.value ? Number(count.value) : null, is_practice: practice.checked };
    toast(`Added ${plural(await page.change((path) => post(`${path}/cases`, draw)), "case")}.`);
  };
  const body = [
    field("Numbers, split, label or words", text),
    h("div", { class: "fields" }, field("Finding", finding), field("Centre", centre)),
    matches,
    field("How many, drawn at random", count),
    check("As practice cases, which come first and do not count", practice),
  ];
  dialog("Add cases", body, { label: "Add", submit });
}
