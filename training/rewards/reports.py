"""CURV's rewards for a report: accuracy, hedge alignment and coherence."""

from dataclasses import dataclass
from statistics import fmean

from cxmind.f1 import set_f1
from cxmind.reasoning.mentions import find_mentions
from cxmind.reasoning.vocabulary import Vocabulary
from evaluation.metrics import hedge_alignment, jaccard, words

_PHRASE = 3


@dataclass(frozen=True)
class Sections:
    findings: str
    impression: str
    thinking: str = ""


def entities(text: str, vocabulary: Vocabulary) -> set[tuple[str, bool]]:
    """Return each finding that the text mentions, paired with whether it is affirmed or denied."""
    return {(name, mention.is_present) for name, mention in find_mentions(text, vocabulary).items()}


def accuracy_reward(report: Sections, gold: Sections, vocabulary: Vocabulary) -> float:
    """Score a report by 0.7 × entity F1 + 0.3 × hedge alignment, each averaged over findings and impression.

    >>> from cxmind.reasoning.vocabulary import load_vocabulary
    >>> gold = Sections("Likely effusion.", "Effusion.")
    >>> [round(accuracy_reward(r, gold, load_vocabulary()), 2) for r in (gold, Sections("Effusion.", "No effusion."))]
    [1.0, 0.5]
    """
    if not (report.findings and report.impression):
        return 0.0
    pairs = ((report.findings, gold.findings), (report.impression, gold.impression))
    facts = fmean(set_f1(*(entities(text, vocabulary) for text in pair)) for pair in pairs)
    hedges = fmean(hedge_alignment(*(find_mentions(text, vocabulary) for text in pair)) for pair in pairs)
    return 0.7 * facts + 0.3 * hedges


def coherence_reward(report: Sections, vocabulary: Vocabulary) -> float:
    """Score how well a report's thinking bears out its findings and impression without copying them.

    The score is the Jaccard index of the thinking's entities and the other sections', times the share of word trigrams
    that is not copied. That factor is ours: CURV's own formula is at its highest when the two sections are pasted into
    the thinking, however much padding follows.
    """
    rest = f"{report.findings}\n{report.impression}"
    thought, stated = entities(report.thinking, vocabulary), entities(rest, vocabulary)
    if not (thought and stated and report.findings and report.impression):
        return 0.0
    own, sections = _phrases(report.thinking), _phrases(report.findings) | _phrases(report.impression)
    return jaccard(thought, stated) * (1 - len(own & sections) / (min(len(own), len(sections)) or 1))


def _phrases(text: str) -> set[tuple[str, ...]]:
    """Return the word trigrams within each sentence. A shorter sentence counts as one."""
    sentences = [sentence.split() for sentence in " ".join(words(text)).split(".")]
    return {tuple(s[start : start + _PHRASE]) for s in sentences if s for start in range(max(len(s) - _PHRASE, 0) + 1)}
