"""Running a live model over a workspace's cases, to choose films by its scores or to count its errors."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from cxmind.accounts.access import require_coordinator
from cxmind.accounts.store import case_exists
from cxmind.accounts.users import User
from cxmind.cases.hanging import case_context, pictures_of
from cxmind.cases.search import Filters, matching
from cxmind.cases.store.cases import load_case
from cxmind.errors import Damaged, NotFound, RefusedFile
from cxmind.jobs.work import Work
from cxmind.models.loading.files import download_progress
from cxmind.models.model import Model, Request
from cxmind.models.opening import open_model, options_for
from cxmind.models.options import ModelOptions
from cxmind.models.reasoner import reasoner_in
from cxmind.models.tracing import steps_of_whole
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.workspace.workspace import Workspace
from evaluation.errors import store
from evaluation.errors.calls import Calls, from_scores, from_trace
from evaluation.errors.judging import Judge, Track, judge_waiting


@dataclass(frozen=True)
class Scoring:
    """The settings of a scoring run: which cases to run the model on, and what it is to give.

    With `diagnoses`, the model writes a whole reading of each matching case that has a reference standard. Without, it
    gives probabilities, for every matching case.
    """

    filters: Filters = Filters()
    diagnoses: bool = False


@dataclass(frozen=True)
class Scored:
    """The outcome of a scoring run: how many cases were scored, and how many films could not be read.

    `model` is the name under which the model's calls are stored.
    """

    model: str
    scored: int
    unreadable: int


def unscored_cases(workspace: Workspace, user: User, name: str, wanted: Scoring) -> list[int]:
    require_coordinator(user, "score cases")
    judge_waiting(workspace)
    cases = set(matching(workspace, user, wanted.filters))
    cases &= store.cases_with_a_standard(workspace) if wanted.diagnoses else cases
    return sorted(cases - store.cases_with_calls(workspace, name, only_final=wanted.diagnoses))


def score_cases(workspace: Workspace, user: User, model: Model, wanted: Scoring, track: Track) -> Scored:
    """Run the model on the matching cases that it has not yet scored, and store its calls and their marks.

    Each case is stored as it is scored, so a run that was stopped goes on where it was.
    """
    name, vocabulary, judge = model.about.version.name, load_vocabulary(workspace.folder), Judge(workspace)
    waiting, done = unscored_cases(workspace, user, name, wanted), 0
    for case_id in track(waiting, len(waiting)):
        with suppress(RefusedFile, Damaged, NotFound):  # a film may also be erased meanwhile
            context = case_context(workspace, load_case(workspace, case_id))
            request = Request(vocabulary, context, tuple(pictures_of(workspace, user, context)), Question())
            calls = _diagnosis(model, request) if wanted.diagnoses else _probabilities(model, request)
            with workspace.writing(durable=False):
                if case_exists(workspace, case_id):
                    judge(case_id, {name: calls})
            done += 1
    with workspace.writing():
        workspace.count_a_change()
    return Scored(name, done, len(waiting) - done)


def score_as_job(work: Work) -> Scored:
    options = options_for(work.subject, ModelOptions.from_environment(), work.workspace)
    work.say("Loading the model")
    model = open_model(options, work.workspace, lambda *done: work.say(download_progress(*done)))
    return score_cases(work.workspace, work.user, model, work.arguments(Scoring), partial(work.track, detail="Scoring"))


def _probabilities(model: Model, request: Request) -> Calls:
    """Return the calls that the probabilities give.

    A model with a read-out that writes its own verdicts is asked for its diagnosis, so that its calls are final.
    """
    version = model.about.version
    if version.readout and not version.steers:
        return _diagnosis(model, request)
    is_final = reasoner_in(model) is None or version.steers
    return from_scores(model.scores(request), model.detect(request), is_final=is_final)


def _diagnosis(model: Model, request: Request) -> Calls:
    scope = model.about.version.scope.findings
    return from_trace(steps_of_whole(model, request), scope, model.scores(request) if scope else {}, request.vocabulary)
