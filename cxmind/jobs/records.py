"""A job, as the workspace records it."""

from dataclasses import dataclass
from enum import StrEnum

from pydantic import JsonValue


class JobKind(StrEnum):
    TRAINING = "training"
    STUDY_OUTPUTS = "study outputs"
    WORKSPACE_CHECK = "workspace check"
    MODEL_CHECK = "model check"
    SCORING = "scoring"
    JUDGING = "judging"
    FILM_IMPORT = "film import"
    OUTPUT_IMPORT = "output import"


class JobState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Job:
    """The record of a background job, with its state, progress and result.

    `subject` names the job's training run, study or model. `detail` says what the job is doing, or why it failed.
    """

    id: int
    kind: JobKind
    subject: str
    state: JobState
    detail: str
    done: int
    total: int
    result: JsonValue
    user_id: int
    created_at: str

    @property
    def is_running(self) -> bool:
        return self.state is JobState.RUNNING
