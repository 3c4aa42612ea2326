"""How long the command and the app take to start: python -m benchmarks.starting [RUNS]

The app is timed from its start until a browser could show the first case: the page, the session and the opened case.
It starts on a new workspace, while its worker loads the default model beside it.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from benchmarks.common import seconds, show
from tests.support.serving import free_port

EMPTY_APP = """
import sys, gradio as gr
with gr.Blocks(analytics_enabled=False) as page:
    gr.HTML("")
page.launch(server_port=int(sys.argv[1]), quiet=True, ssr_mode=False)
"""
COMMAND = (sys.executable, "-m", "cxmind_ui")


def run_seconds(*command: str) -> float:
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def first_page(command: Sequence[str], *, opens_a_case: bool) -> tuple[float, float]:
    """The seconds on the clock, and those of the web process's processor time."""
    port, began = free_port(), time.perf_counter()
    process = psutil.Popen([*command, str(port)], stderr=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/", trust_env=False, timeout=60) as client:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("").raise_for_status()
                    break
                time.sleep(0.05)
            if opens_a_case:
                client.get("gradio_api/cxmind/session").raise_for_status()
                client.post("gradio_api/cxmind/cases/1/open", json={}).raise_for_status()
        return time.perf_counter() - began, sum(process.cpu_times()[:2])
    finally:
        process.terminate()
        process.wait()


def main(runs: int = 5) -> None:
    helps = [(run_seconds(*COMMAND, "--help"), run_seconds(sys.executable, "-c", "import numpy")) for _ in range(runs)]
    ours, theirs = map(statistics.median, zip(*helps, strict=True))
    show("--help against importing NumPy", f"{ours / theirs:.1f}× ({ours:.2f} s and {theirs:.2f} s)", "3×")
    starts = []
    for _ in range(runs):
        with TemporaryDirectory() as scratch:
            own = first_page((*COMMAND, "serve", "--workspace", str(Path(scratch)), "--port"), opens_a_case=True)
        starts.append((*own, *first_page((sys.executable, "-c", EMPTY_APP), opens_a_case=False)))
    clock, processor, empty_clock, empty_processor = map(statistics.median, zip(*starts, strict=True))
    for name, ours, theirs in (("on the clock", clock, empty_clock), ("in processor time", processor, empty_processor)):
        show(
            f"the first page against an empty app, {name}",
            f"{ours / theirs:.2f}× ({ours:.1f} s and {theirs:.1f} s)",
            "1.5×",
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
