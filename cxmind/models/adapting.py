"""Learning at signing: a small ridge regression from a model's logits for all findings to its readers' verdicts.

It starts from the model's own calibration, and needs nothing that a reading has not already computed. The settings
were chosen by cross-validation on training patients.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

from cxmind.models.calibration import Calibration, Curve, logit
from cxmind.reasoning.vocabulary import Vocabulary, load_vocabulary

Array = NDArray[np.float64]

# F1 is highest at about half the F1 that can be reached (Lipton et al., 2014), and readers reach about 0.7.
READERS_POINT = 0.35
LEAST_SCORED = 10  # cases that it must have been tried on before it may serve
_L2_ON_BIAS, _L2_ON_OWN, _L2_ON_OTHERS, _L2_ON_CARRIES = 0.5, 3.0, 5.0, 2.0
_NEWTON_STEPS = 10
_TRIALS = 6


@dataclass(frozen=True)
class ScoredCase:
    """One case: the model's raw probabilities, and the share of its readers who call each finding present."""

    raw: Mapping[str, float]
    support: Mapping[str, float]


@dataclass(frozen=True)
class Adaptation:
    """A calibration learnt from signed cases, with its score against the one that it started from.

    `score` and `parents_score` are micro F1 on `scored` cases, each judged by what was learnt before it.
    """

    calibration: Calibration
    cases: int
    scored: int
    score: float
    parents_score: float

    @property
    def may_serve(self) -> bool:
        return self.scored >= LEAST_SCORED and self.score >= self.parents_score


def cases_to_go(cases: int) -> int:
    """Return how many more signed cases are needed before an adaptation is scored on enough of them to serve.

    >>> cases_to_go(12), cases_to_go(14)
    (2, 0)
    """
    return next(more for more in count() if cases + more - _first_tried(cases + more) >= LEAST_SCORED)


def _first_tried(cases: int) -> int:
    """Return the index of the first case that an adaptation is scored on. Earlier cases only train it."""
    return cases // 4 + 1


def adapt(
    parent: Calibration | None, scored_cases: Sequence[ScoredCase], vocabulary: Vocabulary | None = None
) -> Adaptation:
    """Fit a calibration to the readers' verdicts, starting from `parent`, and score it against `parent`.

    `scored_cases` are in the order of signing. The same cases always give the same result.
    """
    parent = parent or Calibration({}, 0, steers=False)
    names = sorted(scored_cases[0].raw)
    vocabulary = vocabulary or load_vocabulary()
    listed = list(map(vocabulary.canonical, names))  # the readers' names for the model's
    curves = [parent.curves.get(name, Curve()) for name in names]
    raw = np.array([[logit(scored_case.raw.get(name, 0.5)) for name in names] for scored_case in scored_cases])
    support = np.array([[scored_case.support.get(name, np.nan) for name in listed] for scored_case in scored_cases])
    start = np.array([[curve.others.get(other, 0) for other in names] for curve in curves]) + np.diag(
        [c.slope for c in curves]
    )
    logits = raw @ start.T + [curve.bias for curve in curves]

    first = _first_tried(len(scored_cases))
    cuts = np.unique(np.linspace(first, len(scored_cases), _TRIALS + 1).astype(int))
    ahead = [_moved(logits[end:later], *_fit(logits[:end], support[:end])) for end, later in pairwise(cuts)]
    ours = np.vstack([logits[:0], *ahead]) >= logit(READERS_POINT)
    theirs = logits[first:] >= [logit(curve.operating_point) for curve in curves]

    weights, bias = _fit(logits, support)
    whole = np.eye(len(names)) + weights
    slopes, biases = whole @ start, whole @ [curve.bias for curve in curves] + bias
    related = fit_related_weights(names, _moved(logits, weights, bias), support, vocabulary)
    fitted = {}
    for row, (name, curve) in enumerate(zip(names, curves, strict=True)):
        others = dict(zip(names, slopes[row].round(5).tolist(), strict=True))
        is_taught = not np.isnan(support[:, row]).all()
        fitted[name] = (
            Curve(others.pop(name), round(biases[row], 5), READERS_POINT, others, related[name]) if is_taught else curve
        )
    calibration = replace(parent, curves=parent.curves | fitted, patients=0, steers=True)
    return Adaptation(
        calibration, len(scored_cases), len(ours), _f1(ours, support[first:]), _f1(theirs, support[first:])
    )


def fit_related_weights(
    names: Sequence[str], logits: Array, truths: Array, vocabulary: Vocabulary
) -> dict[str, dict[str, float]]:
    """Fit the weights by which each finding's logit follows the model's errors on related findings.

    Both arrays are (cases, findings).
    """
    surprises = np.nan_to_num(truths - _sigmoid(logits))
    is_related = np.array([[vocabulary.listed(other) in vocabulary.related(name) for other in names] for name in names])
    weights = _ridge(logits, surprises, truths, np.where(is_related, _L2_ON_CARRIES, 1e9))
    return {
        name: {
            other: round(weight, 3)
            for other, weight, is_own in zip(names, row, own, strict=True)
            if is_own and weight > 0
        }
        for name, row, own in zip(names, weights.tolist(), is_related, strict=True)
    }


def _fit(logits: Array, support: Array) -> tuple[Array, Array]:
    """Fit a linear correction that is added to the logits, and return its weights and its bias."""
    size, mean = logits.shape[1], logits.mean(0)
    penalties = np.c_[np.full(size, _L2_ON_BIAS), np.where(np.eye(size), _L2_ON_OWN, _L2_ON_OTHERS)]
    found = _ridge(logits, np.c_[np.ones(len(logits)), logits - mean], support, penalties)
    return found[:, 1:], found[:, 0] - found[:, 1:] @ mean


def _ridge(offsets: Array, features: Array, targets: Array, penalties: Array) -> Array:
    """Fit a ridge logistic regression for each finding by Newton's method, and return the weights.

    They are (findings, features). A NaN target is unknown. scikit-learn's regression takes neither an offset nor a
    penalty for each feature.
    """
    weights, is_known = np.zeros(penalties.shape), ~np.isnan(targets)
    for _ in range(_NEWTON_STEPS):
        predicted = _sigmoid(offsets + features @ weights.T)
        slope = np.nan_to_num(predicted - targets).T @ features + penalties * weights
        curvature = (features.T * (predicted * (1 - predicted) * is_known).T[:, None]) @ features
        step = np.linalg.solve(curvature + penalties[..., None] * np.eye(penalties.shape[1]), slope[..., None])[..., 0]
        weights -= step / np.abs(step).max(1, keepdims=True).clip(min=1)
    return weights


def _moved(logits: Array, weights: Array, bias: Array) -> Array:
    return logits + logits @ weights.T + bias


def _sigmoid(logits: Array) -> Array:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def _f1(flagged: NDArray[np.bool_], support: Array) -> float:
    flagged, present = flagged & ~np.isnan(support), support > 0.5
    return float(2 * (flagged & present).sum() / total) if (total := flagged.sum() + present.sum()) else 1.0
