"""Running a model unguided, in the output format that it was trained for.

The parser of recorded outputs splits its text into steps.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count

from cxmind.errors import InvalidInput, ModelError
from cxmind.models.engines.engine import Limits
from cxmind.models.locating import locate
from cxmind.models.model import Request
from cxmind.models.profiles import Grounding
from cxmind.models.writing import Setting
from cxmind.reasoning.checkpoints import Author, Authorship, Checkpoint, Flaw, Verdict
from cxmind.reasoning.outputs.reading import read_output
from cxmind.reasoning.outputs.writing import begin_output
from cxmind.reasoning.steps import SUMMARY, Step, StepKind, Written, conclude, has_lapsed, plan

_TOKENS = 2048  # as its authors serve each of these models
_PAUSE = re.compile(r"[.!?\n>]")  # where the text is parsed again
_STATED = {Verdict.PRESENT: "There is {}.", Verdict.ABSENT: "There is no {}.", Verdict.UNSURE: "There may be {}."}

Steps = dict[Step, Checkpoint]


def write_own_shape(setting: Setting, request: Request, finish: Callable[[Steps], Steps]) -> Iterator[Written]:
    """Run the model unguided, and yield growing drafts of the steps that the request lacks.

    `finish` is applied once, to the complete steps, to add what drafts do not have, such as probabilities.
    """
    begun = _corrected(request)
    text = opening = begin_output([_read_back(request, step) for step in begun], setting.profile.form)
    with closing(setting.engine.write(setting.prompt, opening, Limits(_TOKENS))) as pieces:
        for piece in pieces:
            text += piece
            if _PAUSE.search(piece):
                with suppress(InvalidInput):  # nothing but tags so far
                    steps = _new_steps(setting, request, text, opening, begun)
                    if drafts := {step: one for step, one in steps.items() if one.think}:
                        yield drafts
    try:
        steps = _new_steps(setting, request, text, opening, begun)
    except InvalidInput:
        raise ModelError("The model wrote nothing. `cxmind model check` shows what works with it.") from None
    if "<answer>" in text.rpartition("</answer>")[2]:
        steps |= {step: replace(steps[step], flaw=Flaw.CUT_OFF) for step in list(steps)[-1:]}
    located = {step: _located(setting, request, step, one) for step, one in steps.items()}
    yield finish(following_verdicts(request, located))


def following_verdicts(request: Request, steps: Steps) -> Steps:
    """Return `steps`, replacing the final answer with the verdicts' conclusion if the two disagree.

    The model's own answer is kept in `argued`.
    """
    final, written = steps.get(SUMMARY), {**request.written, **steps}
    if final is None or not has_lapsed(request.question, written):
        return steps
    authors = replace(final.authors or Authorship(), answer=Author.RULE)
    answer = conclude(request.question, written)
    return steps | {SUMMARY: replace(final, answer=answer, argued=final.answer, implied="", flaw=None, authors=authors)}


def _corrected(request: Request) -> list[Step]:
    """Return the written steps that the model is given as the start of its output, to continue from.

    They run to the first gap in the model's own order, or to the last step that the reader changed if that is later.
    """
    order = [step for step in plan(request.question, request.written) if step in request.written and step != SUMMARY]
    places = [request.written[step].place for step in order]
    unbroken = next((index for index, place in enumerate(places) if place != index + 1), len(order))
    authors = (request.written[step].authors or Authorship() for step in order)
    changed = [index for index, one in enumerate(authors, 1) if Author.READER in (one.answer, one.reasoning)]
    return order[: max([unbroken, *changed])]


def _read_back(request: Request, step: Step) -> Checkpoint:
    """Return an earlier step's checkpoint as the model is shown it when it goes on writing.

    A finding whose reasoning has been contradicted is stated plainly, so that the model learns of the correction.
    """
    checkpoint = request.spoken.get(step, Checkpoint("", ""))
    think = checkpoint.think.removeprefix(step.lead(request.question)).strip()
    if step.kind is StepKind.FINDINGS:
        think = f"{think} FINDINGS: {checkpoint.answer}".strip()
    elif step.kind is StepKind.FINDING and checkpoint.verdict and (checkpoint.is_readers_answer or not think):
        think = f"{think} {_STATED[checkpoint.verdict].format(checkpoint.subject.lower())}".strip()
    return replace(checkpoint, think=think)


def _new_steps(setting: Setting, request: Request, text: str, opening: str, begun: list[Step]) -> Steps:
    """Parse the model's text, and return the steps that the request lacks, placed after those in `begun`.

    A step that is already written is skipped, and so is a passage that repeats earlier reasoning.
    """
    form = replace(setting.profile.form, prompt=setting.prompt.text)
    parsed = read_output(text, request.question, request.vocabulary, setting.frames[0], form).steps
    said = f"{opening} {' '.join(one.think for one in request.written.values())}"
    start = max((request.written[step].place for step in begun), default=0)
    passages = (Step(StepKind.PASSAGE, str(number)) for number in count(start + 1))
    steps: Steps = {}
    for step, checkpoint in parsed:
        if step.kind is StepKind.PASSAGE:
            if checkpoint.think in said:
                continue
            step = next(one for one in passages if one not in request.written)
        if step not in request.written:
            boxes = checkpoint.boxes if setting.profile.boxes is Grounding.FOLLOW_UP else ()
            steps[step] = replace(checkpoint, place=start + len(steps) + 1, boxes=boxes)
    return steps


def _located(setting: Setting, request: Request, step: Step, checkpoint: Checkpoint) -> Checkpoint:
    if checkpoint.boxes or not step.has_verdict or checkpoint.verdict is not Verdict.PRESENT:
        return checkpoint
    return replace(
        checkpoint, boxes=locate(setting.engine, setting.profile, request, setting.prompt, step, setting.frames[0])
    )
