"""Fifty readers rating and reviewing at once, while the model writes: python -m benchmarks.load [SECONDS] [PACE]

A reader saves once in PACE seconds on average, at random moments, and follows the model as the page does. The default
of 5 is 14 saves in the 70 seconds that a case takes. One reader alone is measured first, also while the model writes.
The model is on a test server that takes a second over each request, and has 16 slots.
"""

import random
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import httpx

from benchmarks.common import percentile_95, show
from benchmarks.crowd import Reader, gather, lost, waits
from cxmind.workspace.workspace import Workspace
from tests.support.model_server import slot_server
from tests.support.serving import App, until

READERS = 50
ALONE_SAVES = 60


def follow(reader: Reader) -> None:
    revision, mark = -1, ""
    with suppress(httpx.TransportError):  # until the server is ended
        while True:
            asked = {"review": reader.review, "revision": revision, "model": mark}
            news = reader.client.get("news", params=asked).raise_for_status().json()  # type: ignore[arg-type]
            revision, mark = news["review"]["revision"] if news["review"] else revision, news["model_mark"]
            reader.seen.append(str(news["review"]))


def begin(reader: Reader) -> None:
    reader.open()
    Thread(target=follow, args=(reader,), daemon=True).start()


def work(reader: Reader, seconds: float, pace: float) -> None:
    rng, end = random.Random(reader.user.id), time.monotonic() + seconds
    while time.monotonic() + (wait := rng.expovariate(1 / pace)) < end:
        time.sleep(wait)
        reader.save()


def main(seconds: float = 60, pace: float = 5) -> None:
    with TemporaryDirectory() as scratch, slot_server(1, 16) as server:
        workspace = Workspace(Path(scratch) / "workspace")
        app = App(workspace.folder, "--server", server.url, "--concurrency", 16)
        readers = gather(workspace, app, READERS)
        with app, ThreadPoolExecutor(READERS) as pool:
            until(lambda: app.api.get("health").json()["model"] == "ready", 300)
            begin(readers[0])
            for _ in range(ALONE_SAVES):
                readers[0].save()
                time.sleep(0.3)
            alone, readers[0].seconds = percentile_95(readers[0].seconds), []
            waited = list(pool.map(lambda reader: waits(reader.client, reader.case_id), readers[1:]))
            first, last = (statistics.median(times) for times in zip(*waited, strict=True))
            print(
                f"Opening their cases at once, they wait {first:.1f} s for the first checkpoint and "
                f"{last:.1f} s for the last"
            )
            for reader in readers[1:]:
                begin(reader)
            written = workspace.value("SELECT count(*) FROM checkpoints WHERE entry ->> 'model_version' NOTNULL")
            list(pool.map(lambda reader: work(reader, seconds, pace), readers))  # the first error ends the run
        written = workspace.value("SELECT count(*) FROM checkpoints WHERE entry ->> 'model_version' NOTNULL") - written
        times = [one for reader in readers for one in reader.seconds]
        stored = workspace.value("SELECT (SELECT count(*) FROM acts) + (SELECT count(*) FROM marks)")
        strays = sum(
            set(re.findall(r"by (Reader \d+)\.", " ".join(one.seen))) - {one.user.name} != set() for one in readers
        )
        print(f"{len(times)} saves without an error in {seconds:.0f} s, while the model wrote {written} checkpoints")
        show(
            "lost, doubled, and readers who saw another's words",
            f"{lost(workspace, readers)}, {stored - len(times) - ALONE_SAVES}, {strays}",
            "none",
        )
        crowded = percentile_95(times)
        show(
            "a save against one reader's, 95th percentile",
            f"{crowded / alone:.1f}× ({crowded * 1000:.0f} ms, {alone * 1000:.0f} ms)",
            "5×",
        )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
