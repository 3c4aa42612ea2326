/** Keeping what a page lists in step with the server. */

import { isRefusal, RequestError, sleep } from "./api.js";
import { complain } from "./popups.js";

const RETRY_MILLISECONDS = 1500;

/**
 * A function that runs `load`: one at a time, once more if it is called meanwhile, and again after an outage.
 * @param {() => Promise<unknown>} load
 * @returns {() => Promise<void>}
 */
export function following(load) {
  let isWanted = false;
  /** @type {Promise<void> | null} */
  let running = null;
  const run = async () => {
    while (isWanted) {
      isWanted = false;
      try {
        await load();
      } catch (error) {
        if (isRefusal(error) || !(error instanceof RequestError)) complain(error);
        else isWanted = await sleep(RETRY_MILLISECONDS).then(() => true); // the header shows the outage
      }
    }
    running = null;
  };
  return () => {
    isWanted = true;
    running ??= run();
    return running;
  };
}
