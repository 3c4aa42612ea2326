"""A study's results. Practice items never count, and repeats count only towards consistency."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median

from cxmind.studies.assignment import Purpose
from cxmind.studies.design import Design
from cxmind.studies.marks import Phase
from cxmind.studies.observations import BANDS, UNKNOWN_BAND
from cxmind.studies.records import Departures, Observation, Status
from cxmind.studies.rubrics import Criterion, Kind
from evaluation.agreement.coefficients import cohen_kappa
from evaluation.agreement.ratings import Ratings
from evaluation.agreement.scales import Level, Weights
from evaluation.agreement.summary import agreement
from evaluation.documents import Table, p_value
from evaluation.studies.accuracy import Trial, accuracy_tables, trials_of
from evaluation.studies.contrasts import Contrast, cells, contrasts, is_right, reads, win_rate
from evaluation.studies.intervals import holm, mean_of
from evaluation.studies.tables import share, with_interval

_LATE = "As above, but without the installs whose ratings were merged after the unblinding."
_DIFFERENCES = {
    Kind.SCALES: "The mean of each reader's difference on each case.",
    Kind.CHECKPOINTS: "The mean of each reader's difference on each case, an output scoring its checkpoints' mean.",
    Kind.PREFERENCE: "The mean preference, in steps of the scale from a tie. Above 0 favours the arm before the −.",
    Kind.AIDED: "The change in the share of right answers. Between two aids, the difference in that change.",
}


@dataclass(frozen=True)
class Analysis:
    design: Design
    observations: Sequence[Observation]
    late_installs: frozenset[str] = frozenset()
    departures: Sequence[Departures] = ()

    @cached_property
    def main(self) -> list[Observation]:
        return [one for one in self.observations if one.purpose is Purpose.MAIN]

    @cached_property
    def contrasts(self) -> list[Contrast]:
        return list(contrasts(self.design))

    @cached_property
    def centres(self) -> dict[str, list[Observation]]:
        return dict(sorted(_grouped(self.main, lambda one: one.centre).items()))

    @cached_property
    def trials(self) -> list[Trial]:
        return trials_of(self.design, self.main)

    def tables(self) -> list[Table]:
        bands = _grouped(self.main, lambda one: one.experience)
        by_experience = {name: bands[name] for name in (*BANDS, UNKNOWN_BAND) if name in bands}
        found = [
            *(accuracy_tables(self.design, self.trials) if self.trials else ()),
            self._summary(),
            self._comparisons(),
            *([self._without_late()] if self.late_installs else []),
            *([self._changes()] if self.design.rubric.kind is Kind.AIDED else []),
            self._by("centre", self.centres),
            self._by("experience", by_experience),
            self._agreement(),
            self._consistency(),
            self._readers(),
        ]
        return [table for table in found if table.rows]

    def conditions(self, criterion: Criterion) -> dict[str, list[Observation]]:
        """The ratings of one criterion under each arm, or pair of arms, or phase of an aided read."""
        order = [arm.name for arm in self.design.arms]
        own = (one for one in self.main if one.criterion == criterion.name)
        ordered = sorted(own, key=lambda one: (order.index(one.arm), one.other_arm, one.phase is Phase.AIDED))
        return _grouped(ordered, _condition)

    def _summary(self) -> Table:
        rubric, rows = self.design.rubric, []
        scores = max((rubric.scale(criterion) for criterion in rubric.criteria), key=len)
        for criterion in rubric.criteria:
            scale = rubric.scale(criterion)
            for condition, own in self.conditions(criterion).items():
                given, states = Counter(one.score for one in own), Counter(one.status for one in own)
                mean = with_interval(mean_of(reads(cells(own)), within=(scale[0], scale[-1])))
                spread = (share(given[score], states[Status.RATED]) if score in scale else "" for score in scores)
                rows.append((criterion.name, condition, mean, *spread, *(str(states[status]) for status in Status)))
        columns = ("Criterion", "Arm", "Mean (95% CI)", *map(str, scores), "Rated", "Cannot assess", "Not rated")
        note = "The scores follow the arms, whichever side they stood on. The middle one is a tie."
        return Table("Ratings", columns, tuple(rows), note if rubric.kind is Kind.PREFERENCE else "")

    def _comparisons(self) -> Table:
        effects, rows = [contrast.difference(self.main) for contrast in self.contrasts], []
        for contrast, effect, adjusted in zip(self.contrasts, effects, holm([one.p for one in effects]), strict=True):
            gaps = (paired := contrast.paired(self.main)).values()
            counts = (
                f"{sum(gap > 0 for gap in gaps)} / {sum(gap == 0 for gap in gaps)} / {sum(gap < 0 for gap in gaps)}"
            )
            wins = (with_interval(win_rate(paired)), counts) if gaps else ("", "")
            figures = with_interval(effect, signed=True), p_value(effect.p), p_value(adjusted)
            rows.append((contrast.criterion, contrast.title, *figures, *wins, effect.note))
        columns = (
            "Criterion",
            "Arms",
            "Difference (95% CI)",
            "p",
            "Holm's p",
            "Win rate (95% CI)",
            "Won / tied / lost",
            "Note",
        )
        note = "A win is for the arm before the −, and a tie counts half. Holm's correction is over this whole table."
        return Table("Differences", columns, tuple(rows), f"{_DIFFERENCES[self.design.rubric.kind]} {note}")

    def _without_late(self) -> Table:
        timely = [one for one in self.observations if one.reader.partition("-")[0] not in self.late_installs]
        return replace(Analysis(self.design, timely)._comparisons(), title="Differences without late files", note=_LATE)

    def _changes(self) -> Table:
        rows = []
        for contrast in (contrast for contrast in self.contrasts if not contrast.first):
            criterion = next(one for one in self.design.rubric.criteria if one.name == contrast.criterion)
            middle, both = self.design.rubric.middle(criterion), contrast.paired(self.main)
            gains = Counter(both.values())
            own = [one for one in self.main if (one.criterion, one.arm) == (criterion.name, contrast.second)]
            own = [one for one in own if (one.reader, one.case) in both]
            phases = ([one for one in own if one.phase is phase] for phase in (Phase.UNAIDED, Phase.AIDED))
            right = (mean_of(reads(cells(phase, lambda one: is_right(one, middle))), within=(0, 1)) for phase in phases)  # noqa: B023
            changes = (share(count, gains.total()) for count in (gains[1] + gains[-1], gains[1], gains[-1]))
            rows.append((criterion.name, contrast.second, str(gains.total()), *map(with_interval, right), *changes))
        columns = (
            "Finding",
            "Aid",
            "Reads",
            "Right unaided",
            "Right aided",
            "Changed",
            "For the better",
            "For the worse",
        )
        note = (
            "A read counts if it was scored both unaided and aided. A score above the middle of the scale calls the "
            "finding present. The middle itself counts as absent."
        )
        return Table("What the aid changed", columns, tuple(rows), note)

    def _by(self, what: str, groups: dict[str, list[Observation]]) -> Table:
        rows = []
        for contrast in self.contrasts:
            for name, own in groups.items():
                effect = contrast.difference(own)
                figures = str(effect.readers), str(effect.cases), with_interval(effect, signed=True), effect.note
                rows.append((contrast.criterion, contrast.title, name, *figures))
        columns = ("Criterion", "Arms", what.capitalize(), "Readers", "Cases", "Difference (95% CI)", "Note")
        return Table(f"By {what}", columns, tuple(rows), "These are not corrected for their number.")

    def _agreement(self) -> Table:
        rows = []
        for criterion in self.design.rubric.criteria:
            for phase, own in _grouped(
                [o for o in self.main if o.criterion == criterion.name], lambda o: o.phase
            ).items():
                # Whichever aid is to come, the unaided read is of the same film.
                units = ((one.case if phase == Phase.UNAIDED else _unit(one), one.reader, one.score) for one in own)
                found = agreement(Ratings.of(units, self.design.rubric.scale(criterion)), Level.ORDINAL)
                name = ", ".join(filter(None, (criterion.name, phase)))
                rows += [(name, statistic, with_interval(one), one.note) for statistic, one in found.named()]
        note = "An item is one output on one case. These intervals are over items, and hold for these readers."
        return Table(
            "Agreement between readers", ("Criterion", "Statistic", "Value (95% CI)", "Note"), tuple(rows), note
        )

    def _consistency(self) -> Table:
        rows = []
        for criterion in self.design.rubric.criteria:
            if pairs := list(self._repeated(lambda one: one.criterion == criterion.name)):  # noqa: B023
                both = ((number, time, score) for number, pair in enumerate(pairs) for time, score in enumerate(pair))
                ratings = Ratings.of(both, self.design.rubric.scale(criterion))
                kappa, apart = cohen_kappa(ratings, 0, 1, Weights.QUADRATIC), fmean(abs(a - b) for a, b in pairs)
                figures = (
                    share(sum(a == b for a, b in pairs), len(pairs)),
                    f"{apart:.2f}",
                    with_interval(kappa),
                    kappa.note,
                )
                rows.append((criterion.name, str(len(pairs)), *figures))
        columns = ("Criterion", "Repeats", "Same score", "Mean distance", "Cohen's kappa (quadratic)", "Note")
        return Table("Consistency on the hidden repeats", columns, tuple(rows))

    def _readers(self) -> Table:
        rows = []
        for reader, own in sorted(_grouped(self.main, lambda one: one.reader).items()):
            states, pairs = Counter(one.status for one in own), list(self._repeated(lambda one: one.reader == reader))  # noqa: B023
            times = {one.position: one.item_seconds for one in own if one.status is not Status.NOT_RATED}.values()
            same = f"{sum(a == b for a, b in pairs)} of {len(pairs)}" if pairs else ""
            counts = (str(states[status]) for status in Status)
            rows.append(
                (reader, own[0].centre, own[0].experience, *counts, f"{median(times):.0f}" if times else "", same)
            )
        columns = (
            "Reader",
            "Centre",
            "Experience",
            "Rated",
            "Cannot assess",
            "Not rated",
            "Median seconds",
            "Same on repeat",
        )
        return Table("Readers", columns, tuple(rows), "The time is the active time on one item.")

    def _repeated(self, wanted: Callable[[Observation], bool]) -> Iterator[tuple[int, int]]:
        for one in self._repeats:
            if one.score is not None and wanted(one):
                first = self._first_scores.get((one.reader, one.criterion, _unit(one)))
                yield from [] if first is None else [(first, one.score)]

    @cached_property
    def _repeats(self) -> list[Observation]:
        return [one for one in self.observations if one.purpose is Purpose.REPEAT]

    @cached_property
    def _first_scores(self) -> dict[tuple[object, ...], int | None]:
        return {(one.reader, one.criterion, _unit(one)): one.score for one in self.main}


def _unit(one: Observation) -> tuple[object, ...]:
    return one.case, one.arm, one.other_arm, one.checkpoint, one.phase


def _condition(one: Observation) -> str:
    if one.other_arm:
        return f"low: {one.arm}; high: {one.other_arm}"
    return {Phase.UNAIDED: f"before {one.arm}", Phase.AIDED: f"with {one.arm}"}.get(one.phase, one.arm)


def _grouped(observations: Sequence[Observation], key: Callable[[Observation], str]) -> dict[str, list[Observation]]:
    groups = defaultdict(list)
    for one in observations:
        groups[key(one)].append(one)
    return groups
