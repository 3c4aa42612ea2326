"""ZeroGPU's real `spaces` package, on a machine that has no GPU to lend.

As a script it serves the app, with the one step left out that needs the hardware: taking the GPU in the fork.
"""

import json
import os
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit


class DeviceApi(BaseHTTPRequestHandler):
    """Grants a GPU to every token but "spent"."""

    def do_POST(self):
        status, answer, address = 200, {}, urlsplit(self.path)
        if address.path == "/schedule":
            self.server.charged.append(token := parse_qs(address.query).get("token", [None])[0])
            granted = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": "allowed"}
            status, answer = (429, {"left": 0, "wait": 60}) if token == "spent" else (200, granted)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def zero_gpu(folder):
    """A Space's environment, and the tokens that GPU calls have been charged to."""
    (folder / "cgroup").write_text("1:devices:/space\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), DeviceApi) as server:
        server.charged = []
        Thread(target=server.serve_forever, daemon=True).start()
        settings = {
            "SPACE_ID": "owner/name",
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{server.server_port}",
            "ZEROGPU_OFFLOAD_DIR": str(folder / "offloaded"),
            "ZEROGPU_PROC_SELF_CGROUP_PATH": str(folder / "cgroup"),
            # After packing the weights, `spaces` deletes the files that match this: by default, the hub's cache.
            "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(folder / "nothing"),
            "NO_PROXY": "127.0.0.1",
            "OMP_NUM_THREADS": "1",
        }
        yield os.environ | settings, server.charged
        server.shutdown()


if __name__ == "__main__":
    from spaces.zero import torch as lent

    from cxmind_ui.cli import main

    lent.init = lent.move = lambda *_, **__: None
    main(["serve", *sys.argv[1:]])
