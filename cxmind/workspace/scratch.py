"""A job's temporary files.

Any that a killed job leaves behind are deleted when the workspace next opens, or a patient is erased.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from cxmind.processes import alive

_ELSEWHERE = "elsewhere"


@contextmanager
def scratch_in(home: Path) -> Iterator[Path]:
    process = psutil.Process()
    (home / "scratch").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=f"{process.pid}-{process.create_time():.0f}-", dir=home / "scratch"
    ) as folder:
        yield Path(folder)


@contextmanager
def becoming(home: Path, out: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `out` if the block ends without an error."""
    partial = out.resolve().with_name(f"{out.name}.partial")
    with scratch_in(home) as folder:
        (folder / _ELSEWHERE).write_bytes(bytes(partial))
        try:
            yield partial
            partial.replace(out)
        finally:
            partial.unlink(missing_ok=True)


def sweep(home: Path) -> None:
    for folder in home.glob("scratch/*-*-*"):
        pid, started, _ = folder.name.split("-", 2)
        if not alive(int(pid), float(started)):
            for note in folder.glob(_ELSEWHERE):
                if (partial := Path(os.fsdecode(note.read_bytes()))).suffix == ".partial":
                    partial.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
