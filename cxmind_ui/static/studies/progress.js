/** A launched study: its progress, its readers, other installs, and its log. Nothing here depends on an arm. */

import { post, request, upload } from "../api.js";
import { button, check, day, download, field, h, pickFile, plural, section, select, table, when } from "../dom.js";
import { activeReaders } from "../people/choosing.js";
import { complain, dialog, toast } from "../popups.js";

/** @import { StudiesPage } from "./page.js" */

/**
 * @param {StudiesPage} page
 * @param {StudyView} view
 */
export function progressPanel(page, view) {
  const { state } = view.study;
  const add = state === "running" && button("+ Add reader", () => addReader(page, view, null).catch(complain));
  const columns = ["Centre and reader", "Finished", "", "Active time", "Last active", "", ""];
  return [
    head(page, view),
    section("Progress", [add], table(columns, progressRows(page, view))),
    installs(page, view),
    section(
      "Log",
      [],
      table(
        [],
        view.log.map(({ time, user, action }) => [when(time), user, action]),
      ),
    ),
  ];
}

/**
 * @param {string} name
 * @param {string} path
 */
async function fetchFile(name, path) {
  download(name, await (await request(path)).blob());
}

/**
 * @param {StudiesPage} page
 * @param {StudyView} view
 */
function head(page, view) {
  const { id, state, design, cases_hash, used_erased_patient } = view.study;
  const active = view.progress.filter(({ reader }) => reader.standing === "active");
  const left = active.reduce((sum, { items, finished }) => sum + items - finished, 0);
  const waiting = Object.values(view.waiting_until).sort();
  const washout = waiting.length
    ? ` ${plural(waiting.length, "reader")} in the washout: waiting until ${day(waiting[waiting.length - 1])} for the second session.`
    : "";
  const { hypothesis } = design;
  const aim = hypothesis?.margin ? `is non-inferior, by a margin of ${hypothesis.margin}` : "is superior";
  const ask = (/** @type {string} */ step, /** @type {string} */ label, /** @type {string} */ text) =>
    button(
      label,
      () =>
        dialog(`${label}?`, [h("p", {}, text)], { label, submit: () => page.take(step), danger: step === "unblind" }),
      { class: "primary" },
    );
  const exported = () => fetchFile(`study-${id}.zip`, `studies/${id}/export`).catch(complain);
  const actions = [
    button("Preview as a reader", () => page.preview().catch(complain), { class: "quiet" }),
    state === "running" &&
      ask(
        "close",
        "Close the study",
        `Readers can no longer rate; ${plural(left, "item")} left unfinished.${washout} It can be reopened until it is unblinded.`,
      ),
    state === "closed" && button("Reopen", () => page.take("reopen").catch(complain)),
    state === "closed" &&
      ask(
        "unblind",
        "Unblind the study",
        "The results are opened. This is logged and cannot be undone: no rating can be made, changed or left out afterwards.",
      ),
    state === "unblinded" && button("Download everything", exported, { class: "primary" }),
  ];
  const real = view.cases.filter((one) => !one.is_practice).length;
  const facts = [
    plural(real, "case"),
    plural(design.arms.length, "arm"),
    design.rubric.title,
    design.readers_per_case ? `${plural(design.readers_per_case, "reader")} a case` : "fully crossed",
    design.rubric.kind === "aided" &&
      (design.washout_days ? `crossover, with a washout of ${plural(design.washout_days, "day")}` : "sequential"),
    `design ${view.design_hash.slice(0, 12)}`,
    `cases ${cases_hash?.slice(0, 12)}`,
  ];
  return h(
    "section",
    {},
    h("header", {}, h("h2", {}, design.title, " ", h("span", { class: "tag own" }, state)), actions),
    h("p", { class: "dim" }, facts.filter(Boolean).join(" · ")),
    hypothesis &&
      h(
        "p",
        {},
        h("b", {}, "Hypothesis: "),
        `aided ${hypothesis.measure.replace("auc", "AUC")} for ${design.rubric.criteria[0].name} ${aim}.`,
      ),
    state !== "unblinded" &&
      h("p", { class: "dim" }, "The arms' results stay hidden until the study is closed and unblinded."),
    used_erased_patient &&
      h("p", { class: "caution" }, "A patient has been erased since the launch, with their ratings."),
  );
}

/**
 * @param {StudiesPage} page
 * @param {StudyView} view
 */
