"""Scoring an evaluation run on every measure, and comparing two runs on the same samples."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from evaluation import baselines
from evaluation.bootstrap import difference, estimate
from evaluation.datasets.samples import Sample
from evaluation.errors.slices import age_band
from evaluation.estimates import Change, Comparison, Estimate, Interval, Paired, transition_of
from evaluation.judging import Judged
from evaluation.measures import Measure, finding_measures, measures, reliability, truths_and_probabilities

_GROUP_RESAMPLES = 200
_BY_READERS = ("micro_f1", "jaccard")
_BY_GROUP = ("macro_auroc", "micro_f1", "closed_accuracy", "open_f1", "rouge_l", "finding_box_miou", "anatomy_box_miou")


@dataclass(frozen=True)
class Score(Estimate):
    """A model's overall score on one measure, beside a trivial baseline's and the human readers'.

    `human` is the mean, the least and the most that one reader scores against the majority of the others.
    """

    title: str = ""
    higher_is_better: bool = True
    baseline: float | None = None
    human: Interval | None = None


@dataclass(frozen=True)
class Scores:
    overall: dict[str, Score]
    per_finding: dict[str, dict[str, Estimate]]
    breakdown: dict[str, dict[str, dict[str, Estimate]]]
    reliability: list[tuple[float, float, int]]


_GROUPINGS: dict[str, Callable[[Sample], str]] = {
    "centre": lambda sample: sample.centre,
    "view": lambda sample: sample.view,
    "sex": lambda sample: sample.context.sex or "",
    "age": lambda sample: age_band(sample.context.age),
}


def score(cases: Sequence[Judged], train: Sequence[Sample] = ()) -> Scores:
    """Score a run on every measure: overall, by finding and by group. `train` is only for the baselines."""
    findings = _findings(cases)
    table, trivial, readers = measures(findings), baselines.trivial(cases, train), list(baselines.readers(cases))
    overall = {
        name: Score(
            **vars(estimate(measure, cases)),
            title=measure.title,
            higher_is_better=measure.higher_is_better,
            baseline=estimate(measure, trivial, 0).value,
            human=_readers(measure, readers) if name in _BY_READERS else None,
        )
        for name, measure in table.items()
    }
    per_finding = {
        finding: {name: estimate(measure, cases) for name, measure in finding_measures(finding).items()}
        for finding in findings
    }
    chosen = {name: table[name] for name in _BY_GROUP if overall[name].value is not None}
    breakdown = {name: groups for name, key in _GROUPINGS.items() if (groups := _by_group(cases, key, chosen))}
    odds = [numbers for case in cases if (numbers := truths_and_probabilities(findings, case))]
    return Scores(overall, per_finding, breakdown, reliability(np.array(odds, float)) if odds else [])


def compare(before: Sequence[Judged], after: Sequence[Judged]) -> Comparison:
    """Compare two runs over the same samples, on those that both could read."""
    pairs = [pair for pair in zip(before, after, strict=True) if not any(one.prediction.error for one in pair)]
    before, after = [old for old, _ in pairs], [new for _, new in pairs]

    def changes(table: dict[str, Measure]) -> dict[str, Change]:
        found = {}
        for name, measure in table.items():
            old, new = (estimate(measure, cases, 0).value for cases in (before, after))
            if old is not None and new is not None:
                is_worse = new < old if measure.higher_is_better else new > old
                found[name] = Change(measure.title, old, new, difference(measure, before, after), is_worse)
        return found

    findings = _findings(before)
    per_finding = {finding: changes(finding_measures(finding)) for finding in findings}
    return Comparison(changes(measures(findings)), {name: found for name, found in per_finding.items() if found})


def paired_calls(before: Sequence[Judged], after: Sequence[Judged]) -> Paired:
    """Count the calls on labelled findings that were fixed, still wrong or newly wrong between two runs."""
    return Paired.of(
        transition_of(
            (name in old.answered) == (name in old.expected), (name in new.answered) == (name in new.expected)
        )
        for old, new in zip(before, after, strict=True)
        if old.labels and not (old.prediction.error or new.prediction.error)
        for name in old.labels.assessed
    )


def _findings(cases: Sequence[Judged]) -> list[str]:
    return sorted({name for case in cases if case.labels for name in case.labels.assessed})


def _readers(measure: Measure, readers: Sequence[Sequence[Judged]]) -> Interval | None:
    values = [value for reads in readers if (value := estimate(measure, reads, 0).value) is not None]
    return Interval(statistics.mean(values), min(values), max(values)) if values else None


def _by_group(
    cases: Sequence[Judged], key: Callable[[Sample], str], table: dict[str, Measure]
) -> dict[str, dict[str, Estimate]]:
    groups: dict[str, list[Judged]] = defaultdict(list)
    for case in cases:
        groups[key(case.sample)].append(case)
    return {
        group: {name: estimate(measure, groups[group], _GROUP_RESAMPLES) for name, measure in table.items()}
        for group in sorted(filter(None, groups))
    }
