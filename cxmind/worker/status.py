"""What the worker tells the page about the model."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.models.model import Model
from cxmind.models.serving import ERASED
from cxmind.models.store.versions import used_erased_patient
from cxmind.models.versions import Scope
from cxmind.workspace.workspace import Workspace


class ModelState(StrEnum):
    LOADING = "loading"
    READY = "ready"
    FAILED = "failed"


@dataclass(frozen=True)
class ModelStatus:
    """What the page shows of the model: whether it is ready, where it runs, and its limits.

    `detail` is the download's progress or the failure's cause. `is_remote` says that images are sent to a model server,
    which `runs_on` names.
    """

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
    about, name = model.about, model.about.version.name
    erased = (ERASED,) * used_erased_patient(workspace, name)
    shown = about.max_images, about.film_only, about.version.scope
    return ModelStatus(ModelState.READY, name, "", about.runs_on, is_remote, *shown, about.notes + erased)
