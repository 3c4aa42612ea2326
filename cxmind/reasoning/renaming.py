"""Steps and checkpoints with their findings under other names, for when the list of findings has changed."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.steps import DIFFERENTIAL_OPENING, Step, StepKind, read_candidates, write_candidates
from cxmind.reasoning.vocabulary import Vocabulary

Names = Mapping[str, str]


def listed_names(names: Iterable[str], vocabulary: Vocabulary) -> dict[str, str]:
    """Map each name to the vocabulary's name for it, where the two differ.

    Names that would merge into one are left out, and so stay as they are.
    """
    listed = {name: vocabulary.listed(name) or name for name in names}
    uses = Counter(listed.values())
    return {name: new for name, new in listed.items() if new != name and uses[new] == 1}


def renamed_step(step: Step, names: Names) -> Step:
    return replace(step, subject=names.get(step.subject, step.subject)) if step.kind is StepKind.FINDING else step


def renamed_answer(step: Step, answer: str, names: Names) -> str:
    if step.kind is StepKind.DIFFERENTIAL and answer.startswith(DIFFERENTIAL_OPENING):
        return write_candidates(names.get(name, name) for name in read_candidates(answer))
    if step.kind is StepKind.SUMMARY:
        items = (item.partition(" ❓") for item in answer.split(", "))
        return ", ".join(names.get(name, name) + mark for name, mark, _ in items)
    if step.kind is StepKind.FINDING and answer.startswith(step.subject):
        return names.get(step.subject, step.subject) + answer.removeprefix(step.subject)
    return answer


def renamed(step: Step, checkpoint: Checkpoint, names: Names) -> tuple[Step, Checkpoint]:
    """Return the step and its checkpoint with their findings renamed. The reasoning keeps its words."""
    answer, argued, implied = (
        renamed_answer(step, one, names) for one in (checkpoint.answer, checkpoint.argued, checkpoint.implied)
    )
    return renamed_step(step, names), replace(checkpoint, answer=answer, argued=argued, implied=implied)


def renamed_steps(written: Mapping[Step, Checkpoint], names: Names) -> dict[Step, Checkpoint]:
    return dict(renamed(step, checkpoint, names) for step, checkpoint in written.items())
