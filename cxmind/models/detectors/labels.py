"""Mapping a model's own class labels to the names in the list of findings."""

from collections.abc import Iterable
from dataclasses import replace

from cxmind.errors import ModelError
from cxmind.models.model import Detections
from cxmind.reasoning.findings import means_normal
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.words import in_series

_MOST_NAMED = 12


class Labels:
    def __init__(self, labels: Iterable[str], vocabulary: Vocabulary) -> None:
        meant = {label: vocabulary.listed(label.replace("_", " ").strip()) for label in labels if label.strip()}
        self._findings = {label: finding for label, finding in meant.items() if finding}
        self._unlisted = [f"“{one}”" for one in meant if not (meant[one] or means_normal(one.replace("_", " ")))]
        self.findings = tuple(dict.fromkeys(self._findings.values()))

    @property
    def notes(self) -> tuple[str, ...]:
        return (f"The list of findings lacks these labels, so they are left out: {self._named}.",) * bool(
            self._unlisted
        )

    def require_some(self, model: str) -> None:
        if not self.findings:
            raise ModelError(
                f"None of the labels of {model} is a listed finding: {self._named}. Add them to the list as synonyms."
            )

    def listed(self, seen: Detections) -> Detections:
        """Return the detections with each label renamed to the listed finding that it means.

        Where several labels mean one finding, the likeliest counts.
        """
        labels = sorted(sorted(seen.probabilities.keys() & self._findings.keys()), key=seen.probabilities.__getitem__)
        best = {self._findings[label]: label for label in labels}
        boxes = {name: seen.boxes.get(label, ()) for name, label in best.items()}
        heat = {name: seen.heat.get(label, "") for name, label in best.items()}
        probabilities = {name: seen.probabilities[label] for name, label in best.items()}
        return replace(seen, probabilities=probabilities, boxes=boxes, heat=heat)

    @property
    def _named(self) -> str:
        more = len(self._unlisted) - _MOST_NAMED
        return in_series([*self._unlisted[:_MOST_NAMED], *[f"{more} more"] * (more > 0)] or ["it has none"])
