"""Several readers' signed reviews of one question as one: by majority, or else by adjudication."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from cxmind.accounts.access import require_administrator
from cxmind.accounts.store import get_user
from cxmind.accounts.users import User
from cxmind.cases.records import Split, case_number
from cxmind.errors import Conflict
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Vocabulary
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.review import store
from cxmind.review.describing import not_assessed, title
from cxmind.review.progress import affirms_nothing_else
from cxmind.review.state import Review
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Merged:
    patient_id: int
    reviews: tuple[Review, ...]
    adjudicated: dict[Step, Verdict]

    @property
    def question(self) -> Question:
        return self.reviews[0].question

    @cached_property
    def votes(self) -> dict[Step, dict[int, Verdict]]:
        """By reader. An undecided step is no vote, and silence is one only if the reader affirmed nothing else."""
        steps = dict.fromkeys(step for review in self.reviews for step in review.entries if step.has_verdict)
        cast = {step: {r.user_id: vote for r in self.reviews if (vote := _vote(r, step))} for step in steps}
        return {step: votes for step, votes in cast.items() if votes}

    @cached_property
    def verdicts(self) -> dict[Step, Verdict]:
        """An unsure reader abstains, unless all are unsure. A step on which the rest are tied is left out."""
        settled = {}
        for step, votes in self.votes.items():
            count = Counter(votes.values())
            if count[Verdict.PRESENT] != count[Verdict.ABSENT]:
                settled[step] = max((Verdict.PRESENT, Verdict.ABSENT), key=lambda verdict: count[verdict])
            elif not count[Verdict.PRESENT]:
                settled[step] = Verdict.UNSURE
        return settled | {step: verdict for step, verdict in self.adjudicated.items() if step in self.votes}

    @property
    def disputed(self) -> list[Step]:
        return [step for step in self.votes if step not in self.verdicts]

    def absent(self, vocabulary: Vocabulary) -> list[str]:
        """The findings that no review tests, if a reader has affirmed that there is nothing else."""
        affirming = next(filter(affirms_nothing_else, self.reviews), None)
        silent = not_assessed(affirming, vocabulary) if affirming else []
        return [name for name in silent if Step(StepKind.FINDING, name) not in self.votes]


@dataclass(frozen=True)
class Dispute:
    case_id: int
    number: str
    question: Question
    step: Step
    title: str
    votes: dict[str, Verdict]


def merged_reviews(workspace: Workspace, split: Split | None = None, *, only_shared: bool = False) -> list[Merged]:
    """One for each question of each case that has been signed; with `only_shared`, signed by several readers."""
    merged = []
    for patient_id, ids in store.signed_groups(workspace, split, 2 if only_shared else 1):
        reviews = tuple(store.load_review(workspace, review_id) for review_id in ids)
        merged.append(Merged(patient_id, reviews, store.rulings(workspace, reviews[0].case_id, reviews[0].question)))
    return merged


def disputes(workspace: Workspace, user: User) -> list[Dispute]:
    """The adjudication queue."""
    require_administrator(user, "see where readers disagree")
    with workspace.snapshot():
        return [
            Dispute(
                merged.reviews[0].case_id,
                case_number(merged.reviews[0].case_id),
                merged.question,
                step,
                title(step, merged.question, None),
                {get_user(workspace, reader).name: vote for reader, vote in merged.votes[step].items()},
            )
            for merged in merged_reviews(workspace, only_shared=True)
            for step in merged.disputed
        ]


def adjudicate(
    workspace: Workspace, user: User, case_id: int, question: Question, step: Step, verdict: Verdict
) -> None:
    with workspace.writing():
        if not any((d.case_id, d.question, d.step) == (case_id, question, step) for d in disputes(workspace, user)):
            raise Conflict(f"The readers of case {case_number(case_id)} are not in dispute over that.")
        store.insert_ruling(workspace, user, case_id, question, step, verdict)


def _vote(review: Review, step: Step) -> Verdict | None:
    entry = review.entries.get(step)
    if entry is None:
        return Verdict.ABSENT if step.kind is StepKind.FINDING and affirms_nothing_else(review) else None
    return entry.checkpoint.verdict if review.decision_on(entry) else None
