"""The handle that a job's code uses to get its arguments, and to report its progress and result."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cxmind.accounts.users import User
from cxmind.errors import CxMindError
from cxmind.jobs import store
from cxmind.jobs.records import JobState
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace

T = TypeVar("T")
_REPORT_SECONDS = 0.5


@dataclass
class Work:
    """The handle through which a job's code gets its arguments and reports its progress.

    Every kind of job must be idempotent, since an interrupted job recovers by running again. `result` is stored when
    the job ends.
    """

    workspace: Workspace
    user: User
    id: int
    subject: str
    result: object = None

    @property
    def folder(self) -> Path:
        """The folder that holds the job's uploaded files, which is deleted when the job ends."""
        return files_folder(self.workspace, self.id)

    def arguments(self, kind: type[T]) -> T:
        return from_json(kind, store.arguments_of(self.workspace, self.id) or "null")

    def say(self, detail: str) -> None:
        store.set_progress(self.workspace, self.id, detail)

    def track(self, items: Iterable[T], total: int, detail: str = "") -> Iterator[T]:
        due = 0.0
        for done, item in enumerate(items):
            if time.monotonic() >= due:
                store.set_progress(self.workspace, self.id, detail, done, total)
                due = time.monotonic() + _REPORT_SECONDS
            yield item

    @contextmanager
    def recorded(self) -> Iterator["Work"]:
        """Record the job as done, failed or cancelled, according to how the `with` block ends."""
        try:
            yield self
        except KeyboardInterrupt:
            store.end_job(self.workspace, self.id, JobState.CANCELLED)
            raise
        except Exception as error:
            cause = (
                str(error) if isinstance(error, CxMindError | OSError) else f"It failed with {type(error).__name__}."
            )
            store.end_job(self.workspace, self.id, JobState.FAILED, without_names(cause))
            raise
        store.end_job(self.workspace, self.id, JobState.DONE, result=to_json(self.result))


def files_folder(workspace: Workspace, job_id: int) -> Path:
    return workspace.folder / "uploads" / str(job_id)


def without_names(message: str) -> str:
    """Return a message with its quoted file names blanked, for storing: a file's name may be a patient's.

    >>> without_names("No film is called “Doe_John.dcm”, and “v1.2” is taken.")
    'No film is called “…”, and “v1.2” is taken.'
    """
    return re.sub(r"“[^“”]*\.[A-Za-z]\w{1,4}”", "“…”", message)
