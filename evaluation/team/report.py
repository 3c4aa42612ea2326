"""One dated document on a team's signed reviews."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from cxmind.reasoning.steps import Step, StepKind
from cxmind.review.acts import Reason
from cxmind.review.learning import parent_name
from cxmind.review.pages import NOTICE, as_jpeg, render_page
from cxmind.review.signatures import Signature
from cxmind.review.standard import Basis, Standard, standard_of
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
    bases: dict[Basis, int]
    unknown: int


@dataclass(frozen=True)
class Error:
    case: Case
    finding: str
    reason: str
    matters: bool
    boxes: tuple[Box, ...]
    verdict: Verdict
    review_id: int


def team_report(workspace: Workspace, user: User, selection: Selection) -> str:
    signatures = selected_diagnoses(workspace, user, selection)
    standing = [one for one in signatures if one.is_standing]
    if not standing:
        raise InvalidInput(f"There is nothing to report: none is found of “{selection}”.")
    by_reader: dict[str, list[Signature]] = defaultdict(list)
    for one in standing:
        by_reader[get_user(workspace, one.user_id).name].append(one)
    cases = {one.case_id: load_case(workspace, one.case_id) for one in standing}
    standards = {case_id: standard_of(workspace, case) for case_id, case in cases.items()}
    calls = {one.case_id: one.model_found for one in reversed(standing) if one.model_found is not None}
    corrections = _errors(standing, cases)
    errors = _distinct(error for error in corrections if not _is_overruled(workspace, error, standards[error.case.id]))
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
        accuracy=model_accuracy(calls, standards),
        scored=len(calls),
        unread=len(cases) - len(calls),
        reopened=len(signatures) - len(standing),
        overruled=len({(e.case.id, e.finding) for e in corrections} - {(e.case.id, e.finding) for e in errors}),
        errors=[error for error in errors if error.matters][:_MOST_ERRORS],
        mattered=sum(error.matters for error in errors),
        examples=list(_examples(workspace, errors)),
        notice=NOTICE,
    )


def model_accuracy(calls: Mapping[int, tuple[str, ...]], standards: Mapping[int, Standard]) -> list[Accuracy]:
    """What the model called in each case, against the reference standard."""
    present = {name for case_id in calls for name, known in standards[case_id].items() if known.is_present}
    found = []
    for name in sorted({*present, *(name for called in calls.values() for name in called)}):
        known = {case_id: own for case_id in calls if (own := standards[case_id].get(name))}
        count = Counter((own.is_present, name in calls[case_id]) for case_id, own in known.items())
        hits, bases = count[True, True], Counter(own.basis for own in known.values())
        sensitivity, ppv = Proportion(hits, hits + count[True, False]), Proportion(hits, hits + count[False, True])
        found.append(Accuracy(name, sensitivity, ppv, dict(bases.most_common()), len(calls) - len(known)))
    return found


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
    """Every reader's corrections."""
    return [
        Error(
            cases[one.case_id], name, vote.reason or "corrected", vote.matters, vote.boxes, vote.verdict, one.review_id
        )
        for one in signatures
        for name, vote in one.latest.votes.items()
        if vote.reason or vote.matters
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
    """One for each finding of a case; first those that mattered, and those that have a box."""
    first: dict[tuple[int, str], Error] = {}
    for error in sorted(errors, key=lambda error: (not error.matters, not error.boxes)):
        first.setdefault((error.case.id, error.finding), error)
    return list(first.values())


def _examples(workspace: Workspace, errors: Sequence[Error]) -> Iterator[tuple[Error, str]]:
    whole = (error for error in errors if not has_damaged_film(workspace, [error.case.images[0].id]))
    for error in islice(whole, _EXAMPLES):
        yield error, as_jpeg(render(outgoing_film(workspace, error.case.images[0]), overlays=False), _PICTURE_SIDE)
