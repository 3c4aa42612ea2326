/** The Studies page of a reader: their studies, consent, and the way into the rating room. */

import { get, post } from "../api.js";
import { button, check, h, plural, redraw, section, when } from "../dom.js";
import { following } from "../following.js";
import { recall, remember } from "../place.js";
import { complain, dialog } from "../popups.js";
import { RatingRoom } from "./room.js";

/** @import { Desk } from "../desk.js" */

export class RatingPage {
  #list = h("div", { class: "sheet narrow" });
  element = h("main", { class: "frame" }, this.#list);
  #desk;
  /** @type {RatingRoom | null} */
  #room = null;
  refresh = following(async () => {
    if (this.#room) return;
    const studies = await get("rating");
    this.#show(studies);
    const [id, position] = recall().numbers;
    const left = studies.find(
      (study) => study.id === id && study.is_open && study.has_consented && !study.second_opens,
    );
    if (left && !this.#room) await this.#rate(left, position);
  });

  /** @param {Desk} desk */
  constructor(desk) {
    this.#desk = desk;
  }

  draw() {}

  /** @param {Invitation[]} studies */
  #show(studies) {
    const cards = studies.map((study) => {
      const isDone = study.finished === study.items;
      const label = !study.has_consented ? "Begin" : isDone ? "Look again" : "Continue";
      const go = () => (study.has_consented ? this.#rate(study).catch(complain) : this.#askConsent(study));
      return section(
        study.title,
        [
          study.is_open
            ? !study.second_opens && button(label, go, { class: !isDone && "primary" })
            : h("span", { class: "tag" }, "no longer open to you"),
        ],
        study.washout_days && h("p", { class: study.second_opens ? "caution" : "dim" }, washout(study)),
        h("progress", { value: study.finished, max: study.items || 1 }),
        h(
          "p",
          { class: isDone ? "good" : "dim" },
          isDone ? "You have rated everything. Thank you." : `${study.finished} of ${study.items} rated`,
        ),
      );
    });
    const none = h(
      "div",
      { class: "placeholder" },
      h("h2", {}, "No study yet"),
      "A study appears here when your coordinator launches it.",
    );
    redraw(this.#list, studies, () => (cards.length ? cards : none));
  }

  /** @param {Invitation} study */
  #askConsent(study) {
    const submit = async () => {
      await post(`rating/${study.id}/consent`);
      await this.#rate(study);
    };
    const body = [
      study.guidelines && [h("h3", {}, "Guidelines"), h("p", { class: "written" }, study.guidelines)],
      [h("h3", {}, "Consent"), h("p", { class: "written" }, study.consent)],
      check("I have read this, and I agree to take part", h("input", { required: true })),
    ];
    dialog(study.title, body, { label: "Start", submit });
  }

  /**
   * @param {Invitation} study
   * @param {number} [position]
   */
  async #rate(study, position) {
    const leave = async () => {
      room.close();
      [this.#room, this.#list.hidden] = [null, false];
      remember(recall().page);
      this.refresh();
      await this.#desk.outbox.emptied();
      this.refresh();
    };
    const room = new RatingRoom(this.#desk, study.id, study, leave, false);
    await room.open(position);
    this.#room?.close();
    [this.#room, this.#list.hidden] = [room, true];
    this.element.append(room.element);
  }
}

/** @param {Invitation} study */
function washout({ washout_days, second_opens }) {
  const why = `You read each film twice, once with the aid and once without. A wait of ${plural(washout_days ?? 0, "day")} between the two sessions keeps you from remembering your first answers.`;
  return second_opens ? `The first session is done, and the second opens on ${when(second_opens)}. ${why}` : why;
}
