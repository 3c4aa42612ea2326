"""The model on ZeroGPU, where a GPU is lent to a forked process for one call at a time.

The model is loaded in the web process before the launch. Each call writes one checkpoint from scratch, so nothing
waits for a person on a GPU, and nothing depends on a cache. The time is taken from the reader's own quota, and so
nothing is read ahead.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

import gradio as gr
import spaces  # before torch, whose CUDA it stands in for
from gradio.context import LocalContext
from PIL.Image import Image

from cxmind.accounts.users import User
from cxmind.errors import CxMindError, ModelError
from cxmind.imaging.rendering import Picture
from cxmind.models.model import Model, Request
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.reasoning.steps import Written
from cxmind.worker.queue import Job
from cxmind.worker.scheduler import Scheduler
from cxmind.worker.status import ModelState, ModelStatus, ready_status
from cxmind.workspace.workspace import Workspace
from cxmind_ui.hosting.settings import QUOTA_HEADER

_CALL_SECONDS = 40

_model: Model | None = None  # a fork inherits it; an argument would be pickled


@spaces.GPU(duration=_CALL_SECONDS)  # type: ignore[untyped-decorator]
def _write(request: Request, images: Sequence[Image]) -> Iterator[Written | str]:
    """An error's message is yielded, since only its class would reach the caller."""
    assert _model is not None
    pictures = tuple(Picture(str(index), *image.size, image.copy) for index, image in enumerate(images))
    try:
        yield from _model.write(replace(request, pictures=pictures))
    except CxMindError as error:
        yield str(error)
    finally:
        _model.forget()  # the fork may be used again, for somebody else


class ZeroGpu:
    """In the place of a `Supervisor`."""

    def __init__(self, workspace: Workspace, options: ModelOptions, changed: Callable[[int], None]) -> None:
        global _model
        self.options, self._wake = options, Event()
        self._tokens: dict[tuple[Path, int], str] = {}
        self._scheduler: Scheduler | None = None
        # ZeroGPU emulates CUDA on this thread alone, and transformers would copy the weights on others.
        os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"
        try:
            _model = open_model(options, workspace, lambda *_: None)
        except CxMindError as error:
            self.status = ModelStatus(ModelState.FAILED, detail=f"{error} Restart the Space to try again.")
            return
        self.status = replace(ready_status(workspace, _model, is_remote=False), runs_on="ZeroGPU")
        self._scheduler = Scheduler(_model, self._wake, changed, self._run_on_gpu)
        self._scheduler.add(workspace.folder)

    def start(self) -> None:
        Thread(target=self._work, name="model", daemon=True).start()

    def stop(self) -> None:
        self._scheduler = None

    def wake(self, workspace: Workspace) -> None:
        if self._scheduler:
            self._scheduler.add(workspace.folder)
        self._wake.set()

    def retry(self) -> None:
        """A model can be put on the GPU only before the launch."""

    def charge_to(self, workspace: Workspace, user: User, token: str) -> None:
        self._tokens[workspace.folder, user.id] = token

    def _work(self) -> None:
        while scheduler := self._scheduler:
            scheduler.work()

    def _run_on_gpu(self, workspace: Workspace, job: Job, request: Request) -> Iterator[Written]:
        token = self._tokens.get((workspace.folder, job.user.id))
        LocalContext.request.set(gr.Request(headers={QUOTA_HEADER: token, "x-gradio-user": "app"}) if token else None)
        images = [picture.load() for picture in request.pictures]
        try:
            for draft in _write(replace(request, pictures=()), images):
                if isinstance(draft, str):
                    raise ModelError(draft)
                yield draft
        except gr.Error as error:
            raise ModelError(f"ZeroGPU: {re.sub('<[^>]*>', '', error.message)}") from None
