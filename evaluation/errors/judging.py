"""Marking every model's calls against the reference standard again when a case is signed, ruled or changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from cxmind.accounts.access import require_coordinator
from cxmind.accounts.users import User
from cxmind.cases.hanging import case_context
from cxmind.cases.records import Case
from cxmind.cases.store.cases import image_boxes, load_case
from cxmind.cases.store.patients import models_trained_on
from cxmind.cases.store.tags import tags_of
from cxmind.errors import CxMindError, NotFound
from cxmind.jobs import running as jobs
from cxmind.jobs.records import JobKind
from cxmind.jobs.work import Work
from cxmind.models.model import Request
from cxmind.models.recorded import Recorded
from cxmind.models.store.recordings import recorded_names
from cxmind.models.tracing import steps_of_whole
from cxmind.models.versions import resolve
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.learning import parent_name
from cxmind.review.progress import catch_up
from cxmind.review.standard import standard_of
from cxmind.review.state import Review, ReviewStatus
from cxmind.review.store.reviews import reviews_of_case, rulings
from cxmind.review.store.summaries import diagnoses_of
from cxmind.workspace.workspace import Workspace
from evaluation.errors import store
from evaluation.errors.calls import Calls, filed_name, from_trace
from evaluation.errors.marking import Truth, marks_of, objections
from evaluation.errors.slices import TRAINED_ON, slices_of

_AT_ONCE = 500  # cases that a request judges by itself; more are left to a job
Track = Callable[[Iterable[int], int], Iterable[int]]


def known_model(workspace: Workspace, user: User, name: str) -> str:
    """Return the stored name of a model that has read cases here, matching `name` without regard to capitals.

    It raises NotFound if there is no such model, and requires the user to be a coordinator.
    """
    require_coordinator(user, "analyse a model's errors")
    names = store.models_with_calls(workspace)
    if found := name if name in names else next((one for one in names if one.casefold() == name.casefold()), None):
        return found
    known = f"These have: {', '.join(names)}." if names else "No model has yet."
    raise NotFound(f"“{name}” has read no case here. {known} Import its outputs, or score the cases with it.")


def judge_waiting(workspace: Workspace, track: Track = lambda items, _: items) -> None:
    catch_up(workspace)
    if waiting := store.unjudged_cases(workspace):
        judge = Judge(workspace)
        workspace.in_turns(
            track(waiting, len(waiting)), lambda one: judge(one) if store.is_unjudged(workspace, one) else None
        )


def judge_soon(workspace: Workspace, user: User) -> int:
    """Mark the models' calls on the waiting cases now if those are few, or else start a job that does so.

    Return the number of cases that still wait.
    """
    catch_up(workspace)
    if (count := len(store.unjudged_cases(workspace))) > _AT_ONCE:
        jobs.start(workspace, user, JobKind.JUDGING)
        return count
    judge_waiting(workspace)
    return 0


def judge_as_job(work: Work) -> None:
    judge_waiting(work.workspace, lambda items, total: work.track(items, total, "Judging"))


def truth_of(workspace: Workspace, case: Case) -> Truth:
    """Return a case's reference standard, with the reference boxes of each finding.

    Where a ruling took one reader's boxes for a finding, those alone count. Otherwise the imported boxes count, or all
    the readers' boxes if none was imported.
    """
    taken = {step.subject: one.review_id for step, one in rulings(workspace, case.id, Question()).items()}
    drawn, imported = defaultdict[str, list[Box]](list), defaultdict[str, list[Box]](list)
    for signature in (one for one in diagnoses_of(workspace, case.id) if one.is_standing):
        for name, vote in signature.latest.votes.items():
            drawn[name] += vote.boxes if taken.get(name) in (None, signature.review_id) else ()
    for box in image_boxes(workspace, case.images[0].id):
        imported[box.label].append(box)
    return Truth(
        standard_of(workspace, case), drawn | {name: own for name, own in imported.items() if not taken.get(name)}
    )


class Judge:
    """A callable that marks every model's calls on a case against the reference standard.

    A model's calls come from its recorded output, or else from its reading in a signed review, or else from a scoring
    job.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._vocabulary = workspace, load_vocabulary(workspace.folder)
        self._recorded = {name: Recorded(workspace, name) for name in recorded_names(workspace)}
        self._scopes = dict[str, tuple[str, ...]]()

    def __call__(self, case_id: int, new: Mapping[str, Calls] | None = None) -> None:
        """Mark every model on the case and store the marks, inside the caller's transaction.

        `new` has calls that a scoring job has just made.
        """
        workspace, vocabulary = self._workspace, self._vocabulary
        case, scored = load_case(workspace, case_id), store.scored_calls(workspace, case_id) | dict(new or {})
        reviewed = defaultdict[str, list[Review]](list)
        for review in reviews_of_case(workspace, case_id):
            if review.status is ReviewStatus.SIGNED and review.question == Question():
                reviewed[filed_name(review.model or review.first.model_version)].append(review)
        seen = {name: first for name, own in reviewed.items() if (first := self._seen(own))}
        calls = scored | seen | dict(self._from_outputs(case))
        truth, slices = truth_of(workspace, case), list(slices_of(case, tags_of(workspace, case_id, None)))
        trained = models_trained_on(workspace, case.patient_id)

        def marked(name: str) -> store.Marked:
            own = [(TRAINED_ON, "")] if name.partition("+")[0] in trained else slices
            return store.Marked(case_id, own, marks_of(calls[name], truth, objections(reviewed[name]), vocabulary))

        kept = [name for name in scored if calls[name] is scored[name]]
        store.replace_calls(workspace, case_id, {name: (calls[name], marked(name)) for name in calls}, kept)

    def _seen(self, reviews: Sequence[Review]) -> Calls | None:
        """Return the model's calls from the first review whose original reading is complete, or None if none is.

        The original reading is what the model wrote before any correction steered it. It may lack only its last step.
        """
        for trace in (review.first.trace for review in reviews if not review.model):
            if all(step in trace.entries for step in trace.steps[:-1]) and trace.entries:
                return from_trace(trace.written, self._scope(reviews[0].first.model_version), {}, self._vocabulary)
        return None

    def _scope(self, version: str) -> tuple[str, ...]:
        if (name := parent_name(version)) not in self._scopes:
            self._scopes[name] = ()
            with suppress(CxMindError):  # a model on a server, or one whose folder has gone
                self._scopes[name] = resolve(name.partition("+")[0], self._workspace).scope.findings
        return self._scopes[name]

    def _from_outputs(self, case: Case) -> Iterator[tuple[str, Calls]]:
        if not self._recorded:
            return
        request = Request(self._vocabulary, case_context(self._workspace, case), (), Question())
        for name, model in self._recorded.items():
            with suppress(CxMindError):  # it has no diagnosis of this case
                written, scores = steps_of_whole(model, request), model.scores(request)
                yield name, from_trace(written, tuple(scores), scores, self._vocabulary)
