"""A department on one model server: python -m benchmarks.department [CXR]

The first part uses a test server with a fixed latency and 16 slots. With CXR, the second runs
SmolVLM-256M-Instruct on llama.cpp's server.
"""

import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import httpx

from benchmarks.common import seconds, show, split_rows
from benchmarks.crowd import signed_in, waits
from benchmarks.gguf_files import write_language_model, write_projector
from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role
from cxmind.cases.importing import Import
from cxmind.models.loading.files import find_model
from cxmind.models.versions import SMALL_MODEL
from cxmind.workspace.workspace import Workspace
from tests.support.model_server import slot_server
from tests.support.real_servers import llama_cpp
from tests.support.scripted import add_case
from tests.support.serving import App, until

LATENCY, SLOTS = 1.0, 16


def readings(home: Path, url: str, groups: list[list[Path | None]]) -> Iterator[list[tuple[float, float]]]:
    """Each group's readers open a case each, all at once."""
    workspace = Workspace(home)
    app = App(home, "--accounts", "--server", url, "--concurrency", max(map(len, groups)))

    def reader(name: str, file: Path | None) -> tuple[httpx.Client, int]:
        user = ensure_user(workspace, name, Role.READER)
        case = next(Import(workspace, user).add_paths([file])).case if file else add_case(workspace, user)
        return signed_in(workspace, app, user), int(case or 0)

    readers = [[reader(f"Reader {g}-{n}", file) for n, file in enumerate(files)] for g, files in enumerate(groups)]
    with app, ThreadPoolExecutor(SLOTS) as pool:
        until(lambda: app.api.get("health").json()["model"] == "ready", 300)
        for own in readers:
            yield list(pool.map(lambda pair: waits(*pair), own))


@contextmanager
def counting(url: str) -> Iterator[tuple[str, list[bytes]]]:
    """A relay, and the body of each request with a picture that has gone through it."""
    bodies: list[bytes] = []

    class Relay(BaseHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            bodies.extend([body] if b"image_url" in body else [])
            with suppress(OSError), httpx.stream(self.command, url + self.path, content=body, timeout=600) as answer:
                self.send_response(answer.status_code)
                self.send_header("Content-Type", answer.headers["Content-Type"])
                self.end_headers()
                for piece in answer.iter_bytes():
                    self.wfile.write(piece)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies
        server.shutdown()


def on_llama_cpp(films: list[Path], scratch: Path) -> None:
    folder = find_model(SMALL_MODEL).fetch(print)
    files = write_language_model(folder, scratch / "smolvlm.gguf"), write_projector(folder, scratch / "eye.gguf")
    with llama_cpp(files, "-np", len(films)) as url, counting(url) as (relayed, ours):
        (waited,) = readings(scratch / "real", relayed, [list(films)])
    wall = max(last for _, last in waited)
    by_film: dict[str, list[bytes]] = {}
    for body in ours:
        by_film.setdefault(json.dumps(json.loads(body)["messages"][0]["content"][0]), []).append(body)
    with llama_cpp(files, "-np", len(films)) as url, ThreadPoolExecutor(len(films)) as pool:

        def replay(own: list[bytes]) -> None:
            for body in own:
                httpx.post(f"{url}/v1/chat/completions", content=body, timeout=600).raise_for_status()

        bare = seconds(lambda: list(pool.map(replay, by_film.values())))
    show(
        "throughput, against a bare client that sends the same requests",
        f"{bare / wall:.0%} ({wall:.0f} s and {bare:.0f} s)",
        "80%",
    )


def main(*cxr: str) -> None:
    with TemporaryDirectory() as scratch:
        with slot_server(LATENCY, SLOTS) as server:
            _, (alone,), crowd = readings(Path(scratch, "slots"), server.url, [[None], [None], [None] * SLOTS])
        for place, which in enumerate(("first", "last")):
            mean = fmean(one[place] for one in crowd)
            show(
                f"16 readers' wait for the {which} checkpoint, against one's",
                f"{mean / alone[place]:.2f}× ({mean:.1f} s)",
                "1.5×",
            )
        for folder in cxr:
            films = [Path(folder, row["image"]).resolve() for row in split_rows(Path(folder), "val")[:2]]
            on_llama_cpp(films, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
