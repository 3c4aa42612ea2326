"""Everything that was done to a review, in words."""

from dataclasses import dataclass

from cxmind.review.acts import Action, Decision
from cxmind.review.describing import answer_in_words, title
from cxmind.review.entries import Entry
from cxmind.review.state import Review
from cxmind.review.store.reviews import every_entry
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class PastAct:
    time: str
    action: Action
    details: tuple[str, ...]


def history(workspace: Workspace, review: Review) -> list[PastAct]:
    entries = every_entry(workspace, review)

    def said(entry: Entry) -> str:
        words = "struck" if entry.struck else answer_in_words(entry.step, review.question, entry.checkpoint)
        return f"{title(entry.step, review.question, entry.checkpoint)}: {words}"

    def described(decision: Decision) -> str:
        states = dict.fromkeys(said(entries[one]) for one in (decision.checkpoint_id, decision.result_id) if one)
        return " → ".join(states) + (f" ({decision.reason})" if decision.reason else "")

    events = []
    for done in review.history:
        own = (described(decision) for decision in review.decisions if decision.key == done.act.key)
        findings = (str(edit.finding) for edit in done.act.findings)
        events.append(PastAct(done.time, done.act.action, tuple(filter(None, (*own, *findings, done.act.note)))))
    return events
