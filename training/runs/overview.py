"""Counts of readers' corrections: since the last training run, and over time."""

from collections import Counter
from dataclasses import dataclass

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.review.progress import catch_up
from cxmind.review.store.summaries import latest_corrections, tallies_since
from cxmind.workspace.workspace import Workspace
from training.runs.store import last_trained_at

_STRETCHES, _SHORTEST, _LONGEST = 20, 5, 50


@dataclass(frozen=True)
class Corrected:
    finding: str
    reason: str
    count: int


@dataclass(frozen=True)
class Backlog:
    """The reviews and corrections that have come in since the last training run.

    `reviews` are those signed since `since`, of which `held_out` will never be trained on.
    """

    since: str | None
    reviews: int
    held_out: int
    corrections: tuple[Corrected, ...]


@dataclass(frozen=True)
class Stretch:
    """One point of the trend: some consecutively signed diagnoses, and their mean number of corrections."""

    until: str
    reviews: int
    corrections: float
    by_finding: dict[str, float]


@dataclass(frozen=True)
class Payoff:
    """How much readers have had to correct the model, over time and by finding.

    `trend` covers the latest diagnoses, oldest first. `corrected` counts all corrections by finding, the commonest
    first.
    """

    trend: tuple[Stretch, ...]
    corrected: dict[str, int]


def backlog(workspace: Workspace, user: User) -> Backlog:
    require_administrator(user, "see every reader's corrections")
    catch_up(workspace)
    since = last_trained_at(workspace)
    tallies = tallies_since(workspace, since or "")
    reviews = {is_train: count for is_train, finding, _, count in tallies if not finding}
    corrections = tuple(
        Corrected(finding, reason, count) for is_train, finding, reason, count in tallies if is_train and finding
    )
    return Backlog(since, sum(reviews.values()), reviews.get(False, 0), corrections)


def payoff(workspace: Workspace, user: User) -> Payoff:
    require_administrator(user, "see every reader's corrections")
    catch_up(workspace)
    latest, corrected = latest_corrections(workspace, _STRETCHES * _LONGEST), Counter[str]()
    for _, finding, _, count in tallies_since(workspace, ""):
        corrected[finding] += count
    size, trend = max(-(-len(latest) // _STRETCHES), _SHORTEST), []
    for own in (latest[start : start + size] for start in range(len(latest) % size, len(latest), size)):
        counts = Counter(name for _, names in own for name in names)
        trend.append(
            Stretch(own[-1][0], size, counts.total() / size, {name: count / size for name, count in counts.items()})
        )
    return Payoff(tuple(trend), {name: count for name, count in corrected.most_common() if name})
