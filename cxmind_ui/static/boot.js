// Gradio runs this as the body of a function when the component mounts, and passes it `element`.
const root = (window.gradio_config?.root ?? ".").replace(/\/$/, "");
// The app covers the window, so it makes way for Gradio's own page about the API.
if (new URLSearchParams(location.search).get("view") === "api") element.querySelector("#cx")?.remove();
else
  import(new URL(`${root}/gradio_api/cxmind/static/main.js`, location.href).href).then((main) =>
    main.start(element.querySelector("#cx")),
  );
