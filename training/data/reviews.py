"""Gathering the signed reviews that may be trained on, and counting those that may not."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.cases.store.films import has_damaged_film
from cxmind.errors import NotFound
from cxmind.models.recorded import Recorded
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.always_accepting import always_accepting_readers
from cxmind.review.merging import Merged, merged_reviews
from cxmind.review.progress import catch_up
from cxmind.review.store.summaries import held_out_signatures
from cxmind.studies.store import studied_patients
from cxmind.team.selecting import Selection, chooser, matcher
from cxmind.workspace.workspace import Workspace
from training.data.examples import Example, Weights, Wording
from training.data.merged import as_example
from training.data.pairs import Pair, pairs_of
from training.recipes import Disagreement


@dataclass(frozen=True)
class LeftOut:
    """Counts of what was left out of the training data, by the cause.

    `held_out` counts reviews of patients who are held out or in a study, `unselected` reviews outside the selection,
    and `always_accepted` reviews by a reader who accepts what colleagues correct.

    `undecided` counts questions with nothing decided, and `held_back` questions with a damaged film. `tied_steps`
    counts single steps that wait for a ruling.
    """

    held_out: int = 0
    unselected: int = 0
    undecided: int = 0
    held_back: int = 0
    tied_steps: int = 0
    always_accepted: int = 0

    def __str__(self) -> str:
        counts = {
            "of held-out patients": self.held_out,
            "with nothing decided": self.undecided,
            "outside the selection": self.unselected or None,
            "by a reader who accepts what colleagues correct": self.always_accepted or None,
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

    def selected() -> Iterator[Merged]:
        excluded_readers = always_accepting_readers(workspace)
        studied, matches = studied_patients(workspace), matcher(workspace, selection)
        count["held_out"] = sum(matches(*one) for one in held_out_signatures(workspace))
        for whole in merged_reviews(workspace, Split.TRAIN):
            if whole.patient_id in studied:
                count["held_out"] += sum(matches(r.case_id, r.user_id, r.first_signed) for r in whole.reviews)
                continue
            reviews = tuple(r for r in whole.reviews if is_selected(r.case_id, r.user_id, r.first_signed))
            count["unselected"] += len(whole.reviews) - len(reviews)
            merged = replace(whole, reviews=reviews).without(excluded_readers)
            count["always_accepted"] += len(reviews) - len(merged.reviews)
            yield from merged.by_model()

    with workspace.snapshot():
        for merged in selected():
            example = replace(as_example(merged, vocabulary, disagreement), wording=_wording(workspace, merged))
            if has_damaged_film(workspace, (shown.image_id for shown in example.context.images)):
                count["held_back"] += 1
            elif example.absent or any(target.weights != Weights() for target in example.targets):
                examples.append(example)
                pairs += pairs_of(workspace, merged, example, vocabulary) if with_pairs else ()
                count["tied_steps"] += len(
                    merged.unsettled if disagreement is Disagreement.ADJUDICATE else merged.contested
                )
            else:
                count.update(undecided=1, tied_steps=len(merged.unsettled))
    return Gathered(tuple(examples), tuple(pairs), LeftOut(**count))


def _wording(workspace: Workspace, merged: Merged) -> Wording | None:
    if not (model := merged.reviews[0].model):
        return None
    try:
        place, _, recording = Recorded(workspace, model).find(merged.context, merged.question)
    except NotFound:  # the reader read the film with no output beside it
        return None
    return Wording(model, recording.form, place)
