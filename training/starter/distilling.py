"""Teaching a language model to make a detector's choices in its own traces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cxmind.errors import InvalidInput
from cxmind.imaging.rendering import Picture
from cxmind.models.profiles import Profile
from cxmind.reasoning.stances import Stance
from training.data.cold_start import Writer
from training.data.conversations import Conversation, Span, conversations


def distilled(writer: Writer, pictures: Sequence[Picture], profile: Profile) -> Iterator[Conversation]:
    """Yield a film's diagnosis, and then each choice in it as a conversation of its own, which weighs far more.

    The choices are the list of candidates, and each verdict, which is taught with the detector's probability. That
    says more about a film than its label does. Packed beside the whole trace, they add no token to it.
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
