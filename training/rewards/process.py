"""CX-Mind's rewards for an interleaved trace, and GEMeX-ThinkVG's for its boxes."""

from collections.abc import Sequence
from statistics import fmean

from cxmind.f1 import set_f1
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.steps import SUMMARY, Step, StepKind, conclude
from cxmind.reasoning.vocabulary import Vocabulary
from evaluation.answers import CLOSED, align, read_final, step_of
from evaluation.metrics import bleu_1, matched_iou, rouge_l
from training.data.examples import Example


def format_reward(trace: Sequence[Checkpoint]) -> float:
    """Return 1 if the trace has checkpoints and none of them is flawed, or else 0.

    >>> format_reward([Checkpoint("Clear.", "No")]), format_reward([])
    (1.0, 0.0)
    """
    return float(bool(trace) and not any(checkpoint.flaw for checkpoint in trace))


def final_reward(trace: Sequence[Checkpoint], gold: Example, vocabulary: Vocabulary) -> float:
    """Score the trace's final answer: 1 or 0 on a closed question, and the set F1 on an open one.

    A finding in the vocabulary, or an option, is ignored if the gold has no verdict on it. A name outside the
    vocabulary counts as wrong.
    """
    if not (trace and trace[-1].answer):
        return 0.0
    said = read_final(trace[-1].answer, gold.question, vocabulary)
    if gold.question.kind in (QuestionKind.FREE, QuestionKind.YES_NO):
        expected = read_final(gold.targets[-1].checkpoint.answer, gold.question, vocabulary)
    else:
        known = gold.verdicts
        expected = frozenset(step.subject for step in known if known[step] is Verdict.PRESENT)
        unknown = {*vocabulary.findings, *gold.question.lettered} - {step.subject for step in known}
        said -= set() if gold.question.has_one_answer and expected else unknown
    return float(said == expected) if gold.question.kind in CLOSED else set_f1(said, expected)


def think_reward(trace: Sequence[Checkpoint], gold: Example, vocabulary: Vocabulary, bleu_weight: float) -> float:
    """Score the reasoning by α × BLEU-1 + (1 − α) × ROUGE-L against the gold's, averaged over the gold's steps.

    α is `bleu_weight`. A step that the trace leaves out scores 0. Gold reasoning with no weight, such as reasoning that
    a reader contradicted, is skipped.
    """
    ours = by_step(trace, gold, vocabulary)
    pairs = [
        (ours[t.step].think.removeprefix(t.step.lead(gold.question)) if t.step in ours else "", t.checkpoint.think)
        for t in gold.targets
        if t.weights.reasoning
    ]
    return fmean([bleu_weight * bleu_1(*pair) + (1 - bleu_weight) * rouge_l(*pair) for pair in pairs] or [0])


def steps_reward(trace: Sequence[Checkpoint], gold: Example, vocabulary: Vocabulary) -> float:
    """Return 1 if the trace's steps are complete and right, or else 0.

    It must test each of its candidates once, miss no gold finding, get every verdict right, and end in the answer that
    its verdicts imply. At least one verdict must be one that the gold can judge.
    """
    written, known = align(trace, gold.question, vocabulary), gold.verdicts
    if written is None:
        return 0.0
    judged = [step for step in written if step in known]
    is_covered = all(step in written for step in known if known[step] is Verdict.PRESENT)
    is_invented = any(
        s.kind is StepKind.FINDING and s not in known and s.subject not in vocabulary.findings for s in written
    )
    finals = (written[SUMMARY].answer, conclude(gold.question, written)) if SUMMARY in written else ("", "")
    agrees = len({read_final(answer, gold.question, vocabulary) for answer in finals}) == 1
    is_right = bool(judged) and all(written[step].verdict is known[step] for step in judged)
    return float(is_covered and is_right and agrees and not is_invented)


def grounding_reward(predicted: Sequence[Box], reference: Sequence[Box], threshold: float) -> float:
    """Return 1 if there are as many boxes as in the reference, with a mean IoU above the threshold, or else 0.

    >>> whole, most = Box(0, 0, 1, 1), Box(0, 0, 0.8, 1)
    >>> grounding_reward([most], [whole], 0.75), grounding_reward([whole, most], [whole], 0.25)
    (1.0, 0.0)
    """
    return float(len(predicted) == len(reference) and matched_iou(predicted, reference) > threshold)


def boxes_reward(trace: Sequence[Checkpoint], gold: Example, vocabulary: Vocabulary, threshold: float) -> float:
    """The grounding reward, averaged over the gold's steps that have reviewed boxes."""
    ours = by_step(trace, gold, vocabulary)
    pairs = [
        (ours[t.step].boxes if t.step in ours else (), t.checkpoint.boxes) for t in gold.targets if t.weights.boxes
    ]
    return fmean([grounding_reward(*pair, threshold) for pair in pairs] or [0])


def by_step(trace: Sequence[Checkpoint], gold: Example, vocabulary: Vocabulary) -> dict[Step, Checkpoint]:
    """Map each step to the trace's checkpoint for it, so that it can be compared with the gold's.

    An option or a finding takes the first checkpoint about it. The gold's first and last steps, if they are neither,
    take the trace's first and last checkpoints.
    """
    found: dict[Step, Checkpoint] = {}
    for checkpoint in trace[:-1] if len(trace) > 1 else trace:
        if step := step_of(checkpoint, gold.question, vocabulary):
            found.setdefault(step, checkpoint)
    if trace:
        ends = {gold.targets[-1].step: trace[-1], gold.targets[0].step: trace[0]}
        found |= {step: checkpoint for step, checkpoint in ends.items() if not step.subject}
    return found
