"""An aided study's diagnostic accuracy: each aid against the unaided reads of the same readers and cases."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from cxmind.studies.design import Design, Measure
from cxmind.studies.marks import Phase
from cxmind.studies.records import Observation
from cxmind.studies.rubrics import Criterion, Kind
from evaluation.documents import Table, p_value
from evaluation.mrmc.orh import Fit, Interval, fit
from evaluation.mrmc.reads import Reads
from evaluation.studies.contrasts import is_right
from evaluation.studies.intervals import Read, holm, mean_of
from evaluation.studies.tables import share, with_interval

_PAIR = (0, 1)
_TOO_FEW = "No reader has rated two cases with the finding and two without it."


@dataclass(frozen=True)
class Trial:
    """The part of an aided study that tests one aid on one finding.

    `pairs` are the unaided and the aided read of each reader and case that has both.
    """

    design: Design
    criterion: Criterion
    aid: str
    pairs: Sequence[tuple[Observation, Observation]]

    @cached_property
    def reads(self) -> Reads:
        rated = (
            (one.phase, one.reader, one.case, bool(one.truth), one.score or 0) for pair in self.pairs for one in pair
        )
        return Reads.of((Phase.UNAIDED, Phase.AIDED), rated).usable()

    @cached_property
    def fits(self) -> dict[Measure, Fit]:
        threshold = math.floor(self.design.rubric.middle(self.criterion)) + 1
        return {measure: fit(*self.reads.merit(measure, threshold)) for measure in Measure if self.reads.readers}

    @property
    def left_out(self) -> list[str]:
        """The readers who are not analysed, as they rated too few cases with the finding or too few without it."""
        return sorted({before.reader for before, _ in self.pairs} - set(self.reads.readers))

    def by(self, field: str) -> dict[str, "Trial"]:
        groups = defaultdict(list)
        for pair in self.pairs:
            groups[getattr(pair[0], field)].append(pair)
        return {name: Trial(self.design, self.criterion, self.aid, groups[name]) for name in sorted(groups)}


def trials_of(design: Design, main: Sequence[Observation]) -> list[Trial]:
    """Return a trial for each finding and aid, in the design's order, or none unless the study is aided."""
    if design.rubric.kind is not Kind.AIDED:
        return []
    scored = [one for one in main if None not in (one.score, one.truth)]
    unaided = {(one.criterion, one.reader, one.case): one for one in scored if one.phase is Phase.UNAIDED}
    pairs = defaultdict(list)
    for one in scored:
        if one.phase is Phase.AIDED and (before := unaided.get((one.criterion, one.reader, one.case))):
            pairs[one.criterion, one.arm].append((before, one))
    return [
        Trial(design, one, arm.name, pairs[one.name, arm.name]) for one in design.rubric.criteria for arm in design.arms
    ]


def accuracy_tables(design: Design, trials: Sequence[Trial]) -> Iterator[Table]:
    columns = ("Unaided (95% CI)", "Aided (95% CI)", "Difference (95% CI)")
    yield _primary(design, trials)
    rows = [
        (trial.criterion.name, trial.aid, measure.label, *_figures(one), _test(one), p_value(one.p), one.note)
        for trial in trials
        for measure, one in trial.fits.items()
    ]
    rows += [(trial.criterion.name, trial.aid, *[""] * 6, _TOO_FEW) for trial in trials if not trial.fits]
    note = (
        "Obuchowski-Rockette-Hillis, with readers and cases random. A score above the scale's middle is positive. "
        "These are not corrected for their number."
    )
    yield Table("Accuracy", ("Finding", "Aid", "Measure", *columns, "F (df)", "p", "Note"), tuple(rows), note)
    rows = [
        (trial.criterion.name, trial.aid, centre, str(len(own.reads.readers)), measure.label, *_figures(one), one.note)
        for trial in trials
        for centre, own in trial.by("centre").items()
        for measure, one in own.fits.items()
    ]
    yield Table("Accuracy by centre", ("Finding", "Aid", "Centre", "Readers", "Measure", *columns, "Note"), tuple(rows))
    rows = [
        (
            trial.criterion.name,
            trial.aid,
            reader,
            measure.label,
            *(f"{arm[place]:.3f}" for arm in one.by_reader),
            _shown(one.readers_differences[_PAIR][place], "+"),
        )
        for trial in trials
        for place, reader in enumerate(trial.reads.readers)
        for measure, one in trial.fits.items()
    ]
    columns_by_reader = ("Finding", "Aid", "Reader", "Measure", "Unaided", "Aided", columns[2])
    yield Table("Accuracy by reader", columns_by_reader, tuple(rows), "Each interval is over cases, for that reader.")
    yield _reliance(design, trials)
    yield _times(design, trials)


