"""What guided decoding needs from a model, wherever the model runs.

Every call is complete in itself: it is given the images and all the text. A cache only makes it faster.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Protocol

from cxmind.imaging.rendering import Picture


@dataclass(frozen=True)
class Prompt:
    """The user's turn: the images, then the text."""

    pictures: tuple[Picture, ...]
    text: str


@dataclass(frozen=True)
class Limits:
    """The constraints on one stretch of generated text, which is at most `tokens` long.

    For its first `prose` tokens the model may neither stop nor open a tag. Only some servers take a `grammar`.
    """

    tokens: int
    prose: int = 0
    repetition_penalty: float = 1
    grammar: str = ""


class Engine(Protocol):
    @property
    def continues(self) -> bool:
        """Whether the engine can continue a partly written answer. If not, that answer is quoted in the prompt."""

    def write(self, prompt: Prompt, prefix: str, limits: Limits) -> Generator[str, None, None]:
        """The greedy continuation of an answer that begins with `prefix`, about a token at a time.

        Closing the generator cancels the work.
        """

    def choose(self, prompt: Prompt, prefix: str, options: Sequence[str]) -> str | None:
        """The option that the model continues with; None if it cannot be held to one. No option begins another."""

    def affirm(self, pictures: tuple[Picture, ...], questions: Sequence[str]) -> Sequence[float | None]:
        """For each question, the probability of "Yes" against "No"; None where the engine cannot tell."""

    def forget(self) -> None:
        """Drops everything that is cached, for when a patient is erased."""
