"""Fitting a version's calibration and operating points."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from cxmind.models.adapting import fit_related_weights
from cxmind.models.calibration import Curve, logit
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation.predicting import Prediction

Vector = NDArray[np.float64]

# A rare finding's best F1 is so low that its point would flag it on most films.
LEAST_OPERATING_POINT = 0.15
_L2 = 2.0  # of each finding's bias towards the shared one, which matters where it has few cases
_L2_A_CASE = 0.05  # half of p(1 - p) at a usual prevalence, which is what one case tells of a bias


def fit_curves(
    raw: Sequence[Mapping[str, float]], targets: Sequence[Mapping[str, float]], trained_on: int = 0
) -> dict[str, Curve]:
    """Fit each finding's calibration curve by Platt's scaling, with one shared slope and a bias for each.

    For each case, `raw` has the probabilities, and `targets` the share of its readers who call each finding present.
    `trained_on` counts such cases in the model's training. They set the biases too, so a few others move them less.
    """
    cases = zip(raw, targets, strict=True)
    rows = [(name, logit(own[name]), share) for own, known in cases for name, share in known.items() if name in own]
    names = sorted({name for name, _, _ in rows})
    if not names:
        return {}
    which = np.array([names.index(name) for name, _, _ in rows])
    scores, truths = (np.array([row[column] for row in rows], dtype=float) for column in (1, 2))
    penalty = _L2 + _L2_A_CASE * trained_on

    def cost(values: Vector) -> float:
        slope, shared, own = values[0], values[1], values[2:]
        logits = slope * scores + shared + own[which]
        prior = penalty * own @ own + (slope - 1) ** 2 + shared**2 / 10
        return float((np.logaddexp(0, logits) - truths * logits).sum() + prior)

    bounds = [(0.05, None)] + [(None, None)] * (len(names) + 1)  # a curve never reverses the order
    slope, shared, *own = map(float, minimize(cost, np.r_[1, np.zeros(len(names) + 1)], bounds=bounds).x)
    logits = np.array([[slope * logit(one.get(n, 0.5)) + shared + own[i] for i, n in enumerate(names)] for one in raw])
    known = np.array([[one.get(name, np.nan) for name in names] for one in targets])
    related = fit_related_weights(names, logits, known, load_vocabulary())
    return {
        name: Curve(
            slope,
            shared + bias,
            operating_point(expit(slope * scores[which == index] + shared + bias)),
            {},
            related[name],
        )
        for index, (name, bias) in enumerate(zip(names, own, strict=True))
    }


def steered(raw: Mapping[str, float], curves: Mapping[str, Curve]) -> Prediction:
    """The probabilities and the final answer that guided decoding would give, without its words."""
    odds = {name: curves[name].apply(probability, raw) for name, probability in raw.items() if name in curves}
    flagged = (name for name in odds if odds[name] >= curves[name].operating_point)
    return Prediction("", (Checkpoint("", ", ".join(flagged)),), odds)


def operating_point(probabilities: Vector) -> float:
    """Return the threshold with the best expected F1 on calibrated probabilities, which is half that F1.

    See Lipton et al., ECML 2014. It needs no labels, so a small validation set does not make it jump about. It is never
    below LEAST_OPERATING_POINT.

    >>> round(operating_point(np.array([0.9, 0.8, 0.2, 0.1])), 3)
    0.425
    """
    ranked = np.sort(probabilities)[::-1]
    expected = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    return max(float(expected.max()) / 2, LEAST_OPERATING_POINT)
