/** The cases behind a figure, each with the models' boxes and the readers'. Two models stand side by side. */

import { address, post } from "../api.js";
import { button, caseNumber, fill, h, link } from "../dom.js";
import { caseLink } from "../place.js";
import { complain, dialog } from "../popups.js";

/**
 * @param {string} title
 * @param {Partial<Behind>} figure
 */
export async function showGallery(title, figure) {
  const [cases, foot] = [h("div", { class: figure.against ? "exhibits paired" : "exhibits" }), h("div")];
  const load = async (/** @type {number} */ after) => {
    const { exhibits, has_more } = await post("errors/gallery", { ...figure, after });
    cases.append(...exhibits.map(exhibit));
    const more = () => load(exhibits[exhibits.length - 1].case_id).catch(complain);
    fill(foot, has_more && button("Show more", more), !cases.childElementCount && "There is no such case.");
  };
  await load(0);
  const key = h(
    "p",
    { class: "key" },
    h("span", { class: "predicted" }, "The model's boxes"),
    h("span", { class: "readers" }, "The readers' or the reference's"),
  );
  const shown = dialog(title, [key, cases, foot], { wide: true });
  shown.classList.add("gallery");
  cases.addEventListener("click", (event) => event.target instanceof HTMLAnchorElement && shown.close());
}

/** @param {Exhibit} shown */
function exhibit({ case_id, findings, boxes, readings }) {
  const truth = findings ? `Reference standard: ${findings.join(", ") || "no finding"}` : "Not judged yet";
  const film = (/** @type {ModelsReading} */ reading) =>
    h(
      "figure",
      {},
      h(
        "div",
        { class: "film" },
        h("img", { src: address(`cases/${case_id}/thumbnail`), alt: `Case ${caseNumber(case_id)}`, loading: "lazy" }),
        boxes.map((box) => drawn(box, "readers")),
        reading.boxes.map((box) => drawn(box, "predicted")),
      ),
      h("figcaption", {}, h("b", {}, `${reading.model}: `), reading.findings.join(", ") || "no finding"),
      reading.errors.length > 0 && h("p", { class: "bad" }, reading.errors.join("; ")),
      reading.steps.length > 0 && steps(reading.steps),
    );
  const head = h("header", {}, link(caseLink(case_id), caseNumber(case_id)), h("span", { class: "dim" }, truth));
  return h("article", {}, head, readings.map(film));
}

/** @param {Said[]} said */
function steps(said) {
  const line = (/** @type {Said} */ { title, words, think }) =>
    h("p", {}, [title, words].filter(Boolean).join(": "), " ", h("span", { class: "dim" }, think));
  return h("details", {}, h("summary", {}, "Its steps"), said.map(line));
}

/**
 * @param {Box} box
 * @param {string} whose
 */
function drawn({ x1, y1, x2, y2, label }, whose) {
  const style = `left:${100 * x1}%;top:${100 * y1}%;width:${100 * (x2 - x1)}%;height:${100 * (y2 - y1)}%`;
  return h("i", { class: whose, style, title: label });
}
