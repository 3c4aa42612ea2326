"""The worker as a process of its own, so that the model neither slows the page nor takes it down.

Its first line of input is its options, and each further line wakes it, for the workspace that it names. It ends
when its input does. A line of its output is a status, or the id of a user whose reading has changed.
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import TextIO

from cxmind.errors import CxMindError
from cxmind.models.loading.files import download_progress
from cxmind.models.model import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.store import choices_made, chosen
from cxmind.processes import lower_priority
from cxmind.serial import from_json, to_json
from cxmind.worker.queue import mark_served
from cxmind.worker.scheduler import Scheduler
from cxmind.worker.status import ModelState, ModelStatus, ready_status
from cxmind.workspace.workspace import Workspace

CHANGE_OVER = 75  # the exit status that asks to be started again, on the workspace's newly chosen model
_NICENESS = 5  # a reader's key press comes before the model's next token


def main(folder: Path, output: TextIO) -> int:
    options = from_json(ModelOptions, sys.stdin.readline())
    wake, folders = Event(), SimpleQueue[Path]()
    Thread(target=_listen, args=(wake, folders), daemon=True).start()
    lower_priority(_NICENESS)

    def tell(news: ModelStatus | int) -> None:
        print(to_json(news), file=output, flush=True)

    workspace = Workspace(folder, create=False)
    choices = choices_made(workspace)
    loading = ModelStatus(name=options.model or chosen(workspace) or "")
    tell(loading)
    scheduler = None
    try:
        model = open_model(options, workspace, lambda *done: tell(replace(loading, detail=download_progress(*done))))
        scheduler = Scheduler(model, wake, tell)
        scheduler.add(workspace.folder)
        mark_served(workspace, model.version.name, None if options.server else model.version.reference(workspace))
        tell(ready_status(workspace, model, is_remote=bool(options.server)))
    except CxMindError as error:
        tell(replace(loading, state=ModelState.FAILED, detail=str(error)))
    while options.server or choices_made(workspace) == choices:
        while scheduler and not folders.empty():
            scheduler.add(folders.get())
        if scheduler:
            scheduler.work()
        else:
            time.sleep(1)
    return CHANGE_OVER


def _listen(wake: Event, folders: SimpleQueue[Path]) -> None:
    for line in sys.stdin:
        folders.put(from_json(Path, line))
        wake.set()
    os._exit(0)  # the model may be deep in a call; whatever it has written is already committed


if __name__ == "__main__":
    channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # libraries that print must not write into the channel
    os._exit(main(Path(sys.argv[1]), channel))
