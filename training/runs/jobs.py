"""Training as a background process, started through accelerate. It outlives the app that started it."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from cxmind.accounts.access import require_administrator
from cxmind.accounts.store import get_user
from cxmind.accounts.users import User
from cxmind.errors import Conflict
from cxmind.models.loading.quantising import import_without_hub
from cxmind.processes import lower_priority, start_python
from cxmind.workspace.workspace import Workspace
from training.runs.store import RunState, claim, get_run, set_state


def launch(workspace: Workspace, user: User, name: str, device: str | None) -> None:
    """Hands a run that this process has planned or resumed to a new one."""
    launcher = ("accelerate.commands.launch", "--num_processes", "1", "--quiet", "-m", __name__)
    log = workspace.folder / "logs" / f"{name}.log"
    try:
        process = start_python(*launcher, workspace.folder, user.id, name, device or "", log=log)
    except OSError as error:
        set_state(workspace, name, RunState.FAILED, f"It could not be started: {error.strerror}.")
        raise
    claim(workspace, name, process)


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
    lower_priority()
    workspace = Workspace(Path(folder), create=False)
    import_without_hub()
    from training.runs.running import carry_out  # it imports torch

    carry_out(workspace, get_user(workspace, int(user_id)), name, device or None, lambda line: print(line, flush=True))


if __name__ == "__main__":
    _main(*sys.argv[1:])
