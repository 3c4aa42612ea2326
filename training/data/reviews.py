"""Signed reviews as examples, by the rules of what a correction means."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import combinations

from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.cases.store.films import has_damaged_film
from cxmind.reasoning.checkpoints import Author, Authorship, Checkpoint, Flaw, Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.findings import Vocabulary, load_vocabulary
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.steps import Step, StepKind, plan
from cxmind.review.acts import Action
from cxmind.review.differences import lie_apart
from cxmind.review.entries import Entry
from cxmind.review.heedless import heedless_readers
from cxmind.review.merging import Merged, merged_reviews
from cxmind.review.progress import catch_up
from cxmind.review.signatures import Vote
from cxmind.review.state import Review
from cxmind.review.store.reviews import count_signed
from cxmind.studies.store import studied_patients
from cxmind.team.selecting import Selection, chooser
from cxmind.workspace.workspace import Workspace
from training.data.examples import ACCEPTED, ACCEPTED_WITH_ALL, OWN, Example, Origin, Target, Weights, made_consistent
from training.data.pairs import Pair, pairs_of
from training.recipes import Disagreement


@dataclass(frozen=True)
class LeftOut:
    """`held_out` counts reviews of patients in another split or a study, `unselected` those outside a selection, and
    `heedless` those whose reader accepts everything.

    `undecided` and `held_back` count questions, and `tied_steps` the steps of the others that wait for a ruling.
    """

    held_out: int = 0
    unselected: int = 0
    undecided: int = 0
    held_back: int = 0
    tied_steps: int = 0
    heedless: int = 0

    def __str__(self) -> str:
        counts = {
            "of held-out patients": self.held_out,
            "with nothing decided": self.undecided,
            "outside the selection": self.unselected or None,
            "by a reader who accepts what colleagues correct": self.heedless or None,
            "with a damaged film": self.held_back or None,
            "single steps on which readers are not agreed": self.tied_steps or None,
        }
        return f"Left out: {', '.join(f'{count} {why}' for why, count in counts.items() if count is not None)}."


@dataclass(frozen=True)
class Gathered:
    examples: tuple[Example, ...]
    pairs: tuple[Pair, ...]
    left_out: LeftOut


def gather(
    workspace: Workspace,
    user: User,
    disagreement: Disagreement = Disagreement.ADJUDICATE,
    selection: Selection = Selection(),  # noqa: B008 (frozen)
    *,
    with_pairs: bool = False,
) -> Gathered:
    is_selected, vocabulary = chooser(workspace, user, selection), load_vocabulary(workspace.folder)
    examples, pairs, count = list[Example](), list[Pair](), Counter[str]()
    catch_up(workspace)
    with workspace.snapshot():
        unheeded = heedless_readers(workspace)
        studied, count["held_out"] = studied_patients(workspace), count_signed(workspace)
        for whole in (merged for merged in merged_reviews(workspace, Split.TRAIN) if merged.patient_id not in studied):
            reviews = tuple(r for r in whole.reviews if is_selected(r.case_id, r.user_id, _first_signed(r)))
            count.update(held_out=-len(whole.reviews), unselected=len(whole.reviews) - len(reviews))
            merged = replace(whole, reviews=reviews).without(unheeded)
            count["heedless"] += len(reviews) - len(merged.reviews)
            if not merged.reviews:
                continue
            example = as_example(merged, vocabulary, disagreement)
            if has_damaged_film(workspace, (shown.image_id for shown in example.context.images)):
                count["held_back"] += 1
            elif example.absent or any(target.weights != Weights() for target in example.targets):
                examples.append(example)
                pairs += pairs_of(workspace, merged, example) if with_pairs else ()
                count["tied_steps"] += len(merged.disputed) if disagreement is Disagreement.ADJUDICATE else 0
            else:
                count.update(undecided=1, tied_steps=len(merged.disputed))
    return Gathered(tuple(examples), tuple(pairs), LeftOut(**count))


def _first_signed(review: Review) -> str:
    return next(done.time for done in review.history if done.act.action is Action.SIGN)


def as_example(merged: Merged, vocabulary: Vocabulary, disagreement: Disagreement) -> Example:
    """Each step is taken from the reader who did the most to it, among those who agree with the settled verdict."""
    context = max((review.reading.context for review in merged.reviews), key=lambda context: len(context.images))
    offers: dict[Step, list[Target]] = defaultdict(list)
    for review in merged.reviews:
        for step, entry in review.entries.items():
            if entry.spoken(review.question) and merged.ruled_reviews.get(step) in (None, review.id):
                offers[step].append(_moved(_target(review, entry, vocabulary), review.reading.context, context))
    targets = {step: _agreed(merged, own, disagreement) for step, own in offers.items()}
    targets |= {step: _settled(step, verdict) for step, verdict in merged.adjudicated.items() if step not in targets}
    if merged.question.kind is not QuestionKind.DIAGNOSIS:
        order = plan(merged.question, {step: target.checkpoint for step, target in targets.items()})
        targets = {step: targets[step] for step in order if step in targets}
    reviews = tuple(review.id for review in merged.reviews)
    return Example(
        f"{'reviews' if len(reviews) > 1 else 'review'} {', '.join(map(str, reviews))}",
        Origin.REVIEWED,
        f"P{merged.patient_id}",
        context,
        merged.question,
        made_consistent(merged.question, targets, OWN),
        tuple(merged.absent(vocabulary)),
        reviews,
        support=tuple((name, share) for name, share in merged.support(vocabulary).items() if 0 < share < 1),
    )


def _agreed(merged: Merged, offers: list[Target], disagreement: Disagreement) -> Target:
    step = offers[0].step
    verdict = merged.verdicts.get(step)
    if step in merged.disputed:
        weight = ACCEPTED if disagreement is Disagreement.UNCERTAIN else 0
        return Target(step, Checkpoint("", step.answer(Verdict.UNSURE)), Weights(answer=weight))
    agreeing = [t for t in offers if verdict is None or (t.checkpoint.verdict is verdict and t.weights.answer)]
    if verdict and not agreeing:  # the majority's verdict was their silence, or an adjudicator gave another
        return _settled(step, verdict)
    best = max(agreeing, key=lambda target: sum(vars(target.weights).values()))
    own = [Vote(Verdict.PRESENT, boxes=target.checkpoint.boxes) for target in agreeing if target.weights.boxes == OWN]
    is_placed_apart = verdict is Verdict.PRESENT and any(lie_apart(*pair) for pair in combinations(own, 2))
    return replace(best, weights=replace(best.weights, boxes=0)) if is_placed_apart else best


def _settled(step: Step, verdict: Verdict) -> Target:
    authors = Authorship(Author.READER, Author.READER, Author.READER)
    return Target(step, Checkpoint("", step.answer(verdict), authors=authors), Weights(answer=ACCEPTED))


def _moved(target: Target, own: Context, shared: Context) -> Target:
    """Boxes name an image by its place, which can differ between readers who opened the case at different times."""
    places = {shown.image_id: index for index, shown in enumerate(shared.images)}
    boxes = ((box, places.get(own.images[box.image].image_id)) for box in target.checkpoint.boxes)
    kept = tuple(replace(box, image=place) for box, place in boxes if place is not None)
    return replace(target, checkpoint=replace(target.checkpoint, boxes=kept))


def _target(review: Review, entry: Entry, vocabulary: Vocabulary) -> Target:
    decision, step = review.decision_on(entry), entry.step
    checkpoint = replace(entry.checkpoint, probability=None)
    if not entry.reasoning_stands:
        checkpoint = replace(checkpoint, think="", boxes=checkpoint.boxes if entry.reader_boxes else ())
        checkpoint = replace(checkpoint, authors=checkpoint.authors and replace(checkpoint.authors, by_rule=()))
    is_doubted = decision is not None and decision.action is Action.UNSURE and not step.has_verdict
    says_nothing = checkpoint.flaw is Flaw.DECLINED or (step.has_verdict and checkpoint.verdict is None)
    if decision is None or is_doubted or entry.struck or says_nothing:
        return Target(step, checkpoint, Weights())
    agreed = ACCEPTED_WITH_ALL if decision.action is Action.ACCEPT_ALL else ACCEPTED
    is_correction = entry.model_version is None
    is_own = (is_correction and checkpoint.verdict is not Verdict.UNSURE) or _was_first_read(review, entry, vocabulary)
    weights = Weights(
        reasoning=0 if not checkpoint.think or checkpoint.flaw else OWN if entry.reader_reasoning else agreed,
        boxes=0 if not checkpoint.boxes else OWN if entry.reader_boxes else agreed,
        answer=OWN if is_own else agreed,
    )
    return Target(step, checkpoint, weights, is_correction)


def _was_first_read(review: Review, entry: Entry, vocabulary: Vocabulary) -> bool:
    """Whether the reader gave this verdict before the model's was revealed."""
    first = review.last(Action.FIRST_READ)
    if first is None or entry.step.kind is not StepKind.FINDING:
        return False
    named = {
        Step(StepKind.FINDING, vocabulary.understood(edit.finding).name): edit.verdict or Verdict.PRESENT
        for edit in first.act.findings
        if edit.finding
    }
    return named.get(entry.step, Verdict.ABSENT if first.act.nothing_else else None) is entry.checkpoint.verdict
