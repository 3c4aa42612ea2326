"""What the worker tells the page about the model."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.models.model import Model
from cxmind.models.store import used_erased_patient
from cxmind.models.versions import Scope
from cxmind.workspace.workspace import Workspace


class ModelState(StrEnum):
    LOADING = "loading"
    READY = "ready"
    FAILED = "failed"


@dataclass(frozen=True)
class ModelStatus:
    """`detail` is the download's progress or the failure's cause. `is_remote` says that images go to `runs_on`."""

    state: ModelState = ModelState.LOADING
    name: str = ""
    detail: str = ""
    runs_on: str = ""
    is_remote: bool = False
    max_images: int = 0
    film_only: bool = False
    scope: Scope = Scope()
    notes: tuple[str, ...] = ()
    is_learning: bool = False


def ready_status(workspace: Workspace, model: Model, *, is_remote: bool) -> ModelStatus:
    name, profile = model.version.name, model.profile
    notes = model.notes
    if used_erased_patient(workspace, name):
        notes += ("It was trained on a patient who has since been erased.",)
    return ModelStatus(
        ModelState.READY,
        name,
        "",
        model.runs_on,
        is_remote,
        profile.max_images,
        profile.film_only,
        model.version.scope,
        notes,
    )
