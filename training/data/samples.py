"""A public data set's samples as examples, in each of the ways that a recipe can use them."""

import random
from collections.abc import Iterator
from dataclasses import replace

from cxmind.errors import InvalidInput
from cxmind.models.prompts import wording
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.findings import NO_FINDING
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.sections import report_sections
from cxmind.reasoning.steps import SUMMARY, Step, StepKind, conclude, plan
from cxmind.reasoning.vocabulary import Vocabulary
from evaluation.answers import align, read_letters
from evaluation.datasets.samples import Labels, Sample
from training.data.cold_start import Writer
from training.data.examples import Example, Labelled, Origin, Style, Target, Weights
from training.recipes import Use

_UNCERTAINTY_PROMPT = "Describe each region, saying how sure you are. Answer in JSON: bbox_2d, label and uncertainty."


def examples_of(sample: Sample, use: Use, vocabulary: Vocabulary) -> Iterator[Example]:
    """Yield a sample's training examples for this use, or none if the sample lacks what the use needs."""
    truth, kind = sample.truth, sample.question.kind
    if use is Use.INSTRUCTIONS:
        answer = Checkpoint("", _plain_answer(sample), truth.boxes)
        prompt = sample.prompt or wording(sample.question)
        yield replace(published(sample, {Step(StepKind.ANSWER): answer}), style=Style.PLAIN, prompt=prompt)
    elif use is Use.UNCERTAINTY:
        if truth.reason and truth.boxes:
            example = published(sample, {Step(StepKind.OBSERVATION): Checkpoint(truth.reason, "", truth.boxes)})
            yield replace(example, style=Style.UNCERTAINTY, prompt=f"{sample.question.text}\n{_UNCERTAINTY_PROMPT}")
    elif truth.trace:
        written = align(truth.trace, sample.question, vocabulary)
        if written is None:
            raise InvalidInput(f"Its trace does not take each step of a {kind} question once.")
        yield published(sample, written)
    elif kind is QuestionKind.DIAGNOSIS and truth.labels:
        writer = Writer(labelled(sample, truth.labels, use), random.Random(sample.id))
        yield from (writer.diagnosis(), *writer.closed())
    elif kind is QuestionKind.LOCATE and truth.boxes:
        name = sample.question.text
        yield Writer(labelled(sample, Labels(frozenset([name]), ()), use), random.Random(sample.id)).locating(name)
    elif sample.context.images and kind not in (QuestionKind.DIAGNOSIS, QuestionKind.LOCATE):
        yield published(sample, _answered(sample))


def films_of(sample: Sample, use: Use, vocabulary: Vocabulary) -> Iterator[Example]:
    """Yield a sample's examples for a training stage that draws its own questions.

    A film with labels becomes one example that holds its labels and boxes, and no trace. A sample that asks where a
    finding is yields nothing.
    """
    if sample.question.kind is QuestionKind.DIAGNOSIS and sample.truth.labels:
        yield labelled(sample, sample.truth.labels, use)
    elif sample.question.kind is not QuestionKind.LOCATE:
        yield from examples_of(sample, use, vocabulary)


def labelled(sample: Sample, labels: Labels, use: Use) -> Example:
    absent = tuple(name for name in labels.assessed if name not in labels.present)
    film = Labelled(tuple(sorted(labels.present)), absent, sample.truth.boxes, sample.view)
    style = Style.PLAIN if use is Use.INSTRUCTIONS else Style.TRACE
    return replace(published(sample, {}), origin=Origin.MODEL_LABELLED, style=style, labelled=film)


def published(sample: Sample, written: dict[Step, Checkpoint]) -> Example:
    """Build a sample's example from these checkpoints, with weight 1 for each answer, reasoning and box given."""
    targets = (Target(step, c, Weights(float(bool(c.think)), float(bool(c.boxes)), 1)) for step, c in written.items())
    return Example(sample.id, Origin.PUBLISHED, sample.patient, sample.context, sample.question, tuple(targets))


def _answered(sample: Sample) -> dict[Step, Checkpoint]:
    """Return the checkpoints that a sample's answer implies, by step.

    The sample's reason and boxes go to the first step that supports the answer.
    """
    truth, question = sample.truth, sample.question
    if question.kind is QuestionKind.REPORT:
        sections = report_sections(truth.report or truth.answer)
        if not all(sections):
            raise InvalidInput("Its report lacks FINDINGS or IMPRESSION.")
        return {step: Checkpoint("", text) for step, text in zip(plan(question, {}), sections, strict=True)}
    if not question.options:
        written = {step: Checkpoint("", truth.answer) for step in plan(question, {})}
        first = next(iter(written))
    else:
        right = read_letters(truth.answer) & set(question.lettered)
        if not right:
            raise InvalidInput(f"Its answer “{truth.answer[:40]}” is none of its options.")
        steps = [Step(StepKind.OPTION, letter) for letter in question.lettered]
        written = {
            s: Checkpoint("", s.answer(Verdict.PRESENT if s.subject in right else Verdict.ABSENT)) for s in steps
        }
        written[SUMMARY] = Checkpoint("", conclude(question, written))
        first = Step(StepKind.OPTION, min(right))
    return written | {first: replace(written[first], think=truth.reason, boxes=truth.boxes)}


def _plain_answer(sample: Sample) -> str:
    """Return the sample's answer as plain text. It is empty for a `locate` question, which boxes answer."""
    truth = sample.truth
    if sample.question.kind is QuestionKind.REPORT and truth.report:
        return "FINDINGS: {} IMPRESSION: {}".format(*report_sections(truth.report))
    if sample.question.kind is QuestionKind.DIAGNOSIS and truth.labels:
        return ", ".join(sorted(truth.labels.present)) or NO_FINDING
    return truth.answer