function progressRows(page, view) {
  const { state } = view.study;
  const figures = (/** @type {ReaderProgress[]} */ own) => {
    const [finished, items, seconds] = /** @type {const} */ (["finished", "items", "active_seconds"]).map((name) =>
      own.reduce((sum, one) => sum + one[name], 0),
    );
    return [
      `${finished}/${items}`,
      h("progress", { value: finished, max: items || 1 }),
      `${Math.round(seconds / 60)} min`,
    ];
  };
  return [...Map.groupBy(view.progress, ({ reader }) => reader.centre)].flatMap(([centre, own]) => [
    [
      h("b", {}, centre),
      ...figures(own.map((one) => (one.reader.standing === "active" ? one : { ...one, items: one.finished }))),
      "",
      "",
      "",
    ],
    ...own.map((one) => {
      const { reader } = one;
      const isActive = reader.standing === "active";
      const note = !isActive
        ? reader.standing
        : !reader.is_usable
          ? "deactivated"
          : view.waiting_until[reader.user_id]
            ? `waiting until ${day(view.waiting_until[reader.user_id])}`
            : !reader.consented_at && "not begun";
      const actions = [
        state === "running" &&
          button("Replace", () => addReader(page, view, reader).catch(complain), { class: "quiet" }),
        state !== "unblinded" &&
          button(isActive ? "Withdraw" : "Ratings", () => withdraw(page, reader), { class: "quiet" }),
      ];
      return [
        h(
          "span",
          { class: "indented" },
          reader.name,
          h("span", { class: "dim" }, ` R${String(reader.pseudonym).padStart(2, "0")}`),
        ),
        ...figures([one]),
        one.last_active && when(one.last_active),
        note && h("span", { class: `tag ${isActive && reader.is_usable ? "" : "warning"}` }, note),
        h("div", { class: "row end" }, actions),
      ];
    }),
  ]);
}

/**
 * @param {StudiesPage} page
 * @param {StudyView} view
 * @param {StudyReader | null} leaving
 */
async function addReader(page, view, leaving) {
  const free = (await activeReaders()).filter(({ id }) => !view.progress.some(({ reader }) => reader.user_id === id));
  if (!free.length) throw new Error("Every reader is in this study already. Invite another on the People page.");
  const who = select(
    free.map(({ id, name, centre }) => [String(id), `${name}, ${centre || "no centre"}`]),
    null,
  );
  const submit = () =>
    page.change((path) => post(`${path}/readers/add`, { user: Number(who.value), replaces: leaving?.user_id }));
  const text =
    leaving &&
    (leaving.standing === "excluded"
      ? `The ratings of ${leaving.name} are left out, so the new reader gets all of their cases.`
      : `${leaving.name} is withdrawn, and their ratings so far count. The new reader gets every case that they have not finished.`);
  const caution =
    leaving &&
    leaving.standing !== "excluded" &&
    view.study.design.rubric.kind === "aided" &&
    `A reader needs two cases with the finding and two without it to be analysed, so the new reader may be left out of the AUC. To give them every case, first withdraw ${leaving.name} with their ratings left out.`;
  dialog(
    leaving ? `Replace ${leaving.name}` : "Add a reader",
    [field("New reader", who), h("p", { class: "dim" }, text), caution && h("p", { class: "caution" }, caution)],
    { label: leaving ? "Replace" : "Add", submit },
  );
}

/**
 * @param {StudiesPage} page
 * @param {StudyReader} reader
 */
function withdraw(page, reader) {
  const keep = h("input", { checked: reader.standing !== "excluded" });
  const submit = () =>
    page.change((path) => post(`${path}/readers/withdraw`, { user: reader.user_id, keep_ratings: keep.checked }));
  const body = [
    h("p", {}, "They can rate no further, and cannot be added again."),
    check("Their ratings so far count", keep),
  ];
  dialog(`Withdraw ${reader.name}`, body, { label: "Withdraw", submit, danger: true });
}

/**
 * @param {StudiesPage} page
 * @param {StudyView} view
 */
function installs(page, { study, returns }) {
  if (study.is_joined) {
    const send = button("Export the ratings", () => exportRatings(page), { disabled: study.state === "running" });
    const text =
      "Once the study is closed, export its ratings and send the file to the lead centre. It holds no image and no output.";
    return section("The lead centre", [send], h("p", { class: "dim" }, text));
  }
  const merge = async (/** @type {File} */ file) => {
    toast(await page.change((path) => upload(`${path}/returns/files`, file)));
  };
  const actions = [
    button("Download the protocol", () =>
      fetchFile(`protocol-${study.id}.json`, `studies/${study.id}/protocol`).catch(complain),
    ),
    button("Merge a centre's ratings", () => pickFile(".json", merge, complain)),
  ];
  const rows = returns.map(({ site, centres, readers, made_at }) => [site, centres.join(", "), readers, when(made_at)]);
  const text =
    "A centre whose images may not leave it joins with the protocol, runs it on its own cases, and sends back only ratings.";
  return section(
    "Other installs",
    actions,
    rows.length ? table(["Install", "Centres", "Readers", "Exported"], rows) : h("p", { class: "dim" }, text),
  );
}

/** @param {StudiesPage} page */
function exportRatings(page) {
  const comments = h("input");
  const submit = async () => {
    const sent = await page.change((path) => post(`${path}/return`, { with_comments: comments.checked }));
    download(`ratings-${sent.site.slice(0, 4)}.json`, new Blob([JSON.stringify(sent)]));
  };
  const body = [
    h("p", {}, "The file names the arms, so making it is logged."),
    check("Include comments, which may identify somebody", comments),
  ];
  dialog("Export the ratings", body, { label: "Export", submit });
}
