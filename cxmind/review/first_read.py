"""Carrying a reader's own first read into the model's reading of the case.

This waits until the model has finished, so that what the model missed does not depend on how quick the reader was.
"""

from dataclasses import replace

from cxmind.reasoning.boxes import Box, same_places
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.steps import DIFFERENTIAL, Step, StepKind
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.acts import Act, Action, Edit
from cxmind.review.opening import apply_decision
from cxmind.review.store import reviews as store
from cxmind.workspace.workspace import Workspace


def carry_over(workspace: Workspace, review_id: int) -> None:
    """Apply the reader's first read to the model's reading, as added findings and corrections.

    The findings that the model did not test are added, and the reader's boxes take the place of the model's. Where the
    model tested a finding that the reader did not box, its checkpoint is left for the reader to decide. Nothing is done
    if the review already has decisions.
    """
    review, vocabulary = store.load_review(workspace, review_id), load_vocabulary(workspace.folder)
    first_read = review.last(Action.FIRST_READ)
    if first_read is None or review.decisions:
        return
    own = [(vocabulary.understood(edit.finding), edit) for edit in first_read.act.findings if edit.finding]
    places = {step: place for place, step in enumerate(review.entries)}
    planned, is_listed = review.reading.trace.steps, DIFFERENTIAL in review.entries
    # From the last step back, since a correction has the model write the undecided steps after it again.
    own.sort(key=lambda pair: -places.get(Step(StepKind.FINDING, pair[0].name), len(places)))
    for index, (finding, edit) in enumerate(own):
        step, key = Step(StepKind.FINDING, finding.name), f"{first_read.act.key[:56]}-{index}"
        review = store.load_review(workspace, review_id)
        entry = review.entries.get(step)
        if entry is None or review.decision_on(entry):
            act, is_at_fault = Act(key, Action.ADD, edit=edit), is_listed and step not in planned
        elif edit.boxes and edit.boxes != entry.checkpoint.boxes:
            is_at_fault = not _agrees(entry.checkpoint, edit.boxes)
            change = replace(edit, finding=finding, verdict=edit.verdict or Verdict.PRESENT, think=edit.think or "")
            act = Act(key, Action.CORRECT, (entry.id,), change if is_at_fault else Edit(boxes=edit.boxes))
        else:
            continue
        decisions = apply_decision(workspace, review, act)
        store.record_decisions(workspace, review, (d if is_at_fault else replace(d, reason=None) for d in decisions))


def _agrees(model: Checkpoint, boxes: tuple[Box, ...]) -> bool:
    return model.verdict is Verdict.PRESENT and same_places(model.boxes, boxes)
