"""Merging several readers' signed reviews of one question, by majority vote or by a coordinator's ruling."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from statistics import fmean

from cxmind.cases.records import Split
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.describing import not_assessed
from cxmind.review.differences import Kind, differing_details
from cxmind.review.entries import Entry
from cxmind.review.rulings import Ruling
from cxmind.review.state import Review, ReviewStatus
from cxmind.review.store import reviews as store
from cxmind.review.votes import Opinion, majority, opinion_of, verdicts_on, vote_on
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Merged:
    """The signed reviews of one question about one case, combined by their votes and any rulings.

    `others` are reviews of other models' answers to the same question. They vote, but have no part in the trace. A
    reader who has reviewed several models' answers has one vote on a step: the one that they signed first.
    """

    patient_id: int
    reviews: tuple[Review, ...]
    rulings: dict[Step, Ruling]
    others: tuple[Review, ...] = ()

    @property
    def question(self) -> Question:
        return self.reviews[0].question

    @property
    def adjudicated(self) -> dict[Step, Verdict]:
        return {step: ruling.verdict for step, ruling in self.rulings.items() if step.has_verdict}

    @cached_property
    def context(self) -> Context:
        """The images and notes that the reviews share, taken from the reader who had the most images."""
        return max((review.reading.context for review in self.reviews), key=lambda context: len(context.images))

    @cached_property
    def _voters(self) -> dict[int, list[tuple[Review, Opinion]]]:
        """Each reader's reviews with their opinions, in the order of signing, by the reader's id."""
        found = defaultdict[int, list[tuple[Review, Opinion]]](list)
        for review in sorted((*self.reviews, *self.others), key=lambda one: (one.user_id, one.first_signed)):
            found[review.user_id].append((review, opinion_of(review)))
        return found

    def _counted(self, step: Step) -> dict[int, Verdict | None]:
        """Return each counted reader's verdict on a step by their id, with None for one silent on the finding."""
        counted: dict[int, Verdict | None] = {}
        for reader, own in self._voters.items():
            if step.kind is StepKind.FINDING:
                said = verdicts_on(step.subject, (opinion for _, opinion in own))
            else:
                votes = (vote_on(review, review.entries[step]) for review, _ in own if step in review.entries)
                said = [vote.verdict for vote in votes if vote]
            if said:
                counted[reader] = next(filter(None, said), None)
        return counted

    @cached_property
    def votes(self) -> dict[Step, dict[int, Verdict]]:
        """The verdicts that readers gave on each step, by the reader's id."""
        everybody = (*self.reviews, *self.others)
        steps = dict.fromkeys(step for review in everybody for step in review.entries if step.has_verdict)
        cast = {step: {reader: one for reader, one in self._counted(step).items() if one} for step in steps}
        return {step: votes for step, votes in cast.items() if votes}

    @cached_property
    def verdicts(self) -> dict[Step, Verdict]:
        """Each step's settled verdict, by ruling or else by majority. A step that stays open is left out."""
        majorities = {step: majority(list(self._counted(step).values())) for step in self.votes}
        return {step: verdict for step, verdict in majorities.items() if verdict} | self.adjudicated

    @property
    def disputed(self) -> list[Step]:
        return [step for step in self.votes if step not in self.verdicts]

    @cached_property
    def contested(self) -> dict[Step, list[Kind]]:
        """The steps on whose details or wording readers differ, each with the kinds of difference.

        Only steps whose verdict is settled, or that take no verdict, are included.
        """
        steps = dict.fromkeys(step for review in self.reviews for step in review.entries)
        return {step: kinds for step in steps if (kinds := self._differences_on(step))}

    @property
    def unsettled(self) -> list[Step]:
        """The steps that wait for a ruling."""
        return [*self.disputed, *self.contested]

    def backers(self, step: Step) -> list[tuple[Review, Entry]]:
        """Return the reviews that agree with a step's settled verdict, each with its entry for the step.

        For a step that takes no verdict, they are all that decided it. If a ruling chose one of those reviews, only
        that one is returned.
        """
        decided = [(r, entry) for r in self.reviews if (entry := r.entries.get(step)) and r.decision_on(entry)]
        if step.has_verdict:
            verdict = self.verdicts.get(step)
            decided = [(review, entry) for review, entry in decided if verdict and entry.checkpoint.verdict is verdict]
        ruling = self.rulings.get(step)
        return [pair for pair in decided if ruling and pair[0].id == ruling.review_id] or decided

    def placed(self, review: Review, boxes: Sequence[Box]) -> tuple[Box, ...]:
        """Return a review's boxes renumbered for the shared images, whose order can differ between readers."""
        places = {shown.image_id: index for index, shown in enumerate(self.context.images)}
        moved = ((box, places.get(review.reading.context.images[box.image].image_id)) for box in boxes)
        return tuple(replace(box, image=place) for box, place in moved if place is not None)

    def _differences_on(self, step: Step) -> list[Kind]:
        if len(backers := self.backers(step)) < 2:
            return []
        if step.is_free_text:
            said = {(r.model, None if one.struck else " ".join(one.checkpoint.answer.split())) for r, one in backers}
            return [Kind.WORDS] if len(said) > len({model for model, _ in said}) else []
        if self.verdicts.get(step) in (None, Verdict.ABSENT):
            return []
        votes = {review.user_id: (review, vote_on(review, entry)) for review, entry in backers}.values()
        return differing_details(
            [replace(vote, boxes=self.placed(review, vote.boxes)) for review, vote in votes if vote]
        )

    def by_model(self) -> list["Merged"]:
        """Split the reviews by model: one group for the live model, and one for each recorded model."""
        return [
            replace(
                self,
                reviews=tuple(r for r in self.reviews if r.model == model),
                others=tuple(r for r in self.reviews if r.model != model),
            )
            for model in dict.fromkeys(review.model for review in self.reviews)
        ]

    def without(self, readers: Container[int]) -> "Merged":
        return replace(self, reviews=tuple(review for review in self.reviews if review.user_id not in readers))

    def absent(self, vocabulary: Vocabulary) -> list[str]:
        """Return the findings taken as absent: no reader voted on them, and one affirmed “nothing else”."""
        affirming = next((review for review in self.reviews if review.affirms_nothing_else), None)
        silent = not_assessed(affirming, vocabulary) if affirming else []
        spoken = {step.subject for step in (*self.votes, *self.adjudicated) if step.kind is StepKind.FINDING}
        spoken |= {name for review in self.reviews for name in review.implied}
        return [name for name in silent if name not in spoken]

    def support(self, vocabulary: Vocabulary) -> dict[str, float]:
        """Return each settled finding's soft label: the share of readers who call it present.

        Unsure readers are not counted, and a finding that has been ruled on has 0 or 1.
        """
        shares = dict.fromkeys(self.absent(vocabulary), 0.0)
        for step in (step for step in self.verdicts if step.kind is StepKind.FINDING):
            votes = [self.adjudicated[step]] if step in self.adjudicated else self.votes[step].values()
            if sure := [vote is Verdict.PRESENT for vote in votes if vote is not Verdict.UNSURE]:
                shares[step.subject] = fmean(sure)
        # A reader who has refined a finding to one of its kinds has affirmed the finding too.
        implied = {
            wider: share
            for name, share in sorted(shares.items(), key=itemgetter(1))
            if share
            for wider in vocabulary.ancestors(name)
        }
        return implied | shares


def merged_reviews(workspace: Workspace, split: Split | None = None) -> Iterator[Merged]:
    """Yield the merged signed reviews of each question of each case."""
    for patient_id, ids in store.signed_groups(workspace, split):
        yield from merged_by_question(workspace, patient_id, [store.load_review(workspace, one) for one in ids])


def merged_by_question(workspace: Workspace, patient_id: int, reviews: Sequence[Review]) -> list[Merged]:
    """Merge the signed ones among a case's reviews, question by question."""
    groups: dict[Question, list[Review]] = defaultdict(list)
    for review in (review for review in reviews if review.status is ReviewStatus.SIGNED):
        groups[review.question].append(review)
    return [
        Merged(patient_id, tuple(own), store.rulings(workspace, own[0].case_id, asked)) for asked, own in groups.items()
    ]
