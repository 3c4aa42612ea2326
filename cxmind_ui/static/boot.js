// Gradio runs this as the body of a function when the component mounts, and passes it `element`.
const root = (window.gradio_config?.root ?? ".").replace(/\/$/, "");
if (new URLSearchParams(location.search).get("view") === "api") {
  // The app makes way for Gradio's own page about the API, which Gradio loads only when its button is pressed.
  element.querySelector("#cx")?.remove();
  const opening = setInterval(() => {
    if (document.querySelector(".api-docs")) clearInterval(opening);
    else document.querySelector("footer .show-api")?.dispatchEvent(new Event("click", { bubbles: true }));
  }, 500);
} else {
  import(new URL(`${root}/gradio_api/cxmind/static/main.js`, location.href).href).then((main) =>
    main.start(element.querySelector("#cx")),
  );
}
