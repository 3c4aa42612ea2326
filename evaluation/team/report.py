"""The document on a team's signed reviews. For a batch, it also says how the cases were chosen and read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median

from cxmind.accounts.store import get_user
from cxmind.accounts.users import User
from cxmind.cases.outgoing import outgoing_film
from cxmind.cases.records import Case
from cxmind.cases.store.cases import load_case
from cxmind.cases.store.films import has_damaged_film
from cxmind.errors import InvalidInput
from cxmind.imaging.rendering import render
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.review.acts import Reason
from cxmind.review.pages import as_jpeg
from cxmind.review.signatures import Signature
from cxmind.review.standard import Standard, standard_of
from cxmind.review.store.reviews import rulings
from cxmind.team.batches import find_batch
from cxmind.team.selecting import Selection, selected_diagnoses
from cxmind.words import in_series, plural
from cxmind.workspace.workspace import Workspace, now
from evaluation.documents import Document, Example, Table
from evaluation.errors.analysis import analyse
from evaluation.errors.calls import filed_name
from evaluation.errors.judging import judge_waiting
from evaluation.errors.reports import STANDARD_METHODS, error_tables, findings_figure, rates_table
from evaluation.errors.sampling import rates_of_batch
from evaluation.errors.store import hidden_cases, models_with_calls
from evaluation.team.agreement import agreement_table
from evaluation.team.methods import batch_flow, batch_methods

_EXAMPLES, _PICTURE_SIDE, _MOST_ERRORS = 6, 420, 100


@dataclass(frozen=True)
class Error:
    case: Case
    finding: str
    reason: str
    matters: bool
    boxes: tuple[Box, ...]
    verdict: Verdict
    review_id: int


def team_document(workspace: Workspace, user: User, selection: Selection) -> Document:
    signatures = selected_diagnoses(workspace, user, selection)
    if not (standing := [one for one in signatures if one.is_standing]):
        raise InvalidInput(f"There is nothing to report yet, since nobody has signed any of these: {selection}.")
    cases = {one.case_id: load_case(workspace, one.case_id) for one in standing}
    corrections = _errors(standing, cases)
    errors = _distinct(
        one for one in corrections if not _is_overruled(workspace, one, standard_of(workspace, one.case))
    )
    overruled = len({(one.case.id, one.finding) for one in corrections}) - len(errors)
    judge_waiting(workspace)
    versions = Counter(filed_name(one.model) for one in standing)
    scored = [analyse(workspace, user, name, cases) for name in versions if name in models_with_calls(workspace)]
    tables = [
        Table("Cohort", ("", ""), tuple(_cohort(list(cases.values())).items())),
        _throughput(workspace, standing, len(signatures) - len(standing)),
        agreement_table(signatures),
        *(table for own in scored for table in error_tables(own)),
        _mattered(errors, overruled),
    ]
    figures = {f"findings-{number}": findings_figure(own) for number, own in enumerate(scored, 1)}
    unread = len(cases.keys() - {one.case_id for one in standing if one.model_found is not None})
    methods = [
        f"By {now()[:10]}, readers had signed {plural(len(standing), 'review')} of {plural(len(cases), 'case')}.",
        f"The versions in view were {in_series([f'{name} (in {count})' for name, count in versions.items()])}.",
        f"In {sum(one.is_read_first for one in standing)} of the reviews, the reader first committed their own read.",
        STANDARD_METHODS,
        "That standard draws on every review of a case, including those outside this report.",
        *[f"Left out of the scores: {unread} that were signed before the model had finished reading."] * bool(unread),
    ]
    if selection.batch:
        batch = find_batch(workspace, selection.batch)
        methods[1:1], figures = (
            batch_methods(workspace, batch),
            {"flow": batch_flow(workspace, batch, standing), **figures},
        )
        rates = (rates_of_batch(workspace, batch.id, own.model, hidden_cases(workspace, user)) for own in scored)
        tables += [rates_table([one]) for one in rates if one]
    return Document(str(selection), " ".join(methods), tables, figures, list(_examples(workspace, errors)))


def _throughput(workspace: Workspace, standing: Sequence[Signature], reopened: int) -> Table:
    by_reader: dict[str, list[Signature]] = defaultdict(list)
    for one in standing:
        by_reader[get_user(workspace, one.user_id).name].append(one)

    def row(name: str, own: Sequence[Signature]) -> tuple[str, ...]:
        days = len({one.signed_at[:10] for one in own})
        return name, str(len(own)), str(days), f"{len(own) / days:.1f}", f"{median(one.seconds for one in own):.0f} s"

    return Table(
        "Throughput",
        ("Reader", "Reviews", "Days", "Reviews a day", "Median reading time"),
        tuple(row(*one) for one in sorted(by_reader.items())),
        "Time runs from opening a case to first signing it, and counts at most three minutes between two acts. "
        f"{sum(one.is_amended for one in standing)} of the {len(standing)} reviews were amended after signing."
        + f" Left out: {reopened} that are reopened."
        * bool(reopened),
    )


def _mattered(errors: Sequence[Error], overruled: int) -> Table:
    rows = [(one.case.number, one.finding, str(one.reason)) for one in errors if one.matters]
    note = f"Left out: {plural(overruled, 'correction')} that the reference standard goes against." * bool(overruled)
    columns = ("Case", "Finding", "Reason")
    return Table(f"Errors that mattered clinically: {len(rows)}", columns, tuple(rows[:_MOST_ERRORS]), note)


def _cohort(cases: Sequence[Case]) -> dict[str, str]:
    def tally(values: Iterator[str | None]) -> str:
        return ", ".join(f"{name or 'unknown'} {count}" for name, count in Counter(values).most_common())

    ages = [case.age for case in cases if case.age is not None]
    return {
        "Cases": f"{len(cases)}, of {plural(len({case.patient_id for case in cases}), 'patient')}",
        "Age": f"median {median(ages):g}, from {min(ages)} to {max(ages)}; known for {len(ages)}"
        if ages
        else "unknown",
        "Sex": tally(case.sex for case in cases),
        "Views": tally(case.views for case in cases),
        "Centres": tally(case.centre for case in cases),
    }


def _errors(signatures: Sequence[Signature], cases: dict[int, Case]) -> list[Error]:
    """Return every reader's corrections of the model, except refinements not marked as mattering clinically."""
    return [
        Error(
            cases[one.case_id], name, vote.reason or "corrected", vote.matters, vote.boxes, vote.verdict, one.review_id
        )
        for one in signatures
        for name, vote in one.latest.votes.items()
        if vote.reason not in (None, Reason.REFINED) or vote.matters
    ]


