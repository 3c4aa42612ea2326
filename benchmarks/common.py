"""What the benchmarks share."""

import csv
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path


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
