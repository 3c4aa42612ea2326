/** The hint that leads a newcomer through a first reading. It goes for good when it is dismissed, or they sign. */

import { post } from "../api.js";
import { button, h, redraw } from "../dom.js";
import { complain } from "../popups.js";

/** @import { Room } from "./room.js" */

export class Hint {
  element = h("aside", { class: "hint", "aria-label": "Hint" });
  #room;

  /** @param {Room} room */
  constructor(room) {
    this.#room = room;
  }

  /** @param {ReviewView | null} review */
  draw(review) {
    const isWanted = this.#room.desk.session.preferences.shows_hint;
    const isReadable = review?.asked.status === "open" && review.asked.question.kind === "diagnosis";
    const advice = isWanted && isReadable && review.cards.some(({ id }) => id) && adviceOn(review.cards);
    redraw(this.element, advice, () =>
      advice
        ? [
            h("p", {}, h("b", {}, `${advice[0]} of 4. `), advice[1]),
            button("Dismiss", () => this.dismiss(), { class: "quiet" }),
          ]
        : [],
    );
  }

  dismiss() {
    const { session } = this.#room.desk;
    if (!session.preferences.shows_hint) return;
    session.preferences.shows_hint = false;
    post("preferences", session.preferences).catch(complain);
    this.#room.draw();
  }
}

/**
 * @param {Card[]} cards
 * @returns {[number, string]}
 */
function adviceOn(cards) {
  if (cards.every(({ decision }) => decision)) return [4, "Press O if the film shows nothing else, and N to sign."];
  if (cards.some(({ by_reader }) => by_reader))
    return [3, "The steps after your correction now follow it. Check them, and press ⇧A to accept the rest."];
  if (cards.some(({ decision }) => decision))
    return [2, "Where you disagree with a finding, select it with ↑ ↓ and press X. ⏎ accepts it."];
  return [1, "Each card is one step of the model's reasoning. Press ⏎ to accept the selected one."];
}
