"""The measures of an evaluation. Each takes a few numbers from a case, and reduces many cases' to a score."""

import math
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from scipy.stats import rankdata

from cxmind.f1 import f1_terms, set_f1
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.hedges import certainty
from cxmind.reasoning.questions import QuestionKind
from evaluation.answers import CLOSED
from evaluation.judging import Judged
from evaluation.metrics import hedge_alignment, jaccard, matched_iou, rouge_l

Matrix = NDArray[np.float64]  # (cases, numbers)
Numbers = Sequence[float] | None

BINS = 10
_BLEU = BLEU(lowercase=True, effective_order=True)


def _mean(rows: Matrix) -> float:
    return float(rows[:, 0].mean())


def _ratio(rows: Matrix) -> float:
    hits, tries = rows.sum(axis=0)
    return float(hits / tries) if tries else math.nan


@dataclass(frozen=True)
class Measure:
    """A metric in two parts: `take` gets numbers from one case, and `reduce` turns their rows into a score.

    `take` gives None for a case that the measure does not apply to; `reduce` gives NaN where the score is undefined.
    """

    title: str
    take: Callable[[Judged], Numbers]
    reduce: Callable[[Matrix], float] = _mean
    higher_is_better: bool = True


def measures(findings: Sequence[str]) -> dict[str, Measure]:
    odds = partial(truths_and_probabilities, findings)

    def own_odds(case: Judged) -> Numbers:
        """Return a case's truths and probabilities, with the truths from the data set's own labels.

        A panel's labels are not used even where they exist, since no model is calibrated on them.
        """
        truth = replace(case.sample.truth, labels=case.sample.truth.tabled or case.sample.truth.labels)
        return odds(replace(case, sample=replace(case.sample, truth=truth)))

    def panel_odds(case: Judged) -> Numbers:
        return odds(case) if case.sample.truth.tabled else None

    return {
        "macro_auroc": Measure("Diagnosis: macro AUROC", odds, macro_auroc),
        "micro_f1": Measure("Diagnosis: micro F1", _on_diagnosis(f1_terms), _ratio),
        "jaccard": Measure("Diagnosis: Jaccard", _on_diagnosis(lambda ours, theirs: [jaccard(ours, theirs)])),
        "recall_at_1": Measure("Diagnosis: recall@1", _recall_at_1),
        "calibration_error": Measure("Expected calibration error", own_odds, _calibration_error, False),
        "panel_calibration_error": Measure("The same, against the panel", panel_odds, _calibration_error, False),
        "hedge_agreement": Measure("Hedges against the model's own probability", _hedge_agreement, _ratio),
        "closed_accuracy": Measure("Closed questions: accuracy", _closed_accuracy),
        "open_f1": Measure("Free questions: word F1", _open_f1),
        "bleu": Measure("Reports: BLEU-4", _on_report(_bleu_counts), _bleu),
        "rouge_l": Measure("Reports: ROUGE-L", _on_report(lambda case: [rouge_l(*case.reports)])),
        "report_f1": Measure("Reports: finding-level F1", _on_report(_report_counts), _ratio),
        "report_hedges": Measure(
            "Reports: hedge agreement", _on_report(lambda case: [hedge_alignment(*case.mentions)])
        ),
        "finding_box_miou": Measure("Finding boxes: mean IoU", partial(_box_iou, of_anatomy=False)),
        "anatomy_box_miou": Measure("Anatomy boxes: mean IoU", partial(_box_iou, of_anatomy=True)),
        "step_accuracy": Measure("Step accuracy", _step_accuracy, _ratio),
        "free_running_f1": Measure("Free-running: micro F1", _free_running_f1, _ratio),
        "format_valid": Measure("Free-running: valid format", _format_valid),
        "right_on_wrong_step": Measure("Free-running: right answers with a wrong step", _lucky, higher_is_better=False),
    }


def finding_measures(name: str) -> dict[str, Measure]:
    def counts(case: Judged) -> Numbers:
        is_assessed = case.labels and name in case.labels.assessed
        return f1_terms(case.answered & {name}, case.expected & {name}) if is_assessed else None

    def cleared(case: Judged) -> Numbers:
        is_absent = case.labels and name in case.labels.assessed and name not in case.expected
        return [name not in case.answered] if is_absent else None

    return {
        "auroc": Measure("AUROC", partial(truths_and_probabilities, [name]), macro_auroc),
        "f1": Measure("F1", counts, _ratio),
        "specificity": Measure("Specificity", cleared),  # the only one that is defined where no case has the finding
    }


def truths_and_probabilities(findings: Sequence[str], case: Judged) -> Numbers:
    """Return one row for a case: each finding's truth as 0 or 1, then each finding's predicted probability.

    The probability is NaN for a finding that was not assessed or not predicted. A case with no labels or no
    probabilities gives None.
    """
    known = case.prediction.probabilities
    if not (case.labels and known):
        return None
    probabilities = (known.get(name, math.nan) if name in case.labels.assessed else math.nan for name in findings)
    return [*(float(name in case.expected) for name in findings), *probabilities]


