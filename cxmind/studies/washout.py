"""Which session of a crossover is open to a reader."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from cxmind.studies import store
from cxmind.studies.records import Standing, Study, StudyReader, StudyState
from cxmind.workspace.workspace import Workspace, now

_SECOND_THOUGHTS = timedelta(minutes=10)  # for which a finished first session can still be corrected


@dataclass(frozen=True)
class OpenSession:
    """The session of a study that a reader may rate in now.

    `number` is None during the washout. `second_opens` is the time at which the second session opens, and is set only
    from the first session's end until then.
    """

    number: int | None
    second_opens: str | None = None


def open_session(workspace: Workspace, study: Study, reader: StudyReader) -> OpenSession:
    if not study.design.is_crossover or (time := store.first_session_ended(workspace, reader)) is None:
        return OpenSession(1)
    ended, present = datetime.fromisoformat(time), datetime.fromisoformat(now())
    opens = ended + timedelta(study.design.washout_days or 0)
    if present >= opens:
        return OpenSession(2)
    return OpenSession(1 if present < ended + _SECOND_THOUGHTS else None, opens.isoformat(timespec="minutes"))


def washouts(workspace: Workspace, study: Study) -> dict[int, str]:
    """When the second session opens, for each reader who is waiting for it, by their user's id."""
    readers = store.readers_of(workspace, study.id) if study.state is StudyState.RUNNING else ()
    opens = {
        one.user_id: open_session(workspace, study, one).second_opens
        for one in readers
        if one.standing is Standing.ACTIVE
    }
    return {user_id: time for user_id, time in opens.items() if time}
