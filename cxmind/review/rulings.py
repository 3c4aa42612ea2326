"""A coordinator's decision on a step that readers differ on."""

from dataclasses import dataclass

from cxmind.reasoning.checkpoints import Verdict


@dataclass(frozen=True)
class Ruling:
    """A coordinator's verdict on a step, with who gave it and when.

    `review_id` is the review whose side, severity, boxes and words were ruled right, if any was. For a step that has no
    verdict, such as a report's findings, only `review_id` has a meaning.
    """

    verdict: Verdict
    review_id: int | None
    by: str
    time: str
