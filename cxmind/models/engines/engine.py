"""The interface through which guided decoding calls a language model, local or on a server.

Calls are stateless: each is given the images and all the text. A cache only makes them faster.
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
        """Return the option with which the model continues `prefix`, or None if it cannot be made to pick one.

        No option may be a prefix of another.
        """

    def affirm(self, pictures: tuple[Picture, ...], questions: Sequence[str]) -> Sequence[float | None]:
        """For each question, the probability of "Yes" against "No"; None where the engine cannot tell."""

    def forget(self) -> None:
        """Drops everything that is cached, for when a patient is erased."""
