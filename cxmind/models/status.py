"""What the worker tells the page about the model."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.models.model import Model
from cxmind.models.versions import Scope, used_erased_patient
from cxmind.workspace.workspace import Workspace


class State(StrEnum):
    LOADING = "loading"
    READY = "ready"
    FAILED = "failed"


@dataclass(frozen=True)
class ModelStatus:
    """`detail` is the download's progress or the failure's cause. `is_remote` says that images go to `runs_on`."""

    state: State = State.LOADING
    name: str = ""
    detail: str = ""
    runs_on: str = ""
    is_remote: bool = False
    max_images: int = 0
    film_only: bool = False
    scope: Scope = Scope()
    notes: tuple[str, ...] = ()


def ready_status(workspace: Workspace, model: Model, *, is_remote: bool) -> ModelStatus:
    name, profile = model.version.name, model.profile
    erased = ("It was trained on a patient who has since been erased.",) * used_erased_patient(workspace, name)
    notes = (*model.notes, *erased)
    return ModelStatus(
        State.READY,
        name,
        "",
        model.runs_on,
        is_remote,
        profile.max_images,
        profile.film_only,
        model.version.scope,
        notes,
    )


def download_progress(done: int, total: int) -> str:
    """
    >>> download_progress(128_000_000, 518_000_000)
    'Downloading the model: 128 of 518 MB'
    """
    return f"Downloading the model: {done // 10**6:,} of {total // 10**6:,} MB"
