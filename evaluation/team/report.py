"""One dated document on a team's signed reviews."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median

from scipy.stats import binomtest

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
from cxmind.reasoning.steps import StepKind
from cxmind.review.learning import parent_name
from cxmind.review.merging import majority
from cxmind.review.pages import NOTICE, as_jpeg, render_page
from cxmind.review.signatures import Signature
from cxmind.review.store.reviews import rulings
from cxmind.team.selecting import Selection, selected_diagnoses
from cxmind.words import plural
from cxmind.workspace.workspace import Workspace, now
from evaluation.team.agreement import agreement_by_finding

_EXAMPLES, _PICTURE_SIDE, _MOST_ERRORS = 6, 420, 100


@dataclass(frozen=True)
class Proportion:
    hits: int
    of: int

    def __str__(self) -> str:
        """With Wilson's 95% interval.

        >>> str(Proportion(8, 10))
        '0.80 (0.49 to 0.94); 8 of 10'
        """
        if not self.of:
            return "no cases"
        low, high = binomtest(self.hits, self.of).proportion_ci(method="wilson")
        return f"{self.hits / self.of:.2f} ({low:.2f} to {high:.2f}); {self.hits} of {self.of}"


@dataclass(frozen=True)
class Accuracy:
    finding: str
    sensitivity: Proportion
    ppv: Proportion
    unsettled: int


@dataclass(frozen=True)
class Error:
    case: Case
    finding: str
    reason: str
    matters: bool
    boxes: tuple[Box, ...]


def team_report(workspace: Workspace, user: User, selection: Selection) -> str:
    signatures = selected_diagnoses(workspace, user, selection)
    standing = [one for one in signatures if one.is_standing]
    if not standing:
        raise InvalidInput(f"There is nothing to report: none is found of “{selection}”.")
    by_case: dict[int, list[Signature]] = defaultdict(list)
    by_reader: dict[str, list[Signature]] = defaultdict(list)
    for one in standing:
        by_case[one.case_id].append(one)
        by_reader[get_user(workspace, one.user_id).name].append(one)
    cases = {case_id: load_case(workspace, case_id) for case_id in by_case}
    errors = _errors(standing, cases)
    return render_page(
        "team.html",
        title=str(selection),
        made=now()[:10],
        cohort=_cohort(list(cases.values())),
        reviews=len(standing),
        in_view=sum(not one.is_read_first for one in standing),
        amended=sum(one.is_amended for one in standing),
        models=Counter(parent_name(one.model) for one in standing),
        readers=[
            (name, len(own), len({one.signed_at[:10] for one in own}), median(one.seconds for one in own))
            for name, own in sorted(by_reader.items())
        ],
        agreement=agreement_by_finding(signatures),
        accuracy=model_accuracy(workspace, by_case),
        errors=[error for error in errors if error.matters][:_MOST_ERRORS],
        mattered=sum(error.matters for error in errors),
        examples=list(_examples(workspace, errors)),
        notice=NOTICE,
    )


def model_accuracy(workspace: Workspace, by_case: dict[int, list[Signature]]) -> list[Accuracy]:
    """The model's first whole reading of each case, against a ruling or else the readers' majority."""
    counts: Counter[tuple[str, bool | None, bool]] = Counter()
    for case_id, own in by_case.items():
        if (found := next((one.model_found for one in own if one.model_found is not None), None)) is None:
            continue
        ruled = {s.subject: v for s, v in rulings(workspace, case_id, Question()).items() if s.kind is StepKind.FINDING}
        for name in {*found, *ruled, *(name for one in own for name in one.latest.present)}:
            verdict = ruled.get(name) or majority([one.latest.verdict(name) for one in own])
            counts[
                name, {Verdict.PRESENT: True, Verdict.ABSENT: False}.get(verdict or Verdict.UNSURE), name in found
            ] += 1
    return [
        Accuracy(
            name,
            Proportion(hits := counts[name, True, True], hits + counts[name, True, False]),
            Proportion(hits, hits + counts[name, False, True]),
            counts[name, None, True] + counts[name, None, False],
        )
        for name in sorted({name for name, _, _ in counts})
    ]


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
    """One for each finding of a case; first those that mattered, and those that have a box."""
    found = [
        Error(cases[one.case_id], name, vote.reason or "corrected", vote.matters, vote.boxes)
        for one in signatures
        for name, vote in one.latest.votes.items()
        if vote.reason or vote.matters
    ]
    first: dict[tuple[int, str], Error] = {}
    for error in sorted(found, key=lambda error: (not error.matters, not error.boxes)):
        first.setdefault((error.case.id, error.finding), error)
    return list(first.values())


def _examples(workspace: Workspace, errors: Sequence[Error]) -> Iterator[tuple[Error, str]]:
    whole = (error for error in errors if not has_damaged_film(workspace, [error.case.images[0].id]))
    for error in islice(whole, _EXAMPLES):
        yield error, as_jpeg(render(outgoing_film(workspace, error.case.images[0]), overlays=False), _PICTURE_SIDE)
