"""Cold-start traces from reports, by a teacher model. The teacher writes the reasoning; the report gives the answers.

As in CX-Mind, the teacher is shown the report and not the film, so any language model will do.
"""

import random
import re
from dataclasses import dataclass, replace

from cxmind.errors import InvalidInput
from cxmind.models.engines.engine import Engine, Limits, Prompt
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.mentions import find_mentions
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.sections import report_sections
from cxmind.reasoning.steps import DIFFERENTIAL, SUMMARY, Step, StepKind, conclude, write_candidates
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.reasoning.writer import as_text
from evaluation.datasets.samples import Sample
from evaluation.metrics import words
from training.data.examples import Example, Origin
from training.data.samples import published

MIN_TOKENS = 120  # CX-Mind's filter, as a second-hand summary gives it
_DENIED_TESTED = 2
_LIMITS = Limits(tokens=160, prose=4, repetition_penalty=1.1)
_GIVES_ITSELF_AWAY = re.compile(r"\b(?:the|this|radiology) report\b|\breported\b|\bradiologist\b", re.IGNORECASE)
_CITES_PRIOR = re.compile(
    r"\b(?:prior|previous(?:ly)?|unchanged|interval|since|compared|stable|again)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Teacher:
    engine: Engine
    vocabulary: Vocabulary

    def example(self, sample: Sample) -> Example:
        """Write a training example from a sample's report, with the teacher's reasoning.

        A report that is filtered out, or a trace that fails its check, raises InvalidInput with the reason.
        """
        findings, impression = report_sections(sample.truth.report)
        if not (findings and impression):
            raise InvalidInput("Its report lacks FINDINGS or IMPRESSION.")
        if (count := len(words(sample.truth.report))) <= MIN_TOKENS:
            raise InvalidInput(f"Its report has {count} tokens, and needs more than {MIN_TOKENS}.")
        source = f"{findings}\n{impression}"
        if sample.question.kind is QuestionKind.REPORT:
            thinking = self._reason(source, "Reason from what is seen to the impression.")
            written = {
                Step(StepKind.FINDINGS): Checkpoint("", findings),
                Step(StepKind.IMPRESSION): Checkpoint(thinking, impression),
            }
        else:
            written = self._diagnosis(sample, source)
        return replace(published(sample, written), origin=Origin.MODEL_LABELLED)

    def _diagnosis(self, sample: Sample, source: str) -> dict[Step, Checkpoint]:
        mentions, labels = find_mentions(source, self.vocabulary), sample.truth.labels
        stated = {name: mention.is_present for name, mention in mentions.items()}
        if labels and (clash := [n for n in labels.assessed if n in stated and stated[n] != (n in labels.present)]):
            raise InvalidInput(f"Its report and its labels disagree on {clash[0]}.")
        stated |= dict.fromkeys(sorted(labels.present), True) if labels else {}
        names = [n for n in stated if stated[n]] + [n for n in stated if not stated[n]][:_DENIED_TESTED]
        if not names:
            raise InvalidInput("Its report mentions no listed finding.")
        random.Random(sample.id).shuffle(names)
        written = {DIFFERENTIAL: Checkpoint(self._reason(source, "Survey the film."), write_candidates(names))}
        for name in names:
            step, verdict = Step(StepKind.FINDING, name), Verdict.PRESENT if stated[name] else Verdict.ABSENT
            think = self._reason(source, f"Give the evidence that {name.lower()} is {verdict}.")
            written[step] = Checkpoint(think, step.answer(verdict))
        return written | {SUMMARY: Checkpoint(self._reason(source, "Sum up."), conclude(sample.question, written))}

    def _reason(self, source: str, task: str) -> str:
        prompt = (
            f"A chest X-ray shows the following.\n\n{as_text(source)}\n\n{task} Write one or two sentences, as if you "
            "were looking at this one film. Keep every doubt. Mention no report, and no earlier study."
        )
        text = " ".join("".join(self.engine.write(Prompt((), prompt), "", _LIMITS)).split())
        whole = text[: max(text.rfind(mark) for mark in ".!?") + 1]
        check_reasoning(whole, source, self.vocabulary)
        return whole


def check_reasoning(think: str, source: str, vocabulary: Vocabulary) -> None:
    """Refuse a teacher's reasoning if it mentions the report or a prior film, or disagrees with the report.

    `source` is the report's text. The model in training will see neither the report nor a prior film. Reasoning that is
    empty or has a tag in it is refused too.
    """
    if not think or "<" in think.replace("< ", ""):
        raise InvalidInput("The teacher wrote no plain sentence.")
    if found := _GIVES_ITSELF_AWAY.search(think) or _CITES_PRIOR.search(think):
        raise InvalidInput(f"The teacher wrote “{found[0]}”, which cannot be seen on the film.")
    stated = find_mentions(source, vocabulary)
    for name, mention in find_mentions(think, vocabulary).items():
        if mention.is_present != (name in stated and stated[name].is_present):
            raise InvalidInput(
                f"The teacher {'affirms' if mention.is_present else 'denies'} {name}, unlike the report."
            )
