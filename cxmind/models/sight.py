"""What a version's read-out makes of a film. It needs no torch."""

from dataclasses import dataclass

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.placing import named_by_region
from cxmind.reasoning.regions import LUNGS

# The read-out's share of a finding's logit; the rest is the language model's answer to the direct question.
SHARE = 0.3


@dataclass(frozen=True)
class Sight:
    """`boxes` has each finding's places, the plainest first, and each lung's. `strangeness` says how the film is
    unlike those that the version was trained on, if it is."""

    logits: dict[str, float]
    boxes: dict[str, tuple[Box, ...]]
    strangeness: str = ""

    @property
    def lungs(self) -> dict[str, Box]:
        return {name: self.boxes[name][0] for name in LUNGS if self.boxes.get(name)}

    def places(self, finding: str) -> tuple[Box, ...]:
        return named_by_region(self.boxes.get(finding, ()), finding, self.lungs)
