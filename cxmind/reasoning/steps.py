"""The steps that a trace takes to answer each kind of question, and the final answer that its verdicts imply."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from math import inf

from cxmind.reasoning.checkpoints import MARKS, WORDS, Checkpoint, Flaw, Verdict
from cxmind.reasoning.findings import NO_FINDING
from cxmind.reasoning.questions import Question, QuestionKind

DIFFERENTIAL_OPENING = "Differential Diagnoses: ["
NO_OPTION = "None of the options"
NOT_ANSWERED = "Not answered"


class StepKind(StrEnum):
    DIFFERENTIAL = "differential"
    FINDING = "finding"
    OPTION = "option"
    YES_NO = "yes_no"
    OBSERVATION = "observation"
    FINDINGS = "findings"
    IMPRESSION = "impression"
    ANSWER = "answer"
    PASSAGE = "passage"  # part of a recorded output's reasoning that states no finding; it has no answer
    SUMMARY = "summary"


@dataclass(frozen=True)
class Step:
    """The identity of one step of a trace: its kind and, as `subject`, any finding or option letter under test."""

    kind: StepKind
    subject: str = ""

    @property
    def has_verdict(self) -> bool:
        return self.kind in (StepKind.FINDING, StepKind.OPTION, StepKind.YES_NO)

    @property
    def is_free_text(self) -> bool:
        return self.kind in (StepKind.OBSERVATION, StepKind.FINDINGS, StepKind.IMPRESSION, StepKind.ANSWER)

    @property
    def is_local(self) -> bool:
        """Whether the step is about one place on the film.

        Such a step has a box, and its hedges are CURV's structural uncertainty (doubt about a finding). The other
        steps' hedges are semantic uncertainty (doubt about the impression).
        """
        return self.has_verdict or self.kind in (StepKind.OBSERVATION, StepKind.FINDINGS, StepKind.PASSAGE)

    def lead(self, question: Question) -> str:
        """Return the words, such as “Summary:”, that open the reasoning and tell the model what is under test."""
        if self.kind is StepKind.OPTION:
            return f"{self.subject} {question.lettered[self.subject]}:"
        return f"{_LEADS.get(self.kind, self.subject)}:"

    def answer(self, verdict: Verdict) -> str:
        return WORDS[verdict] if self.kind is StepKind.YES_NO else f"{self.subject} {MARKS[verdict]}"


_LEADS = {
    StepKind.DIFFERENTIAL: "Survey",
    StepKind.YES_NO: "Evidence",
    StepKind.PASSAGE: "Evidence",
    StepKind.OBSERVATION: "Evidence",
    StepKind.FINDINGS: "Survey",
    StepKind.IMPRESSION: "Summary",
    StepKind.ANSWER: "Summary",
    StepKind.SUMMARY: "Summary",
}

DIFFERENTIAL = Step(StepKind.DIFFERENTIAL)
SUMMARY = Step(StepKind.SUMMARY)

Written = Mapping[Step, Checkpoint]


def plan(question: Question, written: Written) -> list[Step]:
    """Every step of the trace in order, as far as the checkpoints so far determine it.

    A finding that is written but that the question did not call for, such as one that the reader added, is tested
    just before the conclusion. A recorded output has the steps that its model wrote, in that model's order.
    """
    body: list[Step] = []
    match question.kind:
        case QuestionKind.DIAGNOSIS:
            names = read_candidates(written[DIFFERENTIAL].answer) if DIFFERENTIAL in written else []
            body, end = [DIFFERENTIAL, *(Step(StepKind.FINDING, name) for name in names)], [SUMMARY]
        case QuestionKind.SINGLE_CHOICE | QuestionKind.MULTIPLE_CHOICE | QuestionKind.COMPARE:
            body, end = [Step(StepKind.OPTION, letter) for letter in question.lettered], [SUMMARY]
        case QuestionKind.YES_NO:
            end = [Step(StepKind.YES_NO)]
        case QuestionKind.LOCATE:
            end = [Step(StepKind.FINDING, question.text)]
        case QuestionKind.FREE:
            body, end = [Step(StepKind.OBSERVATION)], [Step(StepKind.ANSWER)]
        case QuestionKind.REPORT:
            end = [Step(StepKind.FINDINGS), Step(StepKind.IMPRESSION)]
    if any(checkpoint.place for checkpoint in written.values()):
        return [
            *sorted((step for step in written if step not in end), key=lambda step: written[step].place or inf),
            *end,
        ]
    others = [step for step in written if step.kind is StepKind.FINDING and step not in (*body, *end)]
    return [*body, *others, *end]


def conclude(question: Question, written: Written) -> str:
    """Return the final answer that the verdicts imply: the present findings or options, then the unsure ones."""
    kind = StepKind.OPTION if question.options else StepKind.FINDING
    verdicts = {
        step: written[step].verdict for step in plan(question, written) if step.kind is kind and step in written
    }
    items = [
        step.subject if kind is StepKind.FINDING and verdict is Verdict.PRESENT else step.answer(verdict)
        for wanted in (Verdict.PRESENT, Verdict.UNSURE)
        for step, verdict in verdicts.items()
        if verdict is wanted
    ]
    is_declined = DIFFERENTIAL in written and written[DIFFERENTIAL].flaw is Flaw.DECLINED
    return ", ".join(items) or (NO_OPTION if question.options else NOT_ANSWERED if is_declined else NO_FINDING)


def has_lapsed(question: Question, written: Written) -> bool:
    """Whether the summary no longer agrees with the verdicts."""
    summary = written.get(SUMMARY)
    return summary is not None and (summary.implied or summary.answer) != conclude(question, written)


def write_candidates(names: Iterable[str]) -> str:
    return f"{DIFFERENTIAL_OPENING}{', '.join(dict.fromkeys(names))}]"


def read_candidates(answer: str) -> list[str]:
    """Return the distinct findings that a differential's answer lists.

    >>> read_candidates("Differential Diagnoses: [Effusion, Lung Opacity; Effusion]")
    ['Effusion', 'Lung Opacity']
    """
    names = (name.strip() for name in re.split(r"[,;\n]", answer.rpartition("[")[2].partition("]")[0]))
    return list(dict.fromkeys(filter(None, names)))
