/** Starts the app inside Gradio's one component. */

import { get, sleep } from "./api.js";
import { CasesPage } from "./cases/page.js";
import { acceptDrops } from "./cases/picking.js";
import { Desk } from "./desk.js";
import { fill, h } from "./dom.js";
import { Header } from "./header.js";
import { ModelsPage } from "./models/page.js";
import { complain, messageOf, popups } from "./popups.js";
import { Room } from "./room/room.js";

const RETRY_MILLISECONDS = 2000;

/** @param {HTMLElement} root */
export async function start(root) {
  const desk = new Desk(await loadSession(root));
  let current = "Read";

  /** @type {Record<string, {element: HTMLElement, draw(): void, enter?(): void}>} */
  const pages = { Read: new Room(desk), Cases: new CasesPage(desk, () => show("Read")) };
  if (desk.session.user.role === "administrator") pages.Models = new ModelsPage(desk, () => show("Read"));
  const header = new Header(desk, Object.keys(pages), show);

  /** @param {string} name */
  function show(name) {
    current = name;
    for (const [other, page] of Object.entries(pages)) page.element.hidden = other !== name;
    pages[name].enter?.();
    draw();
  }

  function draw() {
    header.draw(current);
    pages[current].draw();
  }

  const elements = Object.values(pages).map((page) => page.element);
  fill(root, header.element, elements, popups);
  acceptDrops(root, desk);
  desk.addEventListener("change", draw);
  show(current);
  await desk.start().catch(complain);
}

/**
 * @param {HTMLElement} root
 * @returns {Promise<Session>}
 */
async function loadSession(root) {
  for (;;) {
    try {
      return await get("session");
    } catch (error) {
      fill(root, h("p", { class: "placeholder" }, messageOf(error)));
      await sleep(RETRY_MILLISECONDS);
    }
  }
}
