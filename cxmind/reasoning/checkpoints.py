"""A checkpoint: one think text and its answer, with its boxes, its verdict and the model's probability."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.reasoning.boxes import Box


class Verdict(StrEnum):
    PRESENT = "present"
    ABSENT = "absent"
    UNSURE = "unsure"


# ✅ and ❌ are CX-Mind's marks; ❓ is our extension.
MARKS = {Verdict.PRESENT: "✅", Verdict.ABSENT: "❌", Verdict.UNSURE: "❓"}
WORDS = {Verdict.PRESENT: "Yes", Verdict.ABSENT: "No", Verdict.UNSURE: "Unsure"}


class Flaw(StrEnum):
    """How a checkpoint falls short. A flawed checkpoint is kept and marked, never dropped."""

    CUT_OFF = "cut off"
    STRAY_TEXT = "text outside the tags"
    BAD_TAGS = "tags out of order"
    EMPTY = "empty reasoning or answer"
    NO_VERDICT = "no verdict"
    BAD_BOX = "a box with no area on the film"
    DECLINED = "outside what the model was trained for"


@dataclass(frozen=True)
class Checkpoint:
    """`think` is free of coordinates: where the trace had a box, it has that box's label in round brackets."""

    think: str
    answer: str
    boxes: tuple[Box, ...] = ()
    probability: float | None = None
    flaw: Flaw | None = None
    is_calibrated: bool = False
    operating_point: float = 0.5

    @property
    def verdict(self) -> Verdict | None:
        return verdict_of(self.answer)

    @property
    def subject(self) -> str:
        """The answer without its mark."""
        return self.answer.rstrip("".join(MARKS.values()) + " ")

    @property
    def disagrees_with_probability(self) -> bool:
        if self.probability is None or self.verdict not in (Verdict.PRESENT, Verdict.ABSENT):
            return False
        return (self.probability >= self.operating_point) != (self.verdict is Verdict.PRESENT)


def verdict_of(answer: str) -> Verdict | None:
    """The verdict that an answer gives by its closing mark, or by being a bare yes or no.

    >>> verdict_of("Effusion ❌").value, verdict_of("yes.").value, verdict_of("Effusion")
    ('absent', 'present', None)
    """
    bare = answer.strip(" .\ufe0f")
    for verdict in Verdict:
        if bare.endswith(MARKS[verdict]) or bare.capitalize() == WORDS[verdict]:
            return verdict
    return None
