"""How a stage reports its steps, and how often it saves. It needs no torch, so a page can show it."""

from dataclasses import dataclass

SAVES_PER_STAGE = 10


@dataclass(frozen=True)
class StepRecord:
    stage: str
    step: int
    steps: int
    loss: float | None
    reward: float | None = None
    accuracy: float | None = None
