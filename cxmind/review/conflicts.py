"""Where a model's later steps contradict what the reader has said."""

from collections.abc import Iterator

from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.mentions import affirmed, find_mentions, stated
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.subjects import subject_of
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.entries import Entry
from cxmind.review.state import Review


def conflicts(review: Review, vocabulary: Vocabulary) -> dict[Step, tuple[str, ...]]:
    """Return, for each step, the findings on which the model contradicts what the reader said earlier.

    A recorded model's output is never rewritten, so its steps that come before the reader's correction count too.
    """
    own = {
        step: _readers_claims(review, one, vocabulary) for step, one in review.entries.items() if not one.model_version
    }
    said, found = {name: value for claims in own.values() for name, value in claims.items() if review.model}, {}
    for step, entry in review.entries.items():
        claims = _models_claims(entry, vocabulary) if said else ()
        if names := tuple(dict.fromkeys(name for name, value in claims if said.get(name, value) != value)):
            found[step] = names
        said |= own.get(step, {})
    return found


def _models_claims(entry: Entry, vocabulary: Vocabulary) -> Iterator[tuple[str, bool]]:
    """Yield each finding that the model affirms or denies in an entry, with whether it is called present.

    A step's reasoning names the finding under test before coming to a verdict, so for that finding only the verdict
    counts.
    """
    checkpoint, step = entry.checkpoint, entry.step
    think = checkpoint.think if entry.reasoning_stands and not entry.reader_reasoning else ""
    answer = checkpoint.answer if entry.model_version and step.is_free_text else ""
    for name, mention in stated(f"{think}\n{answer}", vocabulary).items():
        if name != step.subject:
            yield name, mention.is_present
    if (
        entry.model_version
        and step.kind is StepKind.FINDING
        and checkpoint.verdict in (Verdict.PRESENT, Verdict.ABSENT)
    ):
        yield step.subject, checkpoint.verdict is Verdict.PRESENT


def _readers_claims(review: Review, entry: Entry, vocabulary: Vocabulary) -> dict[str, bool]:
    """Return each finding that the reader affirms or denies in an entry, with whether it is called present.

    Taking a finding out of a text that affirmed it counts as denying it.
    """
    checkpoint, step = entry.checkpoint, entry.step
    if step.has_verdict:
        subject = subject_of(review.question, step, vocabulary)
        is_claim = subject and not subject.is_placed and checkpoint.verdict is not Verdict.UNSURE
        return {subject.finding: checkpoint.verdict is Verdict.PRESENT} if subject and is_claim else {}
    first = review.first.trace.written.get(step)
    if not step.is_free_text or entry.struck or (first and first.answer == checkpoint.answer):
        return {}
    removed = dict.fromkeys(affirmed(first.answer, vocabulary) if first else (), False)
    return removed | {name: one.is_present for name, one in find_mentions(checkpoint.answer, vocabulary).items()}
