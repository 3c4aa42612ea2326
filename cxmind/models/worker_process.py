"""The worker as a process of its own, so that the model neither slows the page nor takes it down.

Its first line of input is its options, and each further line wakes it. It ends when its input does. A line of its
output is a status, or else empty to say that a reading has changed.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread
from typing import TextIO

from cxmind.errors import CxMindError
from cxmind.models.model import Model, open_model
from cxmind.models.options import ModelOptions
from cxmind.models.serving import choices_made, chosen, mark_served
from cxmind.models.status import ModelStatus, State, download_progress
from cxmind.models.versions import used_erased_patient
from cxmind.models.worker import Worker
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace

CHANGE_OVER = 75  # the exit status that asks to be started again, on the workspace's newly chosen model
_IDLE_SECONDS = 1
_NICENESS = 5  # a reader's key press comes before the model's next token


def main(folder: Path, output: TextIO) -> int:
    options = from_json(ModelOptions, sys.stdin.readline())
    wake = Event()
    Thread(target=_listen, args=(wake,), daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)

    def tell(status: ModelStatus | None = None) -> None:
        print(to_json(status) if status else "", file=output, flush=True)

    workspace = Workspace(folder)
    choices = choices_made(workspace)
    loading = ModelStatus(name=options.model or chosen(workspace) or "")
    tell(loading)
    worker = None
    try:
        model = open_model(options, workspace, lambda *done: tell(replace(loading, detail=download_progress(*done))))
        worker = Worker(workspace, model, wake, tell)
        mark_served(workspace, model.version.name, None if options.server else model.version.reference(workspace))
        tell(_ready(workspace, model, options))
    except CxMindError as error:
        tell(replace(loading, state=State.FAILED, detail=str(error)))
    while options.server or choices_made(workspace) == choices:
        wake.clear()
        if not (worker and worker.step()):
            wake.wait(_IDLE_SECONDS)
    return CHANGE_OVER


def _ready(workspace: Workspace, model: Model, options: ModelOptions) -> ModelStatus:
    name = model.version.name
    erased = ("It was trained on a patient who has since been erased.",) * used_erased_patient(workspace, name)
    return ModelStatus(
        State.READY,
        name,
        runs_on=model.runs_on,
        is_remote=bool(options.server),
        max_images=model.profile.max_images,
        scope=model.version.scope,
        notes=(*model.notes, *erased),
    )


def _listen(wake: Event) -> None:
    for _ in sys.stdin:
        wake.set()
    os._exit(0)  # the model may be deep in a call; whatever it has written is already committed


if __name__ == "__main__":
    channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # libraries that print must not write into the channel
    os._exit(main(Path(sys.argv[1]), channel))
