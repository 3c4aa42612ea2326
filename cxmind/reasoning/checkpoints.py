"""A checkpoint: one think text and its answer, with its boxes, its verdict and the model's probability."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.hedges import certainty


class Verdict(StrEnum):
    PRESENT = "present"
    ABSENT = "absent"
    UNSURE = "unsure"


# ✅ and ❌ are CX-Mind's marks; ❓ is our extension.
MARKS = {Verdict.PRESENT: "✅", Verdict.ABSENT: "❌", Verdict.UNSURE: "❓"}
WORDS = {Verdict.PRESENT: "Yes", Verdict.ABSENT: "No", Verdict.UNSURE: "Unsure"}

FIRM_FROM = 0.5  # a positive call with a lower probability is shown as possible


class Flaw(StrEnum):
    """How a checkpoint falls short. A flawed checkpoint is kept and marked, never dropped."""

    CUT_OFF = "cut off"
    STRAY_TEXT = "text outside the tags"
    BAD_TAGS = "tags out of order"
    EMPTY = "empty reasoning or answer"
    NO_VERDICT = "no verdict"
    BAD_BOX = "a box with no area on the film"
    DECLINED = "outside what the model was trained for"


class Author(StrEnum):
    MODEL = "model"
    RULE = "rule"
    EXTRACTED = "extracted"  # the model's meaning, which a rule has read from its words
    READER = "reader"
    DETECTOR = "detector"


@dataclass(frozen=True)
class Authorship:
    """Who wrote a checkpoint's reasoning, its boxes and its answer.

    `by_rule` has the sentences of the reasoning that a rule wrote, whoever wrote the rest.
    """

    reasoning: Author = Author.MODEL
    boxes: Author = Author.MODEL
    answer: Author = Author.MODEL
    by_rule: tuple[str, ...] = ()


BY_RULE = Authorship(Author.RULE, Author.MODEL, Author.RULE)


@dataclass(frozen=True)
class Checkpoint:
    """One step of a model's reasoning, with its answer and its boxes.

    `think` is the reasoning, free of coordinates: where the trace had a box, it has that box's label in round brackets.

    `authors` is None where that was not recorded. `carried` says how a reader's correction has moved the probability.
    `argued` is the model's own answer, where a rule such as an operating point has replaced it.

    `place` is the checkpoint's position, from 1, in a recorded or unguided output. Such an output's final answer keeps
    the model's words, and `implied` is the answer that the verdicts gave when those words were parsed.

    `heat` is a detector's heat map for the finding over the first film, as `heat.pack` writes it.
    """

    think: str
    answer: str
    boxes: tuple[Box, ...] = ()
    probability: float | None = None
    flaw: Flaw | None = None
    is_calibrated: bool = False
    operating_point: float = 0.5
    authors: Authorship | None = None
    carried: str = ""
    argued: str = ""
    place: int = 0
    implied: str = ""
    heat: str = ""

    @property
    def verdict(self) -> Verdict | None:
        return verdict_of(self.answer)

    @property
    def subject(self) -> str:
        """The answer without its closing verdict mark, such as “Effusion” for “Effusion ✅”."""
        return self.answer.rstrip("".join(MARKS.values()) + " ")

    @property
    def is_readers_answer(self) -> bool:
        return self.authors is not None and self.authors.answer is Author.READER

    @property
    def is_possible(self) -> bool:
        """Whether the model calls the finding present with low confidence, which is shown as “possible”.

        Every metric still counts it as positive.
        """
        if self.verdict is not Verdict.PRESENT or self.is_readers_answer:
            return False
        return certainty(self.think) <= FIRM_FROM if self.probability is None else self.probability < FIRM_FROM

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
