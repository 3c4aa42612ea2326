"""A figure with its interval, and its change between two models. It needs no statistics, so a page can show it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval, which one patient cannot give. `value` is None where the measure is undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    cases: int = 0
    patients: int = 0


@dataclass(frozen=True)
class Change:
    """`difference` is after less before."""

    title: str
    before: float
    after: float
    difference: Estimate
    is_worse: bool


@dataclass(frozen=True)
class Comparison:
    overall: dict[str, Change]
    per_finding: dict[str, dict[str, Change]]

    @property
    def worse_findings(self) -> list[str]:
        return [name for name, changes in self.per_finding.items() if any(c.is_worse for c in changes.values())]
