// Timing inside the page, so that the driver's own round trips are not counted. Times are in milliseconds.

const text = (selector) => document.querySelector(selector)?.textContent ?? "";
const frame = () => new Promise(requestAnimationFrame);

async function timed(act, isDone) {
  const start = performance.now();
  act();
  do await frame();
  while (!isDone());
  return performance.now() - start;
}

window.press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));

window.untilRead = (act) => {
  const before = text(".facts h2");
  const isWhole = () => document.querySelector(".card") && !document.querySelector(".card:not(.whole)");
  return timed(act, () => text(".facts h2") !== before && text(".readout") && isWhole());
};

window.untilSaved = (key) =>
  timed(
    () => window.press(key),
    () => text(".saved") === "Saved ✓",
  );

window.untilEchoed = () => {
  const count = document.querySelector("#count input");
  const before = count.value;
  return timed(
    () => document.querySelector("#go").click(),
    () => count.value !== before,
  );
};

// Moves the pressed mouse once a frame, and counts the frames in which the window changed.
window.dragRate = async () => {
  const pane = document.querySelector(".pane");
  const { x, y, width, height } = pane.getBoundingClientRect();
  const windows = new Set();
  const start = performance.now();
  for (let step = 10; step < 130; step++) {
    const at = { clientX: x + width / 2 + step, clientY: y + height / 2 + step / 2 };
    pane.dispatchEvent(new PointerEvent("pointermove", { pointerId: 1, ...at }));
    await frame();
    windows.add(text(".readout"));
  }
  return (1000 * windows.size) / (performance.now() - start);
};
