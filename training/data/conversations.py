"""Turning an example into one model's conversations: its prompts, box frame and loss-weighted answer spans."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cxmind.imaging.rendering import Picture
from cxmind.models.engines.engine import Prompt
from cxmind.models.locating import after_opening
from cxmind.models.native import is_native
from cxmind.models.profiles import Grounding, Profile
from cxmind.models.prompts import direct_question, locating_question, main_prompt
from cxmind.reasoning.boxes import Frame
from cxmind.reasoning.checkpoints import WORDS, Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.shapes import Shape
from cxmind.reasoning.steps import Step, StepKind, plan
from cxmind.reasoning.writer import BETWEEN_CHECKPOINTS, Part, as_text, think_parts
from training.data.examples import Example, Style, Target

# A normal film has some twenty absent findings, and unless conversations are packed, each costs a pass over the film.
_ABSENT_ASKED = 3


@dataclass(frozen=True)
class Span:
    text: str
    weight: float


@dataclass(frozen=True)
class Conversation:
    """One prompt and the answer to learn, as spans of text that each have a weight in the loss.

    `end` is the weight of the end-of-turn token after the spans. `is_verdict` marks an answer whose only target is one
    verdict, such as that of a direct question.
    """

    prompt: Prompt
    spans: tuple[Span, ...]
    end: float
    is_verdict: bool = False

    @property
    def answer(self) -> str:
        return "".join(span.text for span in self.spans)


def conversations(example: Example, pictures: Sequence[Picture], profile: Profile) -> Iterator[Conversation]:
    """Yield the conversations that teach an example to a model of this profile.

    The trace comes first, then the direct questions that give its probabilities, then any follow-ups that give its
    boxes.
    """
    context, question = example.context, example.question
    shown = tuple(pictures[: len(profile.given(context, question).images)])
    frames = [profile.frame_of(picture.width, picture.height) for picture in shown]
    is_inline = profile.boxes is Grounding.INLINE
    if example.style is not Style.TRACE:
        yield Conversation(Prompt(shown, as_text(example.prompt)), (Span(_plain_answer(example, frames), 1),), 1)
        return
    if _is_natively_asked(example, profile):
        spans = native_spans(example, profile, frames)
    else:
        spans = tuple(trace_spans(example.targets, question, frames if is_inline else (), profile))
    if any(span.weight for span in spans):
        is_whole = example.targets[-1].step == plan(question, {})[-1]
        end = min(example.targets[-1].weights.answer, 1) if is_whole else 0
        yield Conversation(Prompt(shown, main_prompt(profile, context, question)), spans, end)

    for step, (yes, weight) in _verdicts(example, profile).items():
        yield from direct(Prompt(shown, direct_question(profile, context, question, step)), yes, weight)

    for target in () if is_inline else example.targets:
        boxes = [box for box in target.checkpoint.boxes if box.image == 0]
        if boxes and target.weights.boxes and target.checkpoint.verdict is not Verdict.ABSENT:
            prompt = Prompt(shown, locating_question(profile, context, question, target.step))
            places = Span(after_opening(profile, boxes, frames[0]), target.weights.boxes)
            yield Conversation(prompt, (Span(profile.locate_opening, 0), places), 1)


def direct(prompt: Prompt, yes: float, weight: float = 1) -> Iterator[Conversation]:
    """Yield a direct question's yes and no answers, weighted so that yes is taught with probability `yes`."""
    for verdict, share in ((Verdict.PRESENT, yes), (Verdict.ABSENT, 1 - yes)):
        if share:
            yield Conversation(prompt, (Span(WORDS[verdict], weight * share),), 0, is_verdict=True)


def _verdicts(example: Example, profile: Profile) -> dict[Step, tuple[float, float]]:
    """Return the steps to ask as direct questions, each with its probability of yes and its weight.

    No weight depends on what the parent model said. If a correction weighed more, the weights would follow the label,
    and scramble the ranking. For the same reason, the absent findings that are sampled are weighted up to stand for
    those that are not.
    """
    support, untested = dict(example.support), [Step(StepKind.FINDING, name) for name in example.absent]
    count = len(untested) if profile.packs else min(len(untested), _ABSENT_ASKED)
    weights = dict.fromkeys(example.verdicts.keys() - untested, 1.0)
    weights |= {step: len(untested) / count for step in random.Random(example.source).sample(untested, count)}
    known = {step: verdict for step, verdict in example.verdicts.items() if step in weights}
    shared = {Step(StepKind.FINDING, name): (share, 1.0) for name, share in support.items()}
    return {step: (float(known[step] is Verdict.PRESENT), weights[step]) for step in known} | shared


