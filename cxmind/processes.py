"""Long work in a process of its own, which outlives a restart of the server."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from threading import Thread

import psutil

_PACKAGE_ROOT = str(Path(__file__).parents[1])
_NICENESS = 19


def python_environment() -> dict[str, str]:
    """One in which a new interpreter finds this package, whether it is installed or only checked out."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, (_PACKAGE_ROOT, os.environ.get("PYTHONPATH"))))}


def spawn(arguments: Sequence[str], log: Path) -> psutil.Process:
    """Starts Python. -P keeps the working folder, which may hold packages of any name, off the path."""
    log.parent.mkdir(exist_ok=True)
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", *arguments],
            cwd=log.parent,
            env=python_environment(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,  # out of reach of the server's Ctrl+C
        )
    started = psutil.Process(process.pid)
    Thread(target=process.wait, daemon=True).start()
    return started


def give_way() -> None:
    """Readers, and the model that serves them, come before this process."""
    if hasattr(os, "nice"):
        os.nice(_NICENESS)


def alive(pid: int, started: float) -> psutil.Process | None:
    """Its start time tells a process from a later one with the same id."""
    try:
        process = psutil.Process(pid)
        is_same = abs(process.create_time() - started) < 2  # the system's clock may have been nudged since
        return process if is_same and process.status() != psutil.STATUS_ZOMBIE else None
    except psutil.Error:
        return None
