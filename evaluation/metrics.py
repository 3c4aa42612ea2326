"""Pure measures of one prediction against one reference. Evaluation and the rewards share them."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.mentions import Mention


def jaccard(predicted: Set[object], reference: Set[object]) -> float:
    """
    >>> jaccard({"a", "b"}, {"b"})
    0.5
    """
    return len(predicted & reference) / len(predicted | reference) if predicted or reference else 1.0


def iou(first: Box, second: Box) -> float:
    """
    >>> iou(Box(0, 0, 0.5, 1), Box(0, 0, 1, 1))
    0.5
    """
    return first.overlap(second)


def matched_iou(predicted: Sequence[Box], reference: Sequence[Box]) -> float:
    """The mean IoU under the best one-to-one matching. A box that is left over, on either side, counts as 0.

    >>> matched_iou([Box(0, 0, 1, 1), Box(0, 0, 0.1, 0.1)], [Box(0, 0, 1, 1)])
    0.5
    """
    if not (predicted and reference):
        return 0.0
    overlaps = np.array([[iou(one, other) for other in reference] for one in predicted])
    return float(overlaps[linear_sum_assignment(overlaps, maximize=True)].sum() / max(overlaps.shape))


def words(text: str) -> list[str]:
    return re.findall(r"\w+|\.", text.lower())


def bleu_1(predicted: str, reference: str) -> float:
    """Return CX-Mind's BLEU-1: clipped unigram precision times the brevity penalty, with full stops as words.

    >>> bleu_1("The  heart\\nis large.", "the heart is large .")
    1.0
    """
    ours, theirs = words(predicted), words(reference)
    if not ours:
        return 0.0
    return (Counter(ours) & Counter(theirs)).total() / len(ours) * min(1.0, math.exp(1 - len(theirs) / len(ours)))


def rouge_l(predicted: str, reference: str) -> float:
    """Return the ROUGE-L F-measure of two texts, with Porter stemming.

    >>> rouge_l("small effusions", "Small effusion.")
    1.0
    """
    return float(_rouge().score(reference, predicted)["rougeL"].fmeasure)


def hedge_alignment(predicted: Mapping[str, Mention], reference: Mapping[str, Mention]) -> float:
    """Score from 0 to 1 how closely a report's hedging of its findings matches the reference's.

    This is CURV's M, over the hedged findings: 0.7 × (0.4 × term similarity + 0.6 × score agreement) + 0.3 × coverage.

    >>> likely, possible = {"Edema": Mention(True, "likely")}, {"Edema": Mention(True, "possible")}
    >>> hedge_alignment(likely, likely), round(hedge_alignment(likely, possible), 3), hedge_alignment(likely, {})
    (1.0, 0.594, 0.0)
    """
    ours, theirs = ({name: m for name, m in side.items() if m.hedge} for side in (predicted, reference))
    shared = [name for name in ours if name in theirs and ours[name].is_present == theirs[name].is_present]
    if not shared:
        return float(not ours and not theirs)
    terms = np.mean([jaccard(set(ours[name].hedge.split()), set(theirs[name].hedge.split())) for name in shared])
    scores = np.mean([1 - abs(ours[name].certainty - theirs[name].certainty) for name in shared])
    return float(0.7 * (0.4 * terms + 0.6 * scores) + 0.3 * len(shared) / len(theirs))


@cache
def _rouge() -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # it imports all of NLTK
    from rouge_score.tokenizers import DefaultTokenizer

    return RougeScorer(["rougeL"], tokenizer=DefaultTokenizer(use_stemmer=True))
