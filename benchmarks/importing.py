"""Whether importing stays linear in time and flat in memory, and whether the largest films stay within 1 GB.

python -m benchmarks.importing ../shared/cxr
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import show, split_rows
from cxmind.imaging.limits import MAX_PIXELS
from tests.support.films import dicom, picture


def imported(folder: Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of `cxmind import` on a new workspace."""
    start = time.perf_counter()
    command = [
        str(Path(sys.executable).with_name("cxmind")),
        "import",
        str(folder),
        "--workspace",
        f"{folder}-workspace",
    ]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The import of {folder.name} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def write_largest(folder: Path) -> None:
    side = int(MAX_PIXELS**0.5)
    pixels = np.tile(np.arange(side, dtype=np.uint16) // 2, (side, 1))
    (folder / "film.dcm").write_bytes(dicom(pixels))
    (folder / "film.png").write_bytes(picture(np.dstack([pixels.astype(np.uint8)] * 4), compress_level=1))


def main(cxr: Path) -> None:
    images = [(cxr / row["image"]).resolve() for row in split_rows(cxr, "train")]
    with TemporaryDirectory() as scratch:
        results = {}
        for count in (1, 300, 3000):
            (folder := Path(scratch) / str(count)).mkdir()
            for image in images[:count]:
                (folder / image.name).symlink_to(image)
            results[count] = imported(folder)
        (start_up, _), (few, few_memory), (many, many_memory) = results.values()
        ratio = (many - start_up) / (few - start_up)
        show("3,000 films against 300", f"{ratio:.1f}× ({many:.1f} s and {few:.1f} s, less {start_up:.1f} s)", "10×")
        show("their peak memory", f"{many_memory:.0f} MB and {few_memory:.0f} MB", "flat")

        (largest := Path(scratch) / "largest").mkdir()
        # In a process of its own, since a child's peak memory starts at its parent's.
        code = f"import pathlib, benchmarks.importing as b; b.write_largest(pathlib.Path({str(largest)!r}))"
        subprocess.run([sys.executable, "-c", code], check=True)
        show("films at the pixel limit", f"{imported(largest)[1]:.0f} MB", "1,000 MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
