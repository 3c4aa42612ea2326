"""The finding extractor against the indexers of Open-i's reports: python -m benchmarks.extraction OPEN_I

The rules were developed on the reports with an even place in the table. The others give the figure.
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.common import seconds, show
from cxmind.reasoning.mentions import affirmed
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation.datasets.rows import Row, csv_rows

# Open-i indexes consolidation apart from airspace disease, so it is left out.
FINDINGS = (
    "Atelectasis",
    "Cardiomegaly",
    "Effusion",
    "Pneumothorax",
    "Nodule",
    "Mass",
    "Edema",
    "Pneumonia",
    "Emphysema",
)


def tally(rows: list[Row]) -> Counter[tuple[str, bool, bool]]:
    """By finding, whether it was read, and whether it was indexed. Uncertain counts as read."""
    vocabulary = load_vocabulary()
    read = ((row, affirmed(f"{row['findings']}\n\n{row['impression']}", vocabulary)) for row in rows)
    return Counter((name, name in found, row[name.lower()] == "1") for row, found in read for name in FINDINGS)


def f1(counts: Counter[tuple[str, bool, bool]], names: tuple[str, ...] = FINDINGS) -> float:
    hits = 2 * sum(counts[name, True, True] for name in names)
    return hits / (hits + sum(counts[name, True, False] + counts[name, False, True] for name in names))


def main(open_i: str) -> None:
    rows = [row for _, row in csv_rows(Path(open_i) / "reports.csv", "findings", "impression")]
    held_out = tally(rows[1::2])
    show(f"micro F1 on {len(rows[1::2])} held-out reports", f"{f1(held_out):.3f}", "0.92")
    print(", ".join(f"{name} {f1(held_out, (name,)):.2f}" for name in FINDINGS))
    print(f"On the development half: {f1(tally(rows[::2])):.3f}")
    print(f"{1000 * seconds(lambda: tally(rows)) / len(rows):.2f} ms a report")


if __name__ == "__main__":
    main(*sys.argv[1:])
