"""What the worker tells the page about the model."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.models.versions import Scope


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
    scope: Scope = Scope()
    notes: tuple[str, ...] = ()


def download_progress(done: int, total: int) -> str:
    """
    >>> download_progress(128_000_000, 518_000_000)
    'Downloading the model: 128 of 518 MB'
    """
    return f"Downloading the model: {done // 10**6:,} of {total // 10**6:,} MB"
