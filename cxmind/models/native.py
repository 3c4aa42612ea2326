"""Writing a step in a model's native output format (CURV's or ThinkVG's), where that format covers it."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from cxmind.models.engines.engine import Engine, Limits, Prompt
from cxmind.models.profiles import Profile
from cxmind.reasoning.boxes import Frame
from cxmind.reasoning.checkpoints import Checkpoint, Flaw
from cxmind.reasoning.shapes import Shape, parse_output
from cxmind.reasoning.steps import Step, StepKind

# What is written for the model, and the tag with which it ends.
_SCAFFOLDS = {
    (Shape.CURV, StepKind.FINDINGS): ("<findings>", "</findings>"),
    (Shape.CURV, StepKind.IMPRESSION): ("<findings>{findings}</findings> <thinking>", "</impression>"),
    (Shape.THINKVG, StepKind.YES_NO): ("<think>", "</response>"),
    (Shape.THINKVG, StepKind.OBSERVATION): ("<think>", "</response>"),
}


def is_native(profile: Profile, step: Step) -> bool:
    return (profile.output, step.kind) in _SCAFFOLDS


def write_native(
    engine: Engine, profile: Profile, prompt: Prompt, frames: Sequence[Frame], step: Step, findings: str
) -> Iterator[Checkpoint]:
    """Yield a step's checkpoint as it grows, written in the output format that the model was trained on.

    `findings` is the report's first section, as the reader has left it.
    """
    opening, end = _SCAFFOLDS[profile.output, step.kind]
    index = int(step.kind is StepKind.IMPRESSION)
    text = opening.replace("{findings}", findings)
    with closing(engine.write(prompt, text, Limits(2 * profile.think_tokens))) as pieces:
        for piece in pieces:
            text, found, _ = (text + piece).partition(end)
            if found:
                text += end
                break
            yield replace(parse_output(text, profile.output, frames)[index], flaw=None)
    checkpoint = parse_output(text, profile.output, frames)[index]
    if step.has_verdict and checkpoint.verdict is None:
        checkpoint = replace(checkpoint, flaw=checkpoint.flaw or Flaw.NO_VERDICT)
    yield checkpoint
