"""Running the model on the workspace's queue, a checkpoint at a time."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from threading import Event

from cxmind.accounts.users import User
from cxmind.cases.hanging import case_context, pictures_of
from cxmind.cases.store.cases import get_case
from cxmind.errors import CxMindError, Forbidden, NotFound
from cxmind.models.guided import Guide
from cxmind.models.model import Model
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.context import Context
from cxmind.reasoning.findings import load_vocabulary
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.worker import queue
from cxmind.worker.queue import Job
from cxmind.workspace.workspace import Workspace

_DRAFT_SECONDS = 0.06  # about as often as the eye can follow

JobRunner = Callable[[Workspace, Job, Guide], Iterator[Checkpoint]]  # writes a job's checkpoint somewhere else

logger = logging.getLogger(__name__)


class Worker:
    """`wake` is set when a reader has acted; `changed` is called with the user who has something new to see."""

    def __init__(
        self,
        workspace: Workspace,
        model: Model,
        wake: Event,
        changed: Callable[[int], None],
        reads_ahead: bool = True,
        runner: JobRunner | None = None,
    ) -> None:
        self._reads_ahead, self._runner = reads_ahead, runner
        self._workspace, self._model, self._wake, self._changed = workspace, model, wake, changed
        self._vocabulary = load_vocabulary(workspace.folder)
        self._guide = lru_cache(16)(self._make_guide)
        self._last_served: dict[int, float] = {}
        self._erasures: int | None = None

    def step(self) -> bool:
        """Does the most pressing piece of work, and says whether there was any. Waiting readers take turns."""
        if (erasures := self._workspace.last_erasure()) != self._erasures:
            self._erasures = erasures
            self._guide.cache_clear()
            self._model.engine.forget()
        try:
            awaited = queue.awaited_jobs(self._workspace)
            job = min(awaited, key=lambda job: self._last_served.get(job.user.id, 0), default=None)
            if job := job or (next(queue.spare_jobs(self._workspace), None) if self._reads_ahead else None):
                self._run(job)
            elif self._reads_ahead and (unranked := queue.case_to_rank(self._workspace)):
                self._rank(*unranked)
            else:
                return False
        except (NotFound, Forbidden):
            logger.info("A case was erased, or masked for a study, while the model was reading it.")
        return True

    def _run(self, job: Job) -> None:
        trace = job.reading.trace
        self._last_served[job.user.id] = time.monotonic()
        try:
            guide = self._guide(job.user, job.reading.context, trace.question)
            draft, due = Checkpoint("", ""), 0.0
            elsewhere = self._runner and self._runner(self._workspace, job, guide)
            for draft in elsewhere or guide.write(job.step, trace.spoken_before(job.step), trace.written):
                if time.monotonic() >= due or self._wake.is_set():
                    self._wake.clear()
                    if not queue.save_draft(self._workspace, job, draft):
                        return
                    self._changed(job.user.id)
                    due = time.monotonic() + _DRAFT_SECONDS
            queue.save_checkpoint(self._workspace, job, draft)
        except sqlite3.OperationalError:  # the reading is not at fault, and is taken up again
            raise
        except Exception as error:  # whatever one reading runs into, the others go on
            queue.fail_reading(self._workspace, job.reading.id, _cause(error))
        self._changed(job.user.id)

    def _rank(self, user: User, case_id: int) -> None:
        """A case is as certain as its least certain finding."""
        context = case_context(self._workspace, get_case(self._workspace, user, case_id))
        guide = self._guide(user, context, Question())
        try:
            probabilities = guide.estimates.probabilities(
                [Step(StepKind.FINDING, name) for name in guide.estimates.findings]
            )
        except Exception as error:  # the reader sees the cause on opening the case
            logger.warning("Case %s could not be ranked: %s", case_id, _cause(error))
            probabilities = []
        certainty = min((abs(2 * p - 1) for p in probabilities if p is not None), default=1)
        queue.rank_case(self._workspace, case_id, certainty)

    def _make_guide(self, user: User, context: Context, question: Question) -> Guide:
        return Guide(self._model, self._vocabulary, context, pictures_of(self._workspace, user, context), question)


def _cause(error: Exception) -> str:
    if isinstance(error, CxMindError):
        return str(error)
    logger.error("The model failed.", exc_info=error)
    return f"The model failed: {type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
