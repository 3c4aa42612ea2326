"""Distilling a detector into a language model, so that its traces give the same candidates and verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cxmind.errors import InvalidInput
from cxmind.imaging.rendering import Picture
from cxmind.models.profiles import Profile
from cxmind.reasoning.stances import Stance
from training.data.cold_start import Writer
from training.data.conversations import Conversation, Span, conversations


def distilled(writer: Writer, pictures: Sequence[Picture], profile: Profile) -> Iterator[Conversation]:
    """Yield the conversations that distil a detector's diagnosis of a film: the whole trace, then each choice.

    The choices are the list of candidates and each verdict. In a conversation of its own, a choice weighs far more in
    the loss. A verdict's soft target is the detector's probability, which says more about a film than its label does.
    These conversations share the trace's prefix, so when packed with it they add no token.
    """
    if not writer.detections:
        raise InvalidInput(
            f"{writer.film.source} cannot be distilled: the tower or read-out stage before did not train on it."
        )
    example = writer.likeliest_diagnosis()

    def told(steps: int) -> Conversation:
        return next(conversations(replace(example, targets=example.targets[:steps]), pictures, profile))

    yield told(len(example.targets))
    listed, candidates = told(1), example.targets[0].checkpoint.answer
    yield replace(listed, spans=(Span(listed.answer.rpartition(candidates)[0], 0), Span(candidates, 1)))
    for steps, target in enumerate(example.targets[1:-1], 2):
        before = Span(told(steps).answer.rpartition(f"{target.step.subject}:")[0] + f"{target.step.subject}:", 0)
        probability = writer.detections[target.step.subject].probability
        for stance, share in ((Stance.CERTAIN, probability), (Stance.NOT_SEEN, 1 - probability)):
            if share:
                yield Conversation(listed.prompt, (before, Span(f" {stance}", share)), 0, is_verdict=True)
