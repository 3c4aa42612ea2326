"""Importing recorded outputs, and starting with them: python -m benchmarks.outputs DATA [SIZE]

DATA is a folder of JSON arrays of real outputs, with `question` and `pred`. They are repeated over 5,000 small films,
under as many questions as it takes. Each import and each start is a process of its own.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import show
from cxmind.accounts.store import local_user
from cxmind.cases.table import CaseRow
from cxmind.workspace.workspace import Workspace
from tests.support.scripted import add_case
from tests.support.serving import App, until

COMMAND = (sys.executable, "-m", "cxmind_ui")


def imported(home: Path, rows: list[dict[str, str]], films: int, count: int) -> tuple[float, float]:
    """The seconds, and the peak memory in MB."""
    with (file := home.with_suffix(".jsonl")).open("w") as lines:
        for number, row in enumerate(itertools.islice(itertools.cycle(rows), count)):
            question = row["question"].replace("?", f", {number // films}?", 1)
            print(json.dumps({"id": f"film-{number % films}", "question": question, "pred": row["pred"]}), file=lines)
    began = time.perf_counter()
    process = subprocess.Popen([*COMMAND, "outputs", "import", str(file), "--model", "m", "--workspace", str(home)])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - began, usage.ru_maxrss / 1000


def started(home: Path, *flags: str) -> tuple[float, float]:
    """The seconds until the first case's reading is whole, and the memory of the server and its worker in MB."""
    began = time.perf_counter()
    with App(home, *flags, start=(*COMMAND, "serve")) as app:
        until(lambda: app.api.post("cases/1/open", json={}).json()["review"]["activity"] == "done")
        seconds = time.perf_counter() - began
        app.ready()
        return seconds, sum(one.memory_info().rss for one in (app.process, *app.process.children())) / 10**6


def main(data: Path, size: int) -> None:
    rows = [row for file in sorted(data.glob("*.json")) for row in json.loads(file.read_bytes()) if row["pred"].strip()]
    rows = [rows[(place * 1009) % len(rows)] for place in range(len(rows))]  # each size gets the same mix of models
    with TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch, "films"))
        with workspace.writing():
            for number in range(size):
                add_case(workspace, local_user(workspace), CaseRow(own_id=f"film-{number}"))
        workspace.db.close()
        homes = [shutil.copytree(workspace.folder, Path(scratch, name)) for name in ("few", "many")]
        few, many = (imported(home, rows, size, count) for home, count in zip(homes, (size, 10 * size), strict=True))
        show(
            f"importing {10 * size:,} against {size:,}",
            f"{many[0] / few[0]:.1f}× ({many[0]:.0f} s, {few[0]:.0f} s)",
            "10×",
        )
        show("its peak memory", f"{many[1] / few[1]:.2f}× ({many[1]:.0f} MB, {few[1]:.0f} MB)", "flat")
        recorded, starter = started(homes[0]), started(workspace.folder)
        for name, ours, theirs in zip(("seconds", "MB"), recorded, starter, strict=True):
            show(f"starting, against the starter, in {name}", f"{ours / theirs:.2f} ({ours:.1f}, {theirs:.1f})", "0.33")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 5000)