def _primary(design: Design, trials: Sequence[Trial]) -> Table:
    rows, hypothesis = [], design.hypothesis
    own = [trial for trial in trials if trial.criterion == design.rubric.criteria[0] and trial.fits]
    if hypothesis:
        gaps = [trial.fits[hypothesis.measure].differences[_PAIR] for trial in own]
        aim = f"non-inferior, by a margin of {hypothesis.margin:g}" if hypothesis.margin else "superior"
        for trial, gap, p in zip(own, gaps, holm([gap.p_above(-hypothesis.margin) for gap in gaps]), strict=True):
            result = "cannot be tested" if p is None else "shown" if p < 0.025 else "not shown"
            rows.append(
                (
                    trial.criterion.name,
                    trial.aid,
                    f"{hypothesis.measure.label} is {aim}",
                    _shown(gap, "+"),
                    p_value(p),
                    result,
                )
            )
    columns = ("Finding", "Aid", "Hypothesis", "Difference (95% CI)", "One-sided p", "Result")
    return Table(
        "The declared hypothesis", columns, tuple(rows), "Tested at 2.5%, after Holm's correction over the aids."
    )


def _reliance(design: Design, trials: Sequence[Trial]) -> Table:
    rows = []
    for trial in (trial for trial in trials if trial.pairs):
        middle = design.rubric.middle(trial.criterion)
        for reader, own in (trial.by("reader") | {"All": trial}).items():
            turns = Counter((is_right(before, middle), is_right(after, middle)) for before, after in own.pairs)
            right, wrong = (turns[was, True] + turns[was, False] for was in (True, False))
            counts = str(right), share(turns[True, False], right), str(wrong), share(turns[False, True], wrong)
            rows.append((trial.criterion.name, trial.aid, reader, *counts))
    columns = ("Finding", "Aid", "Reader", "Right unaided", "Turned wrong", "Wrong unaided", "Turned right")
    note = "In a crossover, these include changes of mind that have nothing to do with the aid."
    return Table("Over-reliance by reader", columns, tuple(rows), note if design.is_crossover else "")


def _times(design: Design, trials: Sequence[Trial]) -> Table:
    rows = []
    for aid in design.arms:
        timed = {
            (before.reader, before.case): (
                before.phase_seconds,
                after.phase_seconds + (0 if design.is_crossover else before.phase_seconds),
            )
            for trial in trials
            for before, after in trial.pairs
            if trial.aid == aid.name and before.phase_seconds is not None and after.phase_seconds is not None
        }
        if timed:
            gap = mean_of([Read(*key, after - before) for key, (before, after) in timed.items()])
            medians = (f"{median(times):.0f}" for times in zip(*timed.values(), strict=True))
            rows.append((aid.name, str(len(timed)), *medians, with_interval(gap, signed=True), p_value(gap.p)))
    columns = ("Aid", "Reads", "Median seconds unaided", "Median seconds aided", "Mean difference (95% CI)", "p")
    note = "Active time." + ("" if design.is_crossover else " The aided time includes the unaided read before it.")
    return Table("Reading times", columns, tuple(rows), note)


def _figures(one: Fit) -> tuple[str, ...]:
    return *map(_shown, one.arms), _shown(one.differences[_PAIR], "+")


def _test(one: Fit) -> str:
    return "" if one.f is None else f"{one.f:.2f} (1, {f'{one.df:.1f}' if one.df else '∞'})"


def _shown(one: Interval, sign: str = "") -> str:
    interval = "no interval" if one.low is None else f"{one.low:{sign}.3f} to {one.high:{sign}.3f}"
    return f"{one.value:{sign}.3f} ({interval})".replace("-", "−")
