// Gradio runs this as the body of a function when the component mounts, and passes it `element`.
const root = (window.gradio_config?.root ?? ".").replace(/\/$/, "");
import(new URL(`${root}/gradio_api/cxmind/static/main.js`, location.href).href).then((main) =>
  main.start(element.querySelector("#cx")),
);
