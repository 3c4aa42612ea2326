/** Active time: while the page is on screen, and for no more than a minute after the reader's last movement. */

const IDLE_MILLISECONDS = 60_000;
const MOST_SECONDS = 3600;

export class Clock {
  #counted = 0;
  #last = performance.now();

  /**
   * @param {() => boolean} isShown
   * @param {AbortSignal} signal
   */
  constructor(isShown, signal) {
    let wasShown = true;
    this.tick = () => {
      const now = performance.now();
      if (wasShown) this.#counted += Math.min(now - this.#last, IDLE_MILLISECONDS);
      [this.#last, wasShown] = [now, isShown() && !document.hidden];
    };
    for (const name of ["pointermove", "pointerdown", "wheel", "keydown", "visibilitychange"]) {
      document.addEventListener(name, this.tick, { signal, passive: true });
    }
  }

  /** The seconds since they were last taken. */
  take() {
    this.tick();
    const seconds = Math.min(Math.round(this.#counted / 100) / 10, MOST_SECONDS);
    this.#counted = 0;
    return seconds;
  }
}