def trace_spans(
    targets: Sequence[Target], question: Question, frames: Sequence[Frame], profile: Profile
) -> Iterator[Span]:
    """Yield the targets as the weighted spans of an interleaved <think> and <answer> trace.

    A closing tag weighs as much as the part that it closes, or the model would learn to run on. So the tags after
    missing reasoning have no weight, and the model does not learn to leave its reasoning out.
    """
    for index, target in enumerate(targets):
        weights, checkpoint = target.weights, target.checkpoint
        lead = as_text(profile.lead(target.step, question))
        opening = f"{BETWEEN_CHECKPOINTS if index else ''}<think>{lead}"
        yield Span(opening, min(max(weights.reasoning, weights.answer), 1))
        for part, text in think_parts(replace(checkpoint, think=" " * bool(lead) + checkpoint.think), frames):
            if checkpoint.think or part is Part.BOX:
                yield Span(text, weights.boxes if part is Part.BOX else weights.reasoning)
        yield Span(profile.spaced("</think><answer>"), weights.reasoning)
        yield Span(as_text(checkpoint.answer), weights.answer)
        yield Span("</answer>", weights.answer)


def _plain_answer(example: Example, frames: Sequence[Frame]) -> str:
    checkpoints = [target.checkpoint for target in example.targets]
    if example.style is Style.UNCERTAINTY:
        items = [(box, checkpoint.think) for checkpoint in checkpoints for box in checkpoint.boxes]
        return json.dumps(
            [{"bbox_2d": frames[0].write(b), "label": b.label, "uncertainty": as_text(s)} for b, s in items]
        )
    return as_text(checkpoints[0].answer) or ", ".join(str(list(frames[0].write(box))) for box in checkpoints[0].boxes)


def _is_natively_asked(example: Example, profile: Profile) -> bool:
    """Return whether the model's native output format fits every step, so that it is served in that format."""
    steps = [target.step for target in example.targets]
    return steps == plan(example.question, {}) and all(is_native(profile, step) for step in steps)


def native_spans(example: Example, profile: Profile, frames: Sequence[Frame]) -> tuple[Span, ...]:
    """Return an example's answer as weighted spans in the native output format of ThinkVG or CURV.

    Where the format has no place for a step, that step's reasoning joins the rest of the reasoning.
    """
    *earlier, last = targets = example.targets
    is_curv, answer = profile.output is Shape.CURV, as_text(last.checkpoint.answer)

    def reasoning(of: Sequence[Target]) -> Iterator[Span]:
        for index, target in enumerate(of):
            lead = f"{as_text(target.step.lead(example.question))} " if target.step.subject and earlier else ""
            yield Span(f"{' ' if index else ''}{lead}", min(target.weights.reasoning, 1))
            for part, text in think_parts(target.checkpoint, () if is_curv else frames):
                yield Span(text, target.weights.boxes if part is Part.BOX else target.weights.reasoning)

    if is_curv:
        is_report = targets[0].step.kind is StepKind.FINDINGS
        stated = Span(as_text(targets[0].checkpoint.answer), targets[0].weights.answer)
        findings = [stated] if is_report else reasoning([target for target in targets if target.step.is_local])
        return (
            Span("<findings>", min(targets[0].weights.answer, 1)),
            *findings,
            Span("</findings> <thinking>", targets[0].weights.answer),
            *reasoning([last]),
            Span("</thinking> <impression>", last.weights.reasoning),
            Span(f"{answer}</impression>", last.weights.answer),
        )
    shown = [t for t in targets if t is last or t.checkpoint.verdict is not Verdict.ABSENT]
    boxes = (box for target in shown for box in target.checkpoint.boxes if box.image == 0)
    places = "".join(f"<ref>{box.label}</ref><box>{list(frames[0].write(box))}</box>" for box in boxes)
    return (
        Span("<think>", min(last.weights.answer, 1)),
        *reasoning(targets),
        Span("</think><response><answer>", last.weights.reasoning),
        Span(f"{answer}</answer>", last.weights.answer),
        Span(f"<location>{places}</location></response>", max(target.weights.boxes for target in shown)),
    )