def _is_overruled(workspace: Workspace, error: Error, standard: Standard) -> bool:
    """Whether a ruling, or else the reference standard, goes against the correction."""
    if ruling := rulings(workspace, error.case.id, Question()).get(Step(StepKind.FINDING, error.finding)):
        is_about_details = error.reason not in (Reason.FALSE_FINDING, Reason.MISSED_FINDING)
        return ruling.verdict is not error.verdict or (
            is_about_details and ruling.review_id not in (None, error.review_id)
        )
    known = standard.get(error.finding)
    return known is not None and known.is_present != (error.verdict is Verdict.PRESENT)


def _distinct(errors: Iterable[Error]) -> list[Error]:
    """Keep one error for each finding of a case, preferring one that mattered clinically, then one with a box."""
    first: dict[tuple[int, str], Error] = {}
    for error in sorted(errors, key=lambda error: (not error.matters, not error.boxes)):
        first.setdefault((error.case.id, error.finding), error)
    return list(first.values())


def _examples(workspace: Workspace, errors: Sequence[Error]) -> Iterator[Example]:
    whole = (error for error in errors if not has_damaged_film(workspace, [error.case.images[0].id]))
    for error in islice(whole, _EXAMPLES):
        jpeg = as_jpeg(render(outgoing_film(workspace, error.case.images[0]), overlays=False), _PICTURE_SIDE)
        yield Example(f"{error.case.number}: {error.finding}, {error.reason}", jpeg, error.boxes)
