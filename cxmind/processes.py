"""Starting and finding the child processes of the model worker and of jobs, and lowering CPU priority."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from threading import Thread

import psutil

_PACKAGE_ROOT = str(Path(__file__).parents[1])


def start_python(
    module: str, *arguments: object, log: Path | None = None, environment: Mapping[str, str] | None = None
) -> psutil.Popen:
    """Start a module in a new Python process, with its output appended to `log`, or else with pipes."""
    # This package is found whether it is installed or only checked out.
    path = os.pathsep.join(filter(None, (_PACKAGE_ROOT, os.environ.get("PYTHONPATH"))))
    if log:
        log.parent.mkdir(exist_ok=True)
    with log.open("ab") if log else nullcontext() as output:
        process = psutil.Popen(
            # -P keeps the working folder, which may hold packages of any name, off the path.
            [sys.executable, "-P", "-m", module, *map(str, arguments)],
            cwd=log and log.parent,
            env={**os.environ, **(environment or {}), "PYTHONPATH": path},
            stdin=subprocess.DEVNULL if log else subprocess.PIPE,
            stdout=output or subprocess.PIPE,
            stderr=output,
            # Ctrl+C is for the server alone. A session of its own would do that too, but Linux shares the processor
            # between sessions without regard to niceness.
            process_group=0,
        )
    if log:
        Thread(target=process.wait, daemon=True).start()
    return process


def lower_priority() -> None:
    """Give this process the lowest CPU priority, so that it does not slow readers or the served model."""
    if hasattr(os, "nice"):
        os.nice(19)


def lower_thread_priority() -> None:
    """Lower the CPU priority of the calling thread, and of the threads that it starts.

    This does nothing except on Linux, since other systems would lower the priority of the whole process.
    """
    if sys.platform == "linux":
        os.nice(5)


def alive(pid: int, started: float) -> psutil.Process | None:
    """Return the process with this id if it is still running, or else None.

    `started` is the process's start time, which distinguishes it from a later process that reuses the id.
    """
    try:
        process = psutil.Process(pid)
        is_same = abs(process.create_time() - started) < 2  # the system's clock may have been nudged since
        return process if is_same and process.status() != psutil.STATUS_ZOMBIE else None
    except psutil.Error:
        return None
