/** Starts the app inside Gradio's one component. */

import { actAs, get, isSignedOut, post, sleep } from "./api.js";
import { CasesPage } from "./cases/page.js";
import { acceptDrops } from "./cases/picking.js";
import { Desk } from "./desk.js";
import { fill, h, ignoreSecondClicks } from "./dom.js";
import { enter, takeToken } from "./entrance.js";
import { ErrorsPage } from "./errors/page.js";
import { Header } from "./header.js";
import { ModelsPage } from "./models/page.js";
import { PeoplePage } from "./people/page.js";
import { hasToken, recall, remember } from "./place.js";
import { complain, dismissProblems, messageOf, popups } from "./popups.js";
import { RatingPage } from "./rating/page.js";
import { Room } from "./room/room.js";
import { StudiesPage } from "./studies/page.js";
import { SystemPage } from "./system.js";
import { TeamPage } from "./team/page.js";

const RETRY_MILLISECONDS = 2000;

/** @param {HTMLElement} root */
export async function start(root) {
  ignoreSecondClicks(root);
  addEventListener("hashchange", () => hasToken() && location.reload());
  const desk = new Desk(await loadSession(root));
  const { user, auth_mode } = desk.session;
  actAs(user.id);
  let current = "Read";

  /** @type {Record<string, {element: HTMLElement, draw(): void, enter?(): void, refresh?(): void}>} */
  const pages = { Read: new Room(desk), Cases: new CasesPage(desk, () => show("Read")) };
  if (user.role !== "reader") {
    pages.Team = new TeamPage(desk);
    pages.Errors = new ErrorsPage(desk);
    pages.Studies = new StudiesPage(desk);
    pages.People = new PeoplePage(desk);
  } else if (auth_mode !== "demo") {
    pages.Studies = new RatingPage(desk);
    const studies = await get("rating").catch(() => []);
    if (studies.some((study) => study.is_open && study.finished < study.items)) current = "Studies";
  }
  if (user.role !== "reader" && (await get("rating").catch(() => [])).length) pages.Rate = new RatingPage(desk);
  if (user.role === "administrator")
    Object.assign(pages, { Models: new ModelsPage(desk), System: new SystemPage(desk) });
  const header = new Header(desk, Object.keys(pages), (name) => {
    if (name === "Cases") remember(name);
    show(name);
  });

  /** @param {string} name */
  function show(name) {
    current = name;
    if (recall().page !== name) remember(name);
    dismissProblems();
    for (const [other, page] of Object.entries(pages)) page.element.hidden = other !== name;
    pages[name].enter?.();
    pages[name].refresh?.();
    draw();
  }

  function draw() {
    header.draw(current);
    pages[current].draw();
  }

  const elements = Object.values(pages).map((page) => page.element);
  fill(root, header.element, header.banner, elements, popups);
  acceptDrops(root, desk);
  addEventListener("hashchange", () => Object.hasOwn(pages, recall().page) && show(recall().page));
  desk.addEventListener("change", draw);
  desk.addEventListener("stale", () => pages[current].refresh?.());
  desk.addEventListener("erased", () => {
    for (const page of Object.values(pages)) page.refresh?.(); // a hidden page must not keep the patient either
  });
  // The browser's Back may bring a whole page out of its memory, with a patient who has since been erased.
  addEventListener("pagehide", () => (root.hidden = true));
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  show(Object.hasOwn(pages, recall().page) ? recall().page : current);
  await desk.start().catch(complain);
}

/**
 * @param {HTMLElement} root
 * @returns {Promise<Session>}
 */
async function loadSession(root) {
  const passKey = takeToken("open");
  if (passKey) await post("pass", { token: passKey }).catch(complain);
  for (let token = takeToken("join"), mustEnter = Boolean(token); ; token = undefined) {
    try {
      fill(root, popups);
      if (mustEnter) await enter({ token });
      return await get("session");
    } catch (error) {
      mustEnter = isSignedOut(error);
      if (mustEnter) continue;
      fill(root, h("p", { class: "placeholder" }, messageOf(error)));
      await sleep(RETRY_MILLISECONDS);
    }
  }
}
