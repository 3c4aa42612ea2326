"""What a reward function outside this app needs to score a rollout. An export holds it as each row's ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from cxmind.reasoning.boxes import Frame
from cxmind.reasoning.context import Context
from cxmind.reasoning.outputs.forms import Form
from cxmind.reasoning.shapes import Shape
from cxmind.reasoning.vocabulary import Vocabulary
from training.data.examples import Example


@dataclass(frozen=True)
class Gold:
    """An exported row's ground truth: its example, and what is needed to parse a rollout.

    `form` is the output format of a model that writes freely in a format of its own, or else None. `synonyms` maps each
    finding in the vocabulary to its synonyms.
    """

    example: Example
    frames: tuple[Frame, ...]
    shape: Shape
    form: Form | None
    synonyms: dict[str, tuple[str, ...]]

    @classmethod
    def of(
        cls, example: Example, frames: Sequence[Frame], shape: Shape, form: Form | None, vocabulary: Vocabulary
    ) -> Self:
        bare = replace(example, context=Context(()), reviews=(), wording=None)
        return cls(
            bare, tuple(frames), shape, form, {name: term.synonyms for name, term in vocabulary.findings.items()}
        )
