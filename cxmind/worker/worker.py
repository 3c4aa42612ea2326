"""Running the model on the workspace's queue, a checkpoint at a time."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from threading import Event

from cxmind.accounts.store import local_user
from cxmind.accounts.users import User
from cxmind.cases.hanging import case_context, pictures_of
from cxmind.cases.store.cases import get_case
from cxmind.errors import CxMindError, Forbidden, NotFound, Unavailable
from cxmind.models.calibration import nearness
from cxmind.models.model import Model, Request
from cxmind.models.opening import with_calibration
from cxmind.processes import lower_thread_priority
from cxmind.reasoning.context import Context
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import DIFFERENTIAL, Written
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.entries import Draft
from cxmind.review.learning import calibration_of, is_learning, learn
from cxmind.worker import queue, store
from cxmind.worker.queue import Job
from cxmind.workspace.workspace import Workspace

_DRAFT_SECONDS = 0.06  # about as often as the eye can follow
_DRAFTS_AT_FULL_RATE = 2  # with more readings in flight, each is saved less often
_REST_SECONDS = 10  # from reading ahead, once a server has been unavailable

JobRunner = Callable[[Workspace, Job, Request], Iterator[Written]]  # writes a job's checkpoint somewhere else

logger = logging.getLogger(__name__)


class Worker:
    """Runs the model on one workspace's queue: first for waiting readers, then ahead of them.

    `wake` is set when a reader has acted; `changed` is called with the user who has something new to see.
    """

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
        self._slots, self._version = model.about.slots, lru_cache(16)(self._open_version)
        self._pool = ThreadPoolExecutor(self._slots, "reading") if self._slots > 1 else None
        # A priority cannot be raised again, so the work that nobody waits for has a thread of its own.
        self._spare = ThreadPoolExecutor(1, "reading ahead", lower_thread_priority)
        self._in_flight: set[str] = set()
        self._rests_until = 0.0
        self._last_served: dict[int, float] = {}
        self._erasures: int | None = None
        self._all_scored: object = None

    def step(self) -> bool:
        """Do or start the most pressing piece of work, and return whether there was any.

        Waiting readers take turns. Reading ahead leaves half of the model's slots for concurrent requests free for
        them.
        """
        if (erasures := self._workspace.last_erasure()) != self._erasures:
            self._erasures = erasures
            self._version.cache_clear()
            self._model.forget()
        self._model.expect(len(store.current_reviews(self._workspace)))
        if len(self._in_flight) >= self._slots:
            return False
        try:
            learn(self._workspace)
            if self._start(queue.awaited_jobs(self._workspace, self._last_served)):
                return True
            is_spare = 2 * len(self._in_flight) < self._slots and time.monotonic() >= self._rests_until
            return self._reads_ahead and is_spare and self._spare.submit(self._work_ahead).result()
        except (NotFound, Forbidden):
            logger.info("A case was erased, or masked for a study, while the model was reading it.")
        except Unavailable:
            self._rests_until = time.monotonic() + _REST_SECONDS
        return True

    def _work_ahead(self) -> bool:
        if self._start(queue.spare_jobs(self._workspace)):
            return True
        if unranked := queue.case_to_rank(self._workspace):
            self._rank(*unranked)
        elif unscored := self._case_to_score():
            self._score(unscored)
        else:
            return False
        return True

    def _start(self, jobs: Iterable[Job]) -> bool:
        job = next((job for job in jobs if queue.claim(self._workspace, job)), None)
        if job:
            self._last_served[job.user.id] = time.monotonic()
            self._in_flight.add(job.lease)
            if self._pool:
                self._pool.submit(self._run, job).add_done_callback(self._landed)
            else:
                self._run(job)
        return job is not None

    def _landed(self, flight: Future[None]) -> None:
        if error := flight.exception():
            logger.warning("The model cannot use the workspace: %s", error)
        else:
            self._wake.set()

    def _run(self, job: Job) -> None:
        try:
            self._write(job)
        except sqlite3.OperationalError:  # the reading is not at fault, and is taken up again
            raise
        except Exception as error:  # whatever one reading runs into, the others go on
            if isinstance(error, Unavailable):
                self._rests_until = time.monotonic() + _REST_SECONDS
            if job.awaited or not isinstance(error, Unavailable):
                queue.fail_reading(self._workspace, job.reading.id, _cause(error))
        finally:
            self._in_flight.discard(job.lease)
            queue.release(self._workspace, job)
        self._changed(job.user.id)

    def _write(self, job: Job) -> None:
        trace, model = job.reading.trace, self._version(job.reading.model_version)
        request = self._request(job.user, job.reading.context, trace.question)
        request = replace(request, written=trace.written, spoken=trace.spoken)
        steps: Written = {}
        due = 0.0
        for steps in self._runner(self._workspace, job, request) if self._runner else model.write(request):
            if time.monotonic() >= due or (not self._pool and self._wake.is_set()):
                if not self._pool:
                    self._wake.clear()
                draft, is_full = Draft.of(steps), len(self._in_flight) >= self._slots
                if not queue.save_draft(self._workspace, job, draft, gives_way=is_full):
                    return
                self._changed(job.user.id)
                due = time.monotonic() + _DRAFT_SECONDS * max(len(self._in_flight) / _DRAFTS_AT_FULL_RATE, 1)
        if job.step == DIFFERENTIAL and not self._runner and self._is_scoring():
            queue.save_scores(self._workspace, job.case_id, self._raw_scores(request))
        queue.save_checkpoints(self._workspace, job, steps)

    def _is_scoring(self) -> bool:
        """Return whether to store the model's scores for a diagnosis: if computed anyway, or needed for learning."""
        version = self._model.about.version
        return version.steers or version.readout or is_learning(self._workspace)

    def _rank(self, user: User, case_id: int) -> None:
        """Store the model's certainty on a case, for ordering worklists: that of its least certain finding."""
        context = case_context(self._workspace, get_case(self._workspace, user, case_id))
        try:
            scores = self._model.scores(self._request(user, context, Question()))
        except Unavailable:
            raise
        except Exception as error:  # the reader sees the cause on opening the case
            logger.warning("Case %s could not be ranked: %s", case_id, _cause(error))
            scores = {}
        certainty = 1 - max((nearness(one.probability, one.operating_point) for one in scores.values()), default=0)
        queue.rank_case(self._workspace, case_id, certainty)

    def _case_to_score(self) -> int | None:
        state = is_learning(self._workspace), self._workspace.setting("soft_labels_changed")
        case_id = None if state == self._all_scored else queue.case_to_score(self._workspace)
        self._all_scored = None if case_id else state
        return case_id

    def _score(self, case_id: int) -> None:
        user = local_user(self._workspace)
        context = case_context(self._workspace, get_case(self._workspace, user, case_id))
        try:
            raw = self._raw_scores(self._request(user, context, Question()))
        except Unavailable:
            raise
        except Exception as error:  # the other cases can still be learnt from
            logger.warning("Case %s could not be scored: %s", case_id, _cause(error))
            raw = {}
        queue.save_scores(self._workspace, case_id, raw)

    def _raw_scores(self, request: Request) -> dict[str, float]:
        return {score.label: score.raw for score in self._model.scores(replace(request, written={})).values()}

    def _request(self, user: User, context: Context, question: Question) -> Request:
        pictures = tuple(pictures_of(self._workspace, user, context))
        return Request(load_vocabulary(self._workspace.folder), context, pictures, question)

    def _open_version(self, name: str) -> Model:
        """The served model, or a version of it that was learnt at signing."""
        is_served = name == self._model.about.version.name
        return self._model if is_served else with_calibration(self._model, calibration_of(self._workspace, name))


def _cause(error: Exception) -> str:
    if isinstance(error, CxMindError):
        return str(error)
    logger.error("The model failed.", exc_info=error)
    return f"The model failed: {type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
