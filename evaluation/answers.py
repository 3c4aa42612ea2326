"""Parsing a model's answers, however they are worded, for both evaluation scores and training rewards."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cxmind.errors import InvalidInput
from cxmind.reasoning.checkpoints import MARKS, WORDS, Checkpoint, Verdict, verdict_of
from cxmind.reasoning.findings import NO_FINDING, Finding
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.steps import DIFFERENTIAL, Step, StepKind, plan, read_candidates
from cxmind.reasoning.vocabulary import Vocabulary

CLOSED = (QuestionKind.YES_NO, QuestionKind.SINGLE_CHOICE, QuestionKind.MULTIPLE_CHOICE, QuestionKind.COMPARE)

_ITEM = re.compile(r"(?:\([^()]{0,40}\)|[^,;\n])+")
_LETTER = re.compile(r"(?<![\w'])(?:([A-Ha-h])\)|([A-H])(?![\w']| [a-z]))")
_NOTHING = (NO_FINDING.casefold(), "no findings", "normal", "none")


def read_letters(answer: str) -> frozenset[str]:
    """Return the letters of the options that an answer picks, each in the form "A)".

    A letter counts only where it stands alone, not as a word of a sentence. One marked ❌ or ❓ is not picked.

    >>> [sorted(read_letters(text)) for text in ("Answer: C", "The answer is B.", "A) ✅, C) ❌", "A mass")]
    [['C)'], ['B)'], ['A)'], []]
    """
    pieces = re.findall(r"[^✅❌❓]+[✅❌❓]?", answer)
    picked = (piece for piece in pieces if verdict_of(piece) in (None, Verdict.PRESENT))
    return frozenset(f"{(a or b).upper()})" for piece in picked for a, b in _LETTER.findall(piece))


def read_findings(answer: str, vocabulary: Vocabulary) -> frozenset[str]:
    """Return the findings that an answer lists as present, under their canonical names in the vocabulary.

    >>> from cxmind.reasoning.vocabulary import load_vocabulary
    >>> sorted(read_findings("[pleural effusion (left, mild), Mass ✅; Edema ❌].", load_vocabulary()))
    ['Effusion', 'Mass']
    """
    items = (item for item in _ITEM.findall(answer) if verdict_of(item.strip(" ].")) in (None, Verdict.PRESENT))
    names = (_name(item, vocabulary) for item in items)
    return frozenset(name for name in names if name and name.casefold() not in _NOTHING)


def read_final(answer: str, question: Question, vocabulary: Vocabulary) -> frozenset[str]:
    """Parse a final answer into a set: of option letters, of findings, of Yes or No, or else of its words."""
    if question.options:
        return read_letters(answer)
    if question.kind is QuestionKind.YES_NO:
        verdict = verdict_of(answer) or verdict_of(re.split(r"[,.;:]", answer)[0])
        return frozenset([WORDS[verdict]] if verdict else [])
    if question.kind in (QuestionKind.DIAGNOSIS, QuestionKind.LOCATE):
        return read_findings(answer, vocabulary)
    return frozenset(re.findall(r"\w+", answer.casefold())) - {"a", "an", "the"}


def step_of(checkpoint: Checkpoint, question: Question, vocabulary: Vocabulary) -> Step | None:
    """Return the step for the option or finding that a checkpoint gives a verdict on, or None if none."""
    if not checkpoint.answer.rstrip(" .\ufe0f").endswith(tuple(MARKS.values())):
        return None
    if question.options:
        letters = [letter for letter in read_letters(checkpoint.subject) if letter in question.lettered]
        return Step(StepKind.OPTION, letters[0]) if len(letters) == 1 else None
    name = _name(checkpoint.answer, vocabulary)
    return Step(StepKind.FINDING, name) if name else None


def align(trace: Sequence[Checkpoint], question: Question, vocabulary: Vocabulary) -> dict[Step, Checkpoint] | None:
    """Match each checkpoint of a trace to its planned step, or return None unless each step is taken once.

    Options and findings are matched by name, so their order does not matter. The fixed words that open a step's
    reasoning, such as “Summary:”, are removed.
    """
    if not trace:
        return None
    planned: dict[Step, Checkpoint] = {}
    if question.kind is QuestionKind.DIAGNOSIS:
        names = filter(None, (_name(name, vocabulary) for name in read_candidates(trace[0].answer)))
        planned[DIFFERENTIAL] = Checkpoint("", f"[{', '.join(names)}]")
    steps = plan(question, planned)
    if len(steps) != len(trace):
        return None
    aligned = {}
    for expected, checkpoint in zip(steps, trace, strict=True):
        step = step_of(checkpoint, question, vocabulary) if expected.subject else expected
        if step is None or step not in steps or step in aligned:
            return None
        aligned[step] = replace(checkpoint, think=checkpoint.think.removeprefix(step.lead(question)).strip())
    return aligned


def _name(text: str, vocabulary: Vocabulary) -> str:
    try:
        return vocabulary.canonical(Finding.parse(text.replace("\ufe0f", "").strip()).name)
    except InvalidInput:  # nothing but punctuation, or a whole paragraph
        return text.strip(" .[]✅❌❓\ufe0f")
