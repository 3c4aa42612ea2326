"""Preference pairs: what the model wrote at a step, and what the reader made of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cxmind.reasoning.steps import SUMMARY
from cxmind.review.entries import Entry
from cxmind.review.merging import Merged
from cxmind.review.state import Review
from cxmind.review.store.reviews import every_entry
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace
from training.data.examples import Example, Target, Weights

_SHOWN = Weights(1, 1, 1)


@dataclass(frozen=True)
class Pair:
    """`before` has the steps that both share. The model's answer to a finding that it missed is its final one."""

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


def pairs_of(workspace: Workspace, merged: Merged, example: Example) -> Iterator[Pair]:
    """One for each correction, unless the other readers, or a ruling, went against it."""
    for review in merged.reviews:
        entries, earlier = every_entry(workspace, review.id), list[Target]()
        for step, entry in review.entries.items():
            decision, own = review.decision_on(entry), _target(entry)
            is_upheld = not step.has_verdict or merged.verdicts.get(step) is entry.checkpoint.verdict
            original = _models_own(review, entry, entries) if decision and decision.result_id and is_upheld else None
            if decision and original and not entry.struck:
                before = replace(
                    example,
                    context=review.reading.context,
                    targets=tuple(earlier),
                    reviews=(review.id,),
                    absent=(),
                    support=(),
                )
                reason, model = decision.reason or "unsure", original.model_version or ""
                yield Pair(before, own, _target(original), reason, bool(decision.matters), review.case_id, model)
            earlier += [own] if entry.spoken(review.question) else []


def _target(entry: Entry) -> Target:
    checkpoint = entry.checkpoint if entry.reasoning_stands else replace(entry.checkpoint, think="")
    return Target(entry.step, checkpoint, _SHOWN)


def _models_own(review: Review, entry: Entry, entries: dict[str, Entry]) -> Entry | None:
    replaced = {decision.result_id: decision.checkpoint_id for decision in review.standing if decision.result_id}
    while entry.model_version is None and (earlier := replaced.get(entry.id)):
        entry = entries[earlier]
    found = entry if entry.model_version else review.first.trace.entries.get(SUMMARY)
    return found if found and found.model_version else None
