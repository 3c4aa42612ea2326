/** Long work on the server: following one job, and the list of the latest. */

import { get, post, sleep } from "./api.js";
import { button, h, table, when } from "./dom.js";
import { complain } from "./popups.js";

export const LOOK_MILLISECONDS = 700;

/**
 * Waits for a job, and gives its result. It fails with the job's own cause.
 * @param {Job} job
 * @param {(job: Job) => void} [progress]
 */
export async function finished(job, progress) {
  let now = job;
  while (now.state === "running") {
    progress?.(now);
    await sleep(LOOK_MILLISECONDS);
    now = await get(`jobs/${now.id}`);
  }
  if (now.state !== "done") throw new Error(now.detail);
  return now.result;
}

/**
 * @param {Job[]} jobs
 * @param {() => unknown} changed
 */
export function jobTable(jobs, changed) {
  const cancel = (/** @type {number} */ id) => post(`jobs/${id}/cancel`).catch(complain).then(changed);
  const rows = jobs.map(({ id, kind, subject, state, detail, done, total, created_at }) => [
    [kind[0].toUpperCase(), kind.slice(1), " ", subject].join(""),
    h("span", { class: "dim" }, when(created_at)),
    state === "running" && total > 0
      ? h("div", { class: "row" }, h("progress", { value: done, max: total }), `${done} of ${total}`)
      : h("span", { class: state === "failed" ? "bad" : "dim" }, detail || state),
    state === "running" && button("Cancel", () => cancel(id), { class: "quiet" }),
  ]);
  return table([], rows);
}
