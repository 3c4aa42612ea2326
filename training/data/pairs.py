"""Preference pairs: what the model wrote at a step, and the reader's correction of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cxmind.reasoning.steps import SUMMARY
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.entries import Entry
from cxmind.review.merging import Merged
from cxmind.review.state import Review
from cxmind.review.store.reviews import every_entry
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace
from training.data.examples import Example, Target, Weights
from training.data.merged import taken

_SHOWN = Weights(1, 1, 1)


@dataclass(frozen=True)
class Pair:
    """A preference pair: the reader's version of a step is chosen, and the model's is rejected.

    `before` holds the earlier steps, which both share. For a finding that the model missed, the rejected step is the
    model's final answer.
    """

    before: Example
    chosen: Target
    rejected: Target
    reason: str
    matters: bool
    case_id: int
    model: str

    @property
    def case(self) -> str:
        return case_number(self.case_id)


def pairs_of(workspace: Workspace, merged: Merged, example: Example, vocabulary: Vocabulary) -> Iterator[Pair]:
    """Yield a preference pair for each corrected step whose undisputed parts differ from what the model wrote."""
    earlier = list[Target]()
    for chosen in (target.unmasked() for target in example.targets if target.weights.answer):
        source = taken(merged, chosen.step, vocabulary) if chosen.is_correction else None
        decision = source.review.decision_on(source.entry) if source and not source.entry.beside else None
        original = _models_own(source.review, source.entry, every_entry(workspace, source.review)) if source else None
        if source and decision and original:
            boxes = merged.placed(source.review, original.checkpoint.boxes)
            rejected = Target(original.step, replace(original.checkpoint, boxes=boxes), _SHOWN)
            if _goes_against(chosen, rejected):
                before = replace(example, targets=tuple(earlier), reviews=(source.review.id,), absent=(), support=())
                reason, model = decision.reason or "unsure", original.model_version or ""
                yield Pair(before, chosen, rejected, reason, bool(decision.matters), source.review.case_id, model)
        earlier.append(chosen)


def _goes_against(chosen: Target, rejected: Target) -> bool:
    """Return whether the chosen step has another answer, other reasoning or other boxes than the rejected one.

    A step that merely lacks what readers dispute is no better than the model's.
    """
    ours, theirs = chosen.checkpoint, rejected.checkpoint
    return ours.answer != theirs.answer or ours.think not in ("", theirs.think) or ours.boxes not in ((), theirs.boxes)


def _models_own(review: Review, entry: Entry, entries: dict[str, Entry]) -> Entry | None:
    replaced = {decision.result_id: decision.checkpoint_id for decision in review.standing if decision.result_id}
    while entry.model_version is None and (earlier := replaced.get(entry.id)):
        entry = entries[earlier]
    found = entry if entry.model_version else review.first.trace.entries.get(SUMMARY)
    return found if found and found.model_version else None
