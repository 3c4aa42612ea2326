/** Your own model: importing its outputs, with a preview, and the models that have been imported. */

import { upload, withQuery } from "../api.js";
import { button, check, download, field, h, pickFile, plural, select, table } from "../dom.js";
import { finished } from "../jobs.js";
import { complain, dialog, toast } from "../popups.js";

const FILES = ".json,.jsonl,.log,.txt,.csv,.tsv,.xlsx";
const SHOWN_ROWS = 3;

/**
 * On this page a dropped file is a model's outputs, and not a film.
 * @param {HTMLElement} page
 * @param {() => unknown} done
 */
export function acceptOutputs(page, done) {
  page.addEventListener("drop", (event) => {
    const [file, ...more] = event.dataTransfer?.files ?? [];
    if (!file || more.length || !FILES.split(",").some((suffix) => file.name.toLowerCase().endsWith(suffix))) return;
    event.preventDefault();
    event.stopPropagation();
    page.closest(".dropping")?.classList.remove("dropping");
    importOutputs(file, done);
  });
}

/**
 * @param {Models} models
 * @param {(path: "outputs/serve" | "outputs/remove", model: string) => unknown} act
 * @param {() => unknown} done
 */
export function recordedPart({ recorded, serving }, act, done) {
  const rows = recorded.map(({ name, outputs, reviews }) => [
    h("b", {}, name, name === serving && h("span", { class: "tag served" }, "served")),
    plural(outputs, "output"),
    plural(reviews, "review"),
    h(
      "div",
      { class: "row" },
      name === serving
        ? button("Serve the default model", () => act("outputs/serve", ""), { class: "quiet" })
        : button("Serve", () => act("outputs/serve", name), { class: "quiet" }),
      !reviews && button("Remove", () => remove(name), { class: "quiet" }),
    ),
  ]);
  const remove = (/** @type {string} */ name) =>
    dialog(`Remove ${name}?`, [h("p", {}, "Its outputs are deleted. You can import them again.")], {
      label: "Remove",
      submit: () => act("outputs/remove", name),
      danger: true,
    });
  const choose = () => pickFile(FILES, async (file) => importOutputs(file, done), complain);
  const hint =
    "Drop what a model wrote elsewhere: traces, a table of probabilities, or scored boxes. No GPU is needed.";
  return [
    h("header", {}, h("h2", {}, "Your own model"), h("span", { class: "spacer" }), button("Import outputs", choose)),
    h("div", {}, h("p", { class: "dim" }, hint), rows.length > 0 && table([], rows)),
  ];
}

/**
 * @param {File} file
 * @param {() => unknown} done
 */
function importOutputs(file, done) {
  const suggested = file.name.replace(/\.\w+$/, "").replace(/[^\w.-]+/g, "-");
  const name = h("input", { value: suggested.slice(0, 64), required: true, autofocus: true });
  const question = h("input", { placeholder: "Open diagnosis" });
  const threshold = h("input", { type: "number", min: 0.001, max: 0.999, step: "any", value: 0.5 });
  const [inputs, byOrder] = [h("input", { type: "file", accept: FILES }), h("input")];
  const frame = select(/** @type {[string, string][]} */ ([["", "As the output shows"]]), "", {
    onchange: () => (pixelsField.hidden = frame.value !== "resized"),
  });
  const pixels = h("input", { type: "number", min: 3136, placeholder: "12845056" });
  const [frameField, pixelsField] = [field("The boxes' frame", frame), field("The run's max_pixels", pixels)];
  frameField.hidden = pixelsField.hidden = true;

  const submit = async () => {
    const given = inputs.files?.[0] ?? new Blob();
    const settings = {
      model: name.value.trim(),
      question: question.value,
      threshold: threshold.value,
      frame: frame.value,
      max_pixels: pixels.value,
      by_order: byOrder.checked,
      inputs_bytes: given.size,
    };
    const both = new File([given, file], "outputs");
    const preview = await upload(withQuery("outputs/preview/files", settings), both);
    if (frameField.hidden)
      frame.append(...Object.entries(preview.frames).map(([value, text]) => h("option", { value }, text)));
    frameField.hidden = false;
    if (preview.question) throw new Error(`${preview.question} Choose the frame, and check it in the preview.`);
    const store = async () => {
      const stored = await finished(await upload(withQuery("outputs/files", settings), both));
      toast(/** @type {{summary: string}} */ (stored).summary);
      form.close();
      await done();
    };
    const label = preview.new ? `Import ${plural(preview.new, "output")}` : undefined;
    dialog(`Preview of ${settings.model}`, previewOf(preview), { label, submit: store, wide: true });
  };
  const rarely = h(
    "details",
    {},
    h("summary", {}, "If the rows lack a prompt or a film's name, or are scores"),
    h(
      "div",
      { class: "stack" },
      field("The question, for rows that have no prompt", question),
      field("The score from which a finding is present", threshold),
      field("The file that the model was run on, or COCO's index", inputs),
      check("Match the rows with that file's by their order", byOrder),
    ),
  );
  const form = dialog(`Import ${file.name}`, [field("The model's name", name), frameField, pixelsField, rarely], {
    label: "Preview",
    submit,
    staysOpen: true,
  });
}

/** @param {OutputsPreview} preview */
function previewOf({ summary, remarks, unused, samples }) {
  const save = () => download("rows-not-used.txt", new Blob([unused.join("\n")]));
  return [
    h("p", {}, h("b", {}, summary), " ", remarks.join(" ")),
    unused.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, "Rows that are not used"),
        unused.slice(0, SHOWN_ROWS).map((row) => h("p", { class: "dim" }, row)),
        button("Save the list", save, { class: "quiet" }),
      ),
    samples.map(({ row, case: number, question, steps, picture }) =>
      h(
        "div",
        { class: "sample" },
        h("img", { src: `data:image/jpeg;base64,${picture}`, alt: `Case ${number}` }),
        h(
          "div",
          {},
          h("h3", {}, `Row ${row}: ${question}`),
          steps.map(({ title, words, think }) =>
            h("p", {}, h("b", {}, [title, words].filter(Boolean).join(": ")), " ", h("span", { class: "dim" }, think)),
          ),
        ),
      ),
    ),
  ];
}
