"""The worker as a process of its own, so that the model neither slows the web server nor crashes it.

The first line on standard input is the model's options. Each further line names a workspace's folder, and wakes the
worker. The process ends when its input does. Each line on standard output is the model's status, or the id of a user
whose reading has changed.
"""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import TextIO

from cxmind.errors import CxMindError, Unavailable
from cxmind.models.loading.files import download_progress
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.store.versions import choices_made, chosen
from cxmind.models.versions import ModelVersion, resolve
from cxmind.serial import from_json, to_json
from cxmind.worker.queue import mark_served
from cxmind.worker.scheduler import Scheduler
from cxmind.worker.status import ModelState, ModelStatus, ready_status
from cxmind.workspace.workspace import Workspace

CHANGE_OVER = 75  # the exit status that asks to be started again, on the workspace's newly chosen model
REOPEN = 76  # the same, for a server that has come back or has other models
_SERVER_SECONDS = 10  # between two looks at that


def main(folder: Path, output: TextIO) -> int:
    options = from_json(ModelOptions, sys.stdin.readline())
    wake, folders, telling = Event(), SimpleQueue[Path](), Lock()
    Thread(target=_listen, args=(wake, folders), daemon=True).start()

    def tell(news: ModelStatus | int) -> None:
        with telling:
            print(to_json(news), file=output, flush=True)

    workspace = Workspace(folder, create=False)
    choices = choices_made(workspace)
    loading = ModelStatus(name=options.model or chosen(workspace) or "")
    tell(loading)
    scheduler, is_down = None, False
    try:
        model = open_model(
            options, workspace, lambda *done: tell(replace(loading, detail=download_progress(*done))), for_readers=True
        )
        scheduler = Scheduler(model, wake, tell)
        scheduler.add(workspace.folder)
        mark_served(workspace, model.about.version, _reference(workspace, model.about.version))
        tell(ready_status(workspace, model, is_remote=bool(options.server)))
    except CxMindError as error:
        tell(replace(loading, state=ModelState.FAILED, detail=str(error)))
        is_down = isinstance(error, Unavailable)
    outdated = Event()
    if options.server and (scheduler or is_down):
        Thread(target=_watch, args=(model.has_changed if scheduler else lambda: True, outdated), daemon=True).start()
    while choices_made(workspace) == choices:
        if outdated.is_set():
            return REOPEN
        while scheduler and not folders.empty():
            scheduler.add(folders.get())
        if scheduler:
            scheduler.work()
        else:
            time.sleep(1)
    return CHANGE_OVER


def _reference(workspace: Workspace, version: ModelVersion) -> str | None:
    """Return the name or path by which the version can be loaded again, or None if only a server knows it.

    Training starts from this reference, and a rollback returns to it.
    """
    try:
        return resolve(version.reference(workspace), workspace).reference(workspace)
    except CxMindError:
        return None


def _watch(is_outdated: Callable[[], bool], outdated: Event) -> None:
    time.sleep(_SERVER_SECONDS)
    while not is_outdated():
        time.sleep(_SERVER_SECONDS)
    outdated.set()


def _listen(wake: Event, folders: SimpleQueue[Path]) -> None:
    for line in sys.stdin:
        folders.put(from_json(Path, line))
        wake.set()
    os._exit(0)  # the model may be deep in a call; whatever it has written is already committed


if __name__ == "__main__":
    channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # libraries that print must not write into the channel
    os._exit(main(Path(sys.argv[1]), channel))
