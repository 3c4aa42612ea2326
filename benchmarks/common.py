"""What the benchmarks share."""

import csv
import statistics
import subprocess
import tarfile
import time
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path

RELEASE = "0a19c71"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def percentile_95(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=20)[-1]


def split_rows(cxr: Path, split: str) -> list[dict[str, str]]:
    """The rows of a folder's cases.csv."""
    with (cxr / "cases.csv").open(encoding="utf-8") as table:
        return [row for row in csv.DictReader(table) if row["split"] == split]


def show(measure: str, result: str, goal: str) -> None:
    print(f"{measure}: {result} (goal: {goal})", flush=True)


def checked_out_release(scratch: Path) -> Path:
    """The first release's tree."""
    archive = subprocess.run(
        ["git", "archive", RELEASE], cwd=Path(__file__).parents[1], check=True, capture_output=True
    )
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(scratch / "release", filter="data")
    return scratch / "release"
