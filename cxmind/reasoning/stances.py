"""The starter's set phrases: the hedged verdict that opens each step, and the summary."""

import re
from collections.abc import Mapping
from enum import StrEnum

from cxmind.reasoning.checkpoints import FIRM_FROM, Verdict
from cxmind.reasoning.mentions import find_mentions
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Written
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.reasoning.writer import as_text
from cxmind.words import in_a_sentence, in_series


class Stance(StrEnum):
    """A verdict with its hedge, as the words that open a step's reasoning.

    The verdict comes first. If the hedge did, a verdict's probability would be split among its hedges, and greedy
    decoding could pick the less likely verdict.
    """

    CERTAIN = "Present."
    PROBABLE = "Present, probably."
    POSSIBLE = "Present, possibly."
    PROBABLY_ABSENT = "Absent, probably."
    NOT_SEEN = "Absent."

    @property
    def verdict(self) -> Verdict:
        return Verdict.PRESENT if self in ADJECTIVES else Verdict.ABSENT


FIRST_WORDS = {"Present": Verdict.PRESENT, "Absent": Verdict.ABSENT}
ADJECTIVES = {Stance.CERTAIN: "", Stance.PROBABLE: "probable ", Stance.POSSIBLE: "possible "}
# The least probability for each stance.
_PRESENT = {Stance.CERTAIN: 0.9, Stance.PROBABLE: FIRM_FROM, Stance.POSSIBLE: 0}
_ABSENT = {Stance.PROBABLY_ABSENT: 0.1, Stance.NOT_SEEN: 0}
_OPENINGS = {Verdict.PRESENT: "The checks leave", Verdict.UNSURE: "Still open:"}


def stance_for(probability: float, *, is_present: bool) -> Stance:
    """Return the stance that gives the verdict, hedged to suit the probability.

    >>> stance_for(0.3, is_present=True).value, stance_for(0.3, is_present=False).value
    ('Present, possibly.', 'Absent, probably.')
    """
    return next(stance for stance, least in (_PRESENT if is_present else _ABSENT).items() if probability >= least)


def opening_stance(think: str) -> str:
    """The stance with which the reasoning opens, as it is written there.

    >>> opening_stance("Absent. Its closest match is here."), opening_stance("Present in part.")
    ('Absent.', '')
    """
    words = "|".join(stance.removesuffix(".") for stance in Stance)
    found = re.match(rf"(?:{words})(?:\.|$|(?= \())", think)
    return found[0] if found else ""


def write_flagged(stances: Mapping[str, Stance]) -> str:
    """Return the sentence that lists the findings called present, which opens a report's reasoning.

    >>> write_flagged({"Effusion": Stance.PROBABLE, "Mass": Stance.NOT_SEEN})
    'Flagged: probable effusion.'
    """
    flagged = [f"{ADJECTIVES[stance]}{name.lower()}" for name, stance in stances.items() if stance in ADJECTIVES]
    return f"Flagged: {', '.join(flagged) or 'nothing'}."


def held_to_verdicts(think: str, question: Question, written: Written, vocabulary: Vocabulary) -> str:
    """Return a summary's reasoning if it agrees with the verdicts, and else a plain statement of them.

    The reasoning agrees if it names every present or unsure finding or option, and affirms no other. A small model may
    sum up what it expected rather than the actual verdicts.
    """
    standing = _standing(question, written)
    affirmed = {name for name, mention in find_mentions(think, vocabulary).items() if mention.is_present}
    is_whole = all(re.search(rf"\b{re.escape(name)}", think, re.IGNORECASE) for name in standing)
    return think if is_whole and affirmed <= set(standing) else _plain_summary(standing)


def _plain_summary(standing: Mapping[str, Verdict | None]) -> str:
    groups = {
        words: [in_a_sentence(name) for name in standing if standing[name] is verdict]
        for verdict, words in _OPENINGS.items()
    }
    said = "".join(f" {words} {in_series(names)}." for words, names in groups.items() if names)
    return as_text(said) or " No candidate holds."


def _standing(question: Question, written: Written) -> dict[str, Verdict | None]:
    """Return the verdicts that are present or unsure, by the finding's name or the option's text."""
    return {
        question.lettered.get(step.subject, step.subject): checkpoint.verdict
        for step, checkpoint in written.items()
        if step.has_verdict and checkpoint.verdict in _OPENINGS
    }
