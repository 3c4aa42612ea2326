/** An unblinded study's results. */

import { address, get } from "../api.js";
import { fill, h, section, table } from "../dom.js";
import { messageOf } from "../popups.js";

const LONG_TABLE = 12;

/** @param {StudyView} view */
export function resultsPanel({ study, log }) {
  const element = h(
    "div",
    { class: "study-results" },
    h("section", {}, h("p", { class: "dim" }, "Working out the results…")),
  );
  const show = (/** @type {Results} */ { methods, tables, figures }) => {
    const [ratings, ...rest] = tables.map(({ title, columns, rows, note }) => {
      const content = [h("div", { class: "scrolling" }, table(columns, rows)), h("p", { class: "dim" }, note)];
      const isFolded = rows.length > LONG_TABLE && title !== tables[0].title && title !== "Ratings";
      return isFolded
        ? h("section", {}, h("details", {}, h("summary", {}, title), content))
        : section(title, [], ...content);
    });
    // The log grows with each merge, so the address changes whenever the figure may have.
    const pictures = Object.entries(figures).map(([name, caption]) =>
      section(
        caption,
        [],
        h("img", { src: address(`studies/${study.id}/figures/${name}?at=${log.length}`), alt: caption }),
      ),
    );
    fill(element, h("div", { class: "figures" }, pictures), ratings, rest, section("Methods", [], h("p", {}, methods)));
  };
  get(`studies/${study.id}/results`).then(show, (error) =>
    fill(element, h("p", { class: "problem" }, messageOf(error))),
  );
  return element;
}
