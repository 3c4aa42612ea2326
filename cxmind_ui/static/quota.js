/**
 * The visitor's own ZeroGPU quota. In the hub's framed page it is the parent that knows who they are; Gradio's client
 * has already asked whether it will say, and left the answer on the window.
 */

const HUB = "https://huggingface.co";
const PATIENCE = 1500;

/** @returns {Promise<Record<string, string>>} The headers that charge a request to the visitor. */
export function quotaHeaders() {
  if (window.parent === window || !Reflect.get(window, "supports_zerogpu_headers")) return Promise.resolve({});
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    const finish = (/** @type {Record<string, string> | null} */ headers) => {
      port1.close();
      resolve(headers ?? {});
    };
    port1.onmessage = ({ data }) => finish(data);
    setTimeout(finish, PATIENCE, null);
    window.parent.postMessage("zerogpu-headers", HUB, [port2]);
  });
}