def macro_auroc(rows: Matrix) -> float:
    """Return the mean AUROC over the findings that are present in some cases and absent in others.

    It equals scikit-learn's, and is fast enough to resample.

    >>> macro_auroc(np.array([[0, 0.1], [0, 0.4], [1, 0.35], [1, 0.8]]))
    0.75
    """
    areas = []
    for truths, scores in zip(*np.split(rows.T, 2), strict=True):
        truths, scores = truths[~np.isnan(scores)] > 0, scores[~np.isnan(scores)]
        if 0 < (ill := truths.sum()) < len(truths):
            areas.append((rankdata(scores)[truths].sum() - ill * (ill + 1) / 2) / (ill * (len(truths) - ill)))
    return float(np.mean(areas)) if areas else math.nan


def reliability(rows: Matrix) -> list[tuple[float, float, int]]:
    """Return a reliability diagram's points: each bin's mean probability, share present and count.

    The bins are tenths of the probability scale, and empty ones are left out.
    """
    truths, scores = (half.ravel() for half in np.split(rows, 2, axis=1))
    bins = np.minimum(np.floor(scores * BINS), BINS - 1)
    chosen = (bins == index for index in range(BINS))
    return [(float(scores[one].mean()), float(truths[one].mean()), int(one.sum())) for one in chosen if one.any()]


def _calibration_error(rows: Matrix) -> float:
    bins = reliability(rows)
    return sum(abs(said - seen) * count for said, seen, count in bins) / sum(b[2] for b in bins) if bins else math.nan


def _on_diagnosis(numbers: Callable[[Set[str], Set[str]], Numbers]) -> Callable[[Judged], Numbers]:
    return lambda case: numbers(case.answered, case.expected) if case.kind is QuestionKind.DIAGNOSIS else None


def _on_report(numbers: Callable[[Judged], Numbers]) -> Callable[[Judged], Numbers]:
    return lambda case: numbers(case) if case.kind is QuestionKind.REPORT else None


def _recall_at_1(case: Judged) -> Numbers:
    """Return whether the model's most probable finding is truly present, for a film that has any finding."""
    known = case.prediction.probabilities
    return (
        [max(known, key=lambda name: known[name]) in case.expected] if case.labels and case.expected and known else None
    )


def _hedge_agreement(case: Judged) -> Numbers:
    """Return the sum and count of the steps' agreement between hedging words and probability.

    A step's agreement is 1 minus the gap between the certainty of its wording and the probability of its verdict.
    """
    gaps = [
        abs(certainty(c.think) - (c.probability if c.verdict is Verdict.PRESENT else 1 - c.probability))
        for c in case.prediction.guided
        if c.probability is not None
    ]
    return [len(gaps) - sum(gaps), len(gaps)] if gaps else None


def _closed_accuracy(case: Judged) -> Numbers:
    return [case.answered == case.expected] if case.kind in CLOSED else None


def _open_f1(case: Judged) -> Numbers:
    return [set_f1(case.answered, case.expected)] if case.kind is QuestionKind.FREE else None


def _bleu_counts(case: Judged) -> Numbers:
    score = _BLEU.sentence_score(case.reports[0], [case.reports[1]])
    return [*score.counts, *score.totals, score.sys_len, score.ref_len]


def _bleu(rows: Matrix) -> float:
    sums = [int(total) for total in rows.sum(axis=0)]
    return float(BLEU.compute_bleu(sums[:4], sums[4:8], sums[8], sums[9], smooth_method="exp").score) / 100


def _report_counts(case: Judged) -> Numbers:
    return f1_terms(*({name for name, mention in side.items() if mention.is_present} for side in case.mentions))


def _box_iou(case: Judged, *, of_anatomy: bool) -> Numbers:
    """Return the matched IoU of a case's boxes, if they are of the kind asked for: anatomy or findings.

    A box is of a finding only where the question is to locate one. GEMeX's boxes all mark anatomy.
    """
    truth, question = case.sample.truth, case.sample.question
    is_finding = case.kind is QuestionKind.LOCATE and question.text not in case.vocabulary.regions
    if not truth.boxes or case.kind is QuestionKind.DIAGNOSIS or is_finding == of_anatomy:
        return None
    chosen = [c for c in case.prediction.guided if c.verdict is Verdict.PRESENT] if question.options else None
    return [matched_iou(case.boxes if chosen is None else [box for c in chosen for box in c.boxes], truth.boxes)]


def _step_accuracy(case: Judged) -> Numbers:
    steps = case.steps_of(case.prediction.guided)
    return [sum(steps), len(steps)] if steps else None


def _free_running_f1(case: Judged) -> Numbers:
    free = case.prediction.free
    return f1_terms(case.final_of(free), case.expected) if case.labels and free is not None else None


def _format_valid(case: Judged) -> Numbers:
    free = case.prediction.free
    return None if free is None else [bool(free) and not any(checkpoint.flaw for checkpoint in free)]


def _lucky(case: Judged) -> Numbers:
    """Return whether a right final answer rests on a wrong step, in the trace written without guided decoding.

    Under guided decoding the final answer follows from the steps, so this cannot happen there.
    """
    free = case.prediction.free or ()
    steps = case.steps_of(free)
    return [not all(steps)] if steps and case.final_of(free) == case.expected else None
