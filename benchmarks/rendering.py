"""How far the default renderings are from the references in a manifest.

python -m benchmarks.rendering ../shared/radiographs
"""

import csv
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render


def grey_error(file: Path, reference: Path) -> float:
    """The mean absolute difference in grey levels, after area-averaging to the reference's size."""
    expected = Image.open(reference).convert("L")
    shown = cv2.resize(np.asarray(render(read_file(file)), np.float32), expected.size, interpolation=cv2.INTER_AREA)
    return float(np.abs(shown - np.asarray(expected)).mean())


def main(folder: Path) -> None:
    with (folder / "manifest.csv").open(encoding="utf-8") as manifest:
        rows = [row for row in csv.DictReader(manifest) if row["check"] == "match"]
    errors = {row["file"]: grey_error(folder / row["file"], folder / row["reference"]) for row in rows}
    worst = max(errors, key=lambda file: errors[file])
    print(f"{len(errors)} films: median {np.median(list(errors.values())):.2f}, worst {errors[worst]:.2f} ({worst})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
