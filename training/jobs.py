"""Training as a background process, started through accelerate. It outlives the app that started it."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

import psutil

from cxmind.accounts.users import User, get_user, require_administrator
from cxmind.errors import Conflict
from cxmind.workspace.workspace import Workspace
from training.records import RunState, claim, get_run, set_state

_PACKAGE_ROOT = str(Path(__file__).parents[1])
_NICENESS = 19  # readers, and the model that serves them, come first


def launch(workspace: Workspace, user: User, name: str, device: str | None) -> None:
    """Hands a run that this process has planned or resumed to a new one."""
    logs = workspace.folder / "logs"
    command = [sys.executable, "-P", "-m", "accelerate.commands.launch", "--num_processes", "1", "--quiet"]
    command += ["-m", "training.jobs", str(workspace.folder), str(user.id), name, device or ""]
    path = os.pathsep.join(filter(None, (_PACKAGE_ROOT, os.environ.get("PYTHONPATH"))))
    try:
        logs.mkdir(exist_ok=True)
        with (logs / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                command,
                cwd=logs,
                env=os.environ | {"PYTHONPATH": path},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,  # out of reach of the server's Ctrl+C
            )
    except OSError as error:
        set_state(workspace, name, RunState.FAILED, f"It could not be started: {error.strerror}.")
        raise
    claim(workspace, name, psutil.Process(process.pid))
    Thread(target=process.wait, daemon=True).start()


def cancel(workspace: Workspace, user: User, name: str) -> None:
    """Its checkpoints are kept, so it can be resumed."""
    require_administrator(user, "cancel training")
    run = get_run(workspace, name)
    if run.state is not RunState.RUNNING or run.process is None or run.process.pid == os.getpid():
        raise Conflict(f"The run {name} is not running.")
    with suppress(psutil.NoSuchProcess):
        for process in (run.process, *run.process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    set_state(workspace, name, RunState.CANCELLED)


def _main(folder: str, user_id: str, name: str, device: str) -> None:
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    from training.runs import carry_out

    workspace = Workspace(Path(folder))
    carry_out(workspace, get_user(workspace, int(user_id)), name, device or None, lambda line: print(line, flush=True))


if __name__ == "__main__":
    _main(*sys.argv[1:])
