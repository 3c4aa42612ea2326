"""One rollout's rewards, and each rollout's total reward within a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from cxmind.reasoning.checkpoints import Checkpoint, Flaw
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.vocabulary import Vocabulary
from training.data.examples import Example
from training.recipes import RewardSettings
from training.rewards.gate import Gate
from training.rewards.process import boxes_reward, final_reward, format_reward, steps_reward, think_reward
from training.rewards.reports import Sections, accuracy_reward, coherence_reward


@dataclass(frozen=True)
class Rewards:
    """One rollout's rewards.

    `outcome` is always paid. `process` needs a valid format and a right final answer, and is paid only if the batch
    opens the `Gate`.
    """

    kind: QuestionKind
    format: float
    final: float
    outcome: float
    process: float = 0


def rewards_of(trace: Sequence[Checkpoint], gold: Example, vocabulary: Vocabulary, settings: RewardSettings) -> Rewards:
    kind, valid = gold.question.kind, format_reward(trace)
    if kind is QuestionKind.REPORT:
        return _report_rewards(trace, gold, vocabulary, settings)
    # An answer that was cut off may be the start of a longer and wrong one.
    final = 0 if trace and trace[-1].flaw is Flaw.CUT_OFF else final_reward(trace, gold, vocabulary)
    outcome = settings.format_weight * valid + (1 - settings.format_weight) * final
    outcome += settings.grounding_weight * valid * boxes_reward(trace, gold, vocabulary, settings.iou_threshold)
    if not (valid and final >= settings.right_from):
        return Rewards(kind, valid, final, outcome)
    think, steps = think_reward(trace, gold, vocabulary, settings.bleu_weight), steps_reward(trace, gold, vocabulary)
    return Rewards(kind, valid, final, outcome, settings.process_weight * (think + settings.steps_weight * steps))


def batch_totals(batch: Sequence[Rewards], gate: Gate, settings: RewardSettings) -> tuple[list[float], Gate]:
    """Return each rollout's total reward, and the gate updated by the batch.

    In distributed training, `batch` must hold the rollouts of all the processes together.
    """
    is_open = not settings.gate or gate.opens(fmean(rewards.final for rewards in batch))
    totals = [r.outcome + is_open * r.process * (gate.difficulty(r.kind) if settings.adaptive else 1) for r in batch]
    return totals, gate.after([(rewards.kind.value, rewards.final) for rewards in batch], settings.decay)


def _report_rewards(
    trace: Sequence[Checkpoint], gold: Example, vocabulary: Vocabulary, settings: RewardSettings
) -> Rewards:
    if len(trace) != 2:
        return Rewards(QuestionKind.REPORT, 0, 0, 0)
    report = Sections(trace[0].answer, trace[1].answer, "\n".join(checkpoint.think for checkpoint in trace))
    reference = Sections(gold.targets[0].checkpoint.answer, gold.targets[-1].checkpoint.answer)
    parts = (format_reward(trace), accuracy_reward(report, reference, vocabulary), coherence_reward(report, vocabulary))
    outcome = sum(weight * part for weight, part in zip(settings.report_weights, parts, strict=True))
    return Rewards(QuestionKind.REPORT, parts[0], parts[1], outcome)
