"""The words that rules write when verdicts follow operating points: each step's opening hedge, and the summary."""

from collections.abc import Mapping
from enum import StrEnum

from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.mentions import find_mentions
from cxmind.reasoning.steps import StepKind, Written
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.reasoning.writer import as_text
from cxmind.words import in_series


class Stance(StrEnum):
    CERTAIN = "Present."
    PROBABLE = "Probably present."
    POSSIBLE = "Possibly present."
    NOT_EXCLUDED = "Cannot be excluded."
    PROBABLY_ABSENT = "Probably absent."
    NOT_DEFINITE = "No definite sign."
    NOT_SEEN = "Not seen."

    @property
    def verdict(self) -> Verdict:
        return Verdict.PRESENT if self in ADJECTIVES else Verdict.ABSENT


ADJECTIVES = {
    Stance.CERTAIN: "",
    Stance.PROBABLE: "probable ",
    Stance.POSSIBLE: "possible ",
    Stance.NOT_EXCLUDED: "questionable ",
}

# The least probability for each. They lie between the certainties that hedges.py gives the words.
_PRESENT = {Stance.CERTAIN: 0.9, Stance.PROBABLE: 0.65, Stance.POSSIBLE: 0.4, Stance.NOT_EXCLUDED: 0}
_ABSENT = {Stance.PROBABLY_ABSENT: 0.15, Stance.NOT_DEFINITE: 0.07, Stance.NOT_SEEN: 0}


_OPENINGS = {Verdict.PRESENT: "The checks leave", Verdict.UNSURE: "Still open:"}


def stance_for(probability: float, *, is_present: bool) -> Stance:
    """
    >>> stance_for(0.3, is_present=True).value, stance_for(0.3, is_present=False).value
    ('Cannot be excluded.', 'Probably absent.')
    """
    return next(stance for stance, least in (_PRESENT if is_present else _ABSENT).items() if probability >= least)


def write_flagged(stances: Mapping[str, Stance]) -> str:
    """What a report's survey opens with.

    >>> write_flagged({"Effusion": Stance.PROBABLE, "Mass": Stance.NOT_SEEN})
    'Flagged: probable effusion.'
    """
    flagged = [f"{ADJECTIVES[stance]}{name.lower()}" for name, stance in stances.items() if stance in ADJECTIVES]
    return f"Flagged: {', '.join(flagged) or 'nothing'}."


def held_to_verdicts(think: str, written: Written, vocabulary: Vocabulary) -> str:
    """`think` if it names every finding that stands and affirms no other, and else a plain statement of them.

    A small model may sum up what it expected, and not what stands.
    """
    standing = _standing(written)
    affirmed = {name for name, mention in find_mentions(think, vocabulary).items() if mention.is_present}
    if affirmed <= set(standing) and all(name.lower() in think.lower() for name in standing):
        return think
    return plain_summary(written)


def plain_summary(written: Written) -> str:
    standing = _standing(written)
    groups = {words: [n.lower() for n in standing if standing[n] is verdict] for verdict, words in _OPENINGS.items()}
    said = "".join(f" {words} {in_series(names)}." for words, names in groups.items() if names)
    return as_text(said) or " No candidate holds."


def _standing(written: Written) -> dict[str, Verdict | None]:
    tests = ((step, checkpoint.verdict) for step, checkpoint in written.items() if step.kind is StepKind.FINDING)
    return {step.subject: verdict for step, verdict in tests if verdict in _OPENINGS}
