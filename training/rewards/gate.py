"""CX-Mind's gate: process rewards are paid only while a batch does better than the batches before it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Self

_LEAST_GAIN = 0.005


@dataclass(frozen=True)
class Gate:
    """The gate's state: the moving average of the final-answer reward, overall and by kind of question.

    `stalled` counts the batches since the average last rose to a new best.

    >>> gate = Gate().after([("yes_no", 0.5)], decay=0.8)
    >>> Gate().opens(0.0), gate.opens(0.5), gate.opens(0.6), gate.after([("yes_no", 1.0)], decay=0.8).average
    (True, False, True, 0.6)
    """

    average: float | None = None
    by_kind: dict[str, float] = field(default_factory=dict)
    best: float = -1
    stalled: int = 0

    def opens(self, accuracy: float) -> bool:
        """Return whether a batch with this accuracy beats the moving average, and so earns the process rewards.

        Call this before `after` has added the batch to the average.
        """
        return self.average is None or accuracy > self.average

    def after(self, results: Sequence[tuple[str, float]], decay: float) -> Self:
        """Return the gate with its averages updated by one batch.

        `results` has each rollout's kind of question and its final-answer reward.
        """

        def moved(old: float | None, values: list[float]) -> float:
            return fmean(values) if old is None else round(decay * old + (1 - decay) * fmean(values), 12)

        average = moved(self.average, [value for _, value in results])
        kinds = {kind: moved(self.by_kind.get(kind), [v for k, v in results if k == kind]) for kind, _ in results}
        moving = replace(self, average=average, by_kind=self.by_kind | kinds, stalled=self.stalled + 1)
        return replace(moving, best=average, stalled=0) if average >= self.best + _LEAST_GAIN else moving

    def difficulty(self, kind: str) -> float:
        """A factor for the process rewards, from 0 on a mastered kind of question to 2 on one that is never right."""
        return 2 * (1 - self.by_kind.get(kind, 0.5))
