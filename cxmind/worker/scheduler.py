"""One model at work on several workspaces, as in the public demo, where each visitor has their own."""

import logging
import sqlite3
from collections.abc import Callable
from pathlib import Path
from threading import Event

from cxmind.errors import CxMindError
from cxmind.models.model import Model
from cxmind.worker.queue import mark_served
from cxmind.worker.worker import JobRunner, Worker
from cxmind.workspace.contents import DATABASE
from cxmind.workspace.workspace import Workspace

_IDLE_SECONDS = 1

logger = logging.getLogger(__name__)


class Scheduler:
    """Shares one model between workspaces, each of which has its own `Worker`.

    The model reads ahead of the readers only in the first workspace, and not at all if there is a `runner`, which has
    to ask for a GPU.
    """

    def __init__(
        self, model: Model, wake: Event, changed: Callable[[int], None], runner: JobRunner | None = None
    ) -> None:
        self._model, self._wake, self._changed, self._runner = model, wake, changed, runner
        self._workers: dict[Path, Worker | None] = {}

    def add(self, folder: Path) -> None:
        """Include a workspace's folder in the rounds of work. This may be called from any thread."""
        self._workers.setdefault(folder, None)

    def work(self) -> None:
        """Do one piece of work in each workspace that has any, or wait briefly if none has."""
        self._wake.clear()
        if not [folder for folder in list(self._workers) if self._step(folder)]:
            self._wake.wait(_IDLE_SECONDS)

    def _step(self, folder: Path) -> bool:
        if not (folder / DATABASE).exists():
            del self._workers[folder]
            self._model.forget()
            return False
        try:
            worker = self._workers[folder] = self._workers[folder] or self._start_worker(folder)
            return worker.step()
        except (
            CxMindError,
            OSError,
            sqlite3.OperationalError,
        ) as error:  # a full disk, say: the work is still there later
            logger.warning("The model cannot use the workspace: %s", error)
            return False

    def _start_worker(self, folder: Path) -> Worker:
        workspace, reads_ahead = Workspace(folder), self._runner is None and folder == next(iter(self._workers))
        mark_served(workspace, self._model.about.version)
        return Worker(workspace, self._model, self._wake, self._changed, reads_ahead, self._runner)
