"""The comparisons that a study's design calls for, each of which can be made on any subset of the ratings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from cxmind.studies.design import Design
from cxmind.studies.marks import Phase
from cxmind.studies.records import Observation
from cxmind.studies.rubrics import Kind
from evaluation.studies.intervals import Effect, Read, gap_between, mean_of

Cells = dict[tuple[str, str], float]  # by reader and case


def cells(rated: Iterable[Observation], value: Callable[[Observation], float | None] = lambda one: one.score) -> Cells:
    """Return the mean value for each reader and case, so that an output's checkpoints count as one read."""
    values = defaultdict(list)
    for one in rated:
        if one.score is not None and (number := value(one)) is not None:
            values[one.reader, one.case].append(number)
    return {key: sum(own) / len(own) for key, own in values.items()}


def reads(values: Cells) -> list[Read]:
    return [Read(*key, value) for key, value in values.items()]


@dataclass(frozen=True)
class Contrast:
    """A comparison of the arm `second` against the arm `first`, on one criterion.

    In an aided study, `first` is empty where the aid is set against the unaided read.
    """

    design: Design
    criterion: str
    first: str
    second: str

    @property
    def title(self) -> str:
        return f"{self.second} − {self.first or 'unaided'}"

    def difference(self, rated: Sequence[Observation]) -> Effect:
        kind, span = self.design.rubric.kind, 2 * (self._middle - self.design.rubric.lowest)
        if kind is Kind.AIDED and self.first:  # no reader has one case with both aids
            first, second = (reads(self._gains(rated, arm)) for arm in (self.first, self.second))
            return gap_between(first, second, (-2, 2))
        most = {Kind.AIDED: 1, Kind.PREFERENCE: span / 2}.get(kind, span)
        found = mean_of(reads(self.paired(rated)), within=(-most, most))
        if not found.reads and any(one.criterion == self.criterion and one.score is not None for one in rated):
            return Effect(note="No reader has scored both sides of this comparison on one case.")
        return found

    def paired(self, rated: Sequence[Observation]) -> Cells:
        """Return the comparison's difference for each reader and case, where above 0 favours `second`.

        It is `second`'s score minus `first`'s; or a preference's distance from a tie; or, in an aided study, the change
        in being right. Between two aids nothing is paired, so the result is empty.
        """
        if self.design.rubric.kind is Kind.AIDED:
            return {} if self.first else self._gains(rated, self.second)
        own = [one for one in rated if one.criterion == self.criterion]
        if self.design.rubric.kind is Kind.PREFERENCE:
            pair = (one for one in own if (one.arm, one.other_arm) == (self.first, self.second))
            return {key: score - self._middle for key, score in cells(pair).items()}
        return _less(*(cells(one for one in own if one.arm == arm) for arm in (self.second, self.first)))

    @cached_property
    def _middle(self) -> float:
        rubric = self.design.rubric
        return rubric.middle(next(one for one in rubric.criteria if one.name == self.criterion))

    def _gains(self, rated: Sequence[Observation], arm: str) -> Cells:
        """Return the aid's effect on each reader and case: 1 if it made the answer right, −1 if wrong, else 0."""
        own = [one for one in rated if one.criterion == self.criterion and one.arm == arm]
        phases = ((one for one in own if one.phase is phase) for phase in (Phase.AIDED, Phase.UNAIDED))
        return _less(*(cells(phase, lambda one: is_right(one, self._middle)) for phase in phases))


def win_rate(gaps: Cells) -> Effect:
    """Estimate the share of paired differences that favour a contrast's second arm. A tie counts half."""
    return mean_of(reads({key: 0.5 if gap == 0 else float(gap > 0) for key, gap in gaps.items()}), 0.5, (0, 1))


def is_right(one: Observation, middle: float) -> bool | None:
    return None if one.truth is None or one.score is None else (one.score > middle) == one.truth


def contrasts(design: Design) -> Iterator[Contrast]:
    names = [arm.name for arm in design.arms]
    pairs = [("", name) for name in names if design.rubric.kind is Kind.AIDED] + list(combinations(names, 2))
    return (Contrast(design, criterion.name, *pair) for criterion in design.rubric.criteria for pair in pairs)


def _less(values: Cells, others: Cells) -> Cells:
    return {key: value - others[key] for key, value in values.items() if key in others}
