"""The finding extractor against the indexers of Open-i's reports: python -m benchmarks.extraction OPEN_I

The rules were developed on the reports with an even place in the table. The others give the figure.
"""

import sys
from pathlib import Path

from benchmarks.common import seconds, show
from cxmind.f1 import set_f1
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


def f1(rows: list[Row], names: tuple[str, ...] = FINDINGS) -> float:
    """Return the micro F1 of the findings that are read from reports, where uncertain counts as read."""
    vocabulary = load_vocabulary()
    texts = (f"{row['findings']}\n\n{row['impression']}" for row in rows)
    read = {(index, name) for index, text in enumerate(texts) for name in affirmed(text, vocabulary) if name in names}
    return set_f1(read, {(index, name) for index, row in enumerate(rows) for name in names if row[name.lower()] == "1"})


def main(open_i: str) -> None:
    rows = [row for _, row in csv_rows(Path(open_i) / "reports.csv", "findings", "impression")]
    held_out = rows[1::2]
    show(f"micro F1 on {len(rows[1::2])} held-out reports", f"{f1(held_out):.3f}", "0.92")
    print(", ".join(f"{name} {f1(held_out, (name,)):.2f}" for name in FINDINGS))
    print(f"On the development half: {f1(rows[::2]):.3f}")
    print(f"{1000 * seconds(lambda: f1(rows)) / len(rows):.2f} ms a report")


if __name__ == "__main__":
    main(*sys.argv[1:])
