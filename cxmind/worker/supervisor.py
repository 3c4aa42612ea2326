"""Keeping the worker process alive, from the web process."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

import psutil

from cxmind.accounts.users import User
from cxmind.models.options import ModelOptions
from cxmind.processes import start_python
from cxmind.serial import from_json, to_json
from cxmind.worker import queue
from cxmind.worker.process import CHANGE_OVER, REOPEN
from cxmind.worker.status import ModelState, ModelStatus
from cxmind.workspace.workspace import Workspace

_MAX_DEATHS = 3

logger = logging.getLogger(__name__)


class Supervisor:
    """Runs the model in a worker process, restarts that process if it dies, and holds the model's status.

    `changed` is called, on another thread, with the id of the user whose reading has changed, or with None when the
    model's status has.
    """

    def __init__(self, workspace: Workspace, options: ModelOptions, changed: Callable[[int | None], None]) -> None:
        self._workspace, self.options, self._changed = workspace, options, changed
        self.status = ModelStatus()
        self._process: psutil.Popen | None = None
        self._retry, self._stopping = Event(), Event()
        self._thread = Thread(target=self._supervise, name="model supervisor", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._end_process()
        self._thread.join(10)

    def wake(self, workspace: Workspace) -> None:
        """Tell the worker process that the workspace's queue has changed.

        If the pipe is full the message is dropped, since the worker has wake-ups waiting already.
        """
        if self._process and self._process.stdin:
            with suppress(OSError, ValueError):
                os.write(self._process.stdin.fileno(), f"{to_json(str(workspace.folder))}\n".encode())

    def charge_to(self, workspace: Workspace, user: User, token: str) -> None:
        """Do nothing, since a local worker process has no GPU quota to charge."""

    def retry(self) -> None:
        """Restart the worker process to load the model again, if the model has failed."""
        if self.status.state is ModelState.FAILED:
            self._end_process()

    def _end_process(self) -> None:
        self._retry.set()
        if self._process:
            with suppress(psutil.NoSuchProcess):
                self._process.kill()

    def _supervise(self) -> None:
        deaths = 0
        while not self._stopping.is_set():
            self._retry.clear()
            self._report(ModelStatus(name=self.status.name))
            code = self._run_process()
            if code == CHANGE_OVER:
                self.options = self.options.following_choices()
            elif code != REOPEN and not self._retry.is_set():
                hint = ", which usually means that the memory ran out" if code == -9 else ""
                cause = f"The model's process ended unexpectedly (status {code}{hint})."
                for job in queue.awaited_jobs(self._workspace, {}) if self.status.state is ModelState.READY else ():
                    queue.fail_reading(self._workspace, job.reading.id, cause)
                deaths += 1
                if deaths % _MAX_DEATHS == 0 or self.status.state is not ModelState.READY:
                    self._report(
                        ModelStatus(ModelState.FAILED, self.status.name, f"{cause} The server's log says more.")
                    )
                    self._retry.wait()

    def _run_process(self) -> int:
        with start_python("cxmind.worker.process", self._workspace.folder) as process:
            assert process.stdin and process.stdout
            os.write(process.stdin.fileno(), f"{to_json(self.options)}\n".encode())
            os.set_blocking(process.stdin.fileno(), False)
            self._process = process
            if self._stopping.is_set():
                process.kill()
            for line in process.stdout:
                if line.strip().isdigit():
                    self._changed(int(line))
                else:
                    self._report(from_json(ModelStatus, line))
            return process.wait() or 0

    def _report(self, status: ModelStatus) -> None:
        if status != self.status and status.state is ModelState.READY:
            logger.info("%s is ready (%s).", status.name, status.runs_on)
        elif status != self.status and status.detail:
            logger.info("%s", status.detail)
        self.status = status
        self._changed(None)
