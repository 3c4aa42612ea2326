"""Baselines for a model's scores: answers that ignore the film, and each radiologist against the others.

A constant answer is fitted on the very references that it is scored on, so no other constant is harder to beat. A fixed
box would overfit that way, and is fitted on the train split where there is one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from scipy.optimize import minimize

from cxmind.f1 import set_f1
from cxmind.reasoning.boxes import Box, Frame
from cxmind.reasoning.checkpoints import MARKS, Checkpoint, Verdict
from cxmind.reasoning.findings import NO_FINDING
from cxmind.reasoning.questions import QuestionKind
from evaluation.datasets.samples import Labels, Sample
from evaluation.judging import Judged
from evaluation.metrics import matched_iou, rouge_l
from evaluation.predicting import Prediction

_TRIED = 100
_FITTED_ON = 300


def trivial(cases: Sequence[Judged], train: Sequence[Sample] = ()) -> list[Judged]:
    """Return the cases with their predictions replaced by constant ones that ignore the film.

    There is one answer for each kind of question, and one fixed box for each finding or region that is to be located.
    """
    groups: dict[tuple[QuestionKind, str], list[Judged]] = defaultdict(list)
    for case in cases:
        groups[_group(case.sample)].append(case)
    constants = {}
    for key, group in groups.items():
        known = [sample for sample in train if _group(sample) == key] or [case.sample for case in group]
        constants[key] = _constant(key[0], group, [sample.truth.boxes for sample in known if sample.truth.boxes])
    return [replace(case, prediction=constants[key]) for key, group in groups.items() for case in group]


def readers(cases: Sequence[Judged]) -> Iterator[list[Judged]]:
    """Yield, for each panel reader, the cases with that reader's findings as the prediction.

    The truth is then the majority of the other readers. A finding on which those tie is left out.
    """
    read = [case for case in cases if case.labels and len(case.sample.truth.readers) > 2]
    for place in range(min((len(case.sample.truth.readers) for case in read), default=0)):
        yield [_against_the_others(case, place) for case in read]


def _against_the_others(case: Judged, place: int) -> Judged:
    others = list(case.sample.truth.readers)
    own, votes = others.pop(place), Counter(name for other in others for name in other)
    assessed = tuple(name for name in (case.labels.assessed if case.labels else ()) if 2 * votes[name] != len(others))
    truth = replace(
        case.sample.truth, labels=Labels(frozenset(n for n in votes if 2 * votes[n] > len(others)), assessed)
    )
    return Judged(replace(case.sample, truth=truth), Prediction("", (Checkpoint("", ", ".join(own)),)), case.vocabulary)


def _group(sample: Sample) -> tuple[QuestionKind, str]:
    return sample.question.kind, sample.question.text * (sample.question.kind is QuestionKind.LOCATE)


def _constant(kind: QuestionKind, group: Sequence[Judged], boxes: Sequence[tuple[Box, ...]]) -> Prediction:
    if kind is QuestionKind.DIAGNOSIS:
        return _constant_diagnosis(group)
    if kind is QuestionKind.REPORT:
        reports = [case.reports[1] for case in group[:_TRIED]]
        answer = max(reports, key=lambda report: sum(rouge_l(report, other) for other in reports))
    else:
        commonest = Counter(case.expected for case in group).most_common(1)[0][0]
        answer = next(case.sample.truth.answer for case in group if case.expected == commonest)
    return Prediction("", (Checkpoint("", answer, _fixed_box(boxes[:_FITTED_ON])),))


def _constant_diagnosis(group: Sequence[Judged]) -> Prediction:
    """Return the best constant diagnosis: the commonest findings, as many as give the best F1.

    Each finding's probability is its prevalence.
    """
    counts = Counter(name for case in group for name in case.expected)
    ranked = [name for name, _ in counts.most_common()]
    truth = {(index, name) for index, case in enumerate(group) for name in case.expected}
    best = max(range(len(ranked) + 1), key=lambda size: set_f1(set(product(range(len(group)), ranked[:size])), truth))
    assessed = Counter(name for case in group if case.labels for name in case.labels.assessed)
    steps = [Checkpoint("", f"{name} {MARKS[Verdict.PRESENT]}") for name in ranked[:best]]
    final = Checkpoint("", ", ".join(ranked[:best]) or NO_FINDING)
    return Prediction("", (*steps, final), {name: counts[name] / assessed[name] for name in assessed})


def _fixed_box(references: Sequence[tuple[Box, ...]]) -> tuple[Box, ...]:
    """Return the one box with the best mean IoU, optimised from the best of the first few reference boxes."""

    def overlap(corners: Sequence[float]) -> float:
        box = Frame(1, 1).read((corners[0], corners[1], corners[2], corners[3]))
        return sum(matched_iou([box], boxes) for boxes in references) if box else 0

    if not references:
        return ()
    start = max(((box.x1, box.y1, box.x2, box.y2) for box, *_ in references[:_TRIED]), key=overlap)
    x1, y1, x2, y2 = map(float, minimize(lambda corners: -overlap(corners), start, method="Nelder-Mead").x)
    return tuple(filter(None, [Frame(1, 1).read((x1, y1, x2, y2))]))
