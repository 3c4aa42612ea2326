"""Which signed reviews a release, a report or an export is about."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

from cxmind.accounts import people
from cxmind.accounts.access import require_coordinator
from cxmind.accounts.store import is_blind_to
from cxmind.accounts.users import User
from cxmind.errors import Forbidden, InvalidInput
from cxmind.review.progress import catch_up
from cxmind.review.signatures import Signature
from cxmind.review.store.summaries import diagnoses_between, readings_between
from cxmind.team.batches import find_batch
from cxmind.team.store import reads_of
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Selection:
    """A filter on signed reviews: by batch name, by reader name, and by the day of first signing.

    `since` and `until` are days in UTC, and both are included.
    """

    batch: str = ""
    reader: str = ""
    since: date | None = None
    until: date | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise InvalidInput(f"The period begins on {self.since}, after its end on {self.until}.")

    def __str__(self) -> str:
        parts = {"in the batch": self.batch, "by": self.reader, "from": self.since, "to": self.until}
        return " ".join(["Signed reviews", *(f"{words} {value}" for words, value in parts.items() if value)])

    @property
    def period(self) -> tuple[str, str]:
        return str(self.since or ""), str(min(self.until or date.max, date.max - timedelta(1)) + timedelta(1))


def matcher(workspace: Workspace, selection: Selection) -> Callable[[int, int, str], bool]:
    """Return a predicate of a review's case id, reader id and signing time: whether it is in the selection."""
    reads = reads_of(workspace, find_batch(workspace, selection.batch).id) if selection.batch else None
    reader, (start, end) = people.named(workspace, selection.reader).id if selection.reader else None, selection.period
    return lambda case_id, user_id, time: (
        (reads is None or (case_id, user_id) in reads) and reader in (None, user_id) and start <= time < end
    )


def chooser(workspace: Workspace, user: User, selection: Selection) -> Callable[[int, int, str], bool]:
    """Return a predicate for whether a review is in the selection, which also checks a coordinator's access.

    The predicate is called as `matcher`'s is. It raises `Forbidden` for another reader's selected review of a case that
    the coordinator is still blind to.
    """
    require_coordinator(user, "use every reader's reviews")
    matches = matcher(workspace, selection)

    def is_selected(case_id: int, user_id: int, time: str) -> bool:
        found = matches(case_id, user_id, time)
        if found and user_id != user.id and is_blind_to(workspace, user, case_id):
            raise Forbidden("You are still blind to some of these cases. Finish reading them, and close their batch.")
        return found

    return is_selected


def selected_diagnoses(
    workspace: Workspace, user: User, selection: Selection, *, with_recorded: bool = False
) -> list[Signature]:
    """Return the signatures of the diagnoses in the selection, one for each reader of a case.

    `with_recorded` adds the readers' further diagnoses of a case, and all their reviews of recorded models, whatever
    the question.
    """
    is_selected = chooser(workspace, user, selection)
    catch_up(workspace)
    return [
        one
        for one in (readings_between if with_recorded else diagnoses_between)(workspace, *selection.period)
        if is_selected(one.case_id, one.user_id, one.signed_at)
    ]
