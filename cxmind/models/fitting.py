"""Fitting calibration curves and operating points, by ridge logistic regression on a model's logits."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cxmind.models.calibration import Curve, logit
from cxmind.reasoning.vocabulary import Vocabulary, load_vocabulary

Array = NDArray[np.float64]

# A rare finding's best F1 is so low that its point would flag it on most films.
LEAST_OPERATING_POINT = 0.15
# F1 is highest at about half the F1 that can be reached (Lipton et al., 2014), and readers reach about 0.7.
READERS_POINT = 0.35
_LEAST_SLOPE = 0.05  # a curve never reverses the order of films
_L2_ON_SLOPE, _L2_ON_SHARED_BIAS, _L2_ON_RELATED = 2.0, 0.2, 2.0
_L2_ON_OWN_BIAS = 4.0  # towards the shared bias, which matters where a finding has few cases
_L2_A_CASE = 0.1  # p(1 - p) at a usual prevalence, which is what one case tells of a bias
_MOST_STEPS, _CONVERGED = 50, 1e-7


def fit_curves(
    raw: Sequence[Mapping[str, float]], targets: Sequence[Mapping[str, float]], trained_on: int = 0
) -> dict[str, Curve]:
    """Fit each finding's calibration curve by Platt scaling, with one shared slope and a bias for each.

    For each case, `raw` has the probabilities, and `targets` the share of its readers who call each finding present.
    `trained_on` is the number of such cases that the model was trained on. Those have shaped its biases too, so the
    more there were, the more each finding's own bias is regularised.
    """
    cases = list(zip(raw, targets, strict=True))
    names = sorted({name for own, known in cases for name in known if name in own})
    if not names:
        return {}
    scores = np.array([[logit(own.get(name, 0.5)) for name in names] for own in raw])
    truths = np.array([[known.get(name, np.nan) if name in own else np.nan for name in names] for own, known in cases])
    slope, biases = _fit_platt(scores, truths, _L2_ON_OWN_BIAS + _L2_A_CASE * trained_on)
    logits = slope * scores + biases
    related = fit_related_weights(names, logits, truths, load_vocabulary())
    points = (operating_point(_sigmoid(own[~np.isnan(known)])) for own, known in zip(logits.T, truths.T, strict=True))
    return {
        name: Curve(slope, bias, point, {}, related[name])
        for name, bias, point in zip(names, biases.tolist(), points, strict=True)
    }


def _fit_platt(scores: Array, truths: Array, bias_penalty: float) -> tuple[float, Array]:
    """Return the shared slope and each finding's bias. Both arrays are (cases, findings)."""
    cases, findings = scores.shape
    column, known = scores.reshape(-1, 1), truths.reshape(-1, 1)
    features = np.c_[column, np.ones(len(column)), np.tile(np.eye(findings), (cases, 1))]
    penalties = np.array([[_L2_ON_SLOPE, _L2_ON_SHARED_BIAS, *[bias_penalty] * findings]])
    more_slope, shared, *own = fit_logistic(column, features, known, penalties)[0].tolist()
    if (slope := 1 + more_slope) < _LEAST_SLOPE:
        slope = _LEAST_SLOPE
        shared, *own = fit_logistic(slope * column, features[:, 1:], known, penalties[:, 1:])[0].tolist()
    return slope, np.add(shared, own)


def operating_point(probabilities: Array) -> float:
    """Return the threshold that maximises the expected F1 on calibrated probabilities.

    That threshold is half the best F1 (Lipton et al., ECML 2014). It needs no labels, so a small validation set does
    not make it jump about. It is never below LEAST_OPERATING_POINT.

    >>> round(operating_point(np.array([0.9, 0.8, 0.2, 0.1])), 3)
    0.425
    """
    ranked = np.sort(probabilities)[::-1]
    expected = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    return max(float(expected.max()) / 2, LEAST_OPERATING_POINT)


def fit_related_weights(
    names: Sequence[str], logits: Array, truths: Array, vocabulary: Vocabulary
) -> dict[str, dict[str, float]]:
    """Fit how far each finding's logit should shift with the model's error on each related finding.

    An error is the truth less the probability. Only positive weights are kept. Both arrays are (cases, findings).
    """
    surprises = np.nan_to_num(truths - _sigmoid(logits))
    is_related = np.array([[vocabulary.listed(other) in vocabulary.related(name) for other in names] for name in names])
    weights = fit_logistic(logits, surprises, truths, np.where(is_related, _L2_ON_RELATED, 1e9))
    return {
        name: {
            other: round(weight, 3)
            for other, weight, is_own in zip(names, row, own, strict=True)
            if is_own and weight > 0
        }
        for name, row, own in zip(names, weights.tolist(), is_related, strict=True)
    }


def fit_logistic(offsets: Array, features: Array, targets: Array, penalties: Array) -> Array:
    """Fit a ridge logistic regression for each column of `targets` by Newton's method, and return the weights.

    The weights and `penalties` are (columns, features), and `offsets` are added to the logits. A NaN target is unknown.
    scikit-learn's regression takes neither an offset nor a penalty for each feature.
    """
    weights, is_known = np.zeros(penalties.shape), ~np.isnan(targets)
    for _ in range(_MOST_STEPS):
        predicted = _sigmoid(offsets + features @ weights.T)
        slope = np.nan_to_num(predicted - targets).T @ features + penalties * weights
        curvature = (features.T * (predicted * (1 - predicted) * is_known).T[:, None]) @ features
        step = np.linalg.solve(curvature + penalties[..., None] * np.eye(penalties.shape[1]), slope[..., None])[..., 0]
        weights -= step / np.abs(step).max(1, keepdims=True).clip(min=1)
        if np.abs(step).max() < _CONVERGED:
            break
    return weights


def _sigmoid(logits: Array) -> Array:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)
