"""Recalibrating a model as reviews are signed, by ridge logistic regression on its readers' verdicts.

The inputs are the model's logits for all findings. The fit starts from the model's own calibration, and needs nothing
that a reading has not already computed. The settings were chosen by cross-validation on training patients.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

from cxmind.f1 import set_f1
from cxmind.models.calibration import Calibration, Curve, logit
from cxmind.models.fitting import READERS_POINT, Array, fit_logistic, fit_related_weights
from cxmind.reasoning.vocabulary import Vocabulary, load_vocabulary

LEAST_SCORED = 10  # cases that it must have been tried on before it may serve
_L2_ON_BIAS, _L2_ON_OWN, _L2_ON_OTHERS = 0.5, 3.0, 5.0
_TRIALS = 6


@dataclass(frozen=True)
class ScoredCase:
    """One case: the model's raw probabilities, and the share of its readers who call each finding present."""

    raw: Mapping[str, float]
    support: Mapping[str, float]


@dataclass(frozen=True)
class Adaptation:
    """A calibration learnt from signed cases, with its own score and that of the calibration it began from.

    `score` and `parents_score` are micro F1 on `scored` cases. For `score`, each case is predicted by a fit to earlier
    cases only.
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
        calibration, len(scored_cases), len(ours), _score(ours, support[first:]), _score(theirs, support[first:])
    )


def _fit(logits: Array, support: Array) -> tuple[Array, Array]:
    """Fit a linear correction that is added to the logits, and return its weights and its bias."""
    size, mean = logits.shape[1], logits.mean(0)
    penalties = np.c_[np.full(size, _L2_ON_BIAS), np.where(np.eye(size), _L2_ON_OWN, _L2_ON_OTHERS)]
    found = fit_logistic(logits, np.c_[np.ones(len(logits)), logits - mean], support, penalties)
    return found[:, 1:], found[:, 0] - found[:, 1:] @ mean


def _moved(logits: Array, weights: Array, bias: Array) -> Array:
    return logits + logits @ weights.T + bias


def _score(flagged: NDArray[np.bool_], support: Array) -> float:
    """Return the micro F1 of the flagged findings against the readers' majority, where that is known."""
    ours, theirs = (set(np.flatnonzero(one)) for one in (flagged & ~np.isnan(support), support > 0.5))
    return set_f1(ours, theirs)
