"""A study from its launch to its unblinding."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cxmind.accounts.users import User
from cxmind.cases.records import load_case
from cxmind.errors import Conflict, NotFound
from cxmind.serial import to_json, to_plain
from cxmind.studies.assignment import Purpose, items_for, share_out
from cxmind.studies.design import digest
from cxmind.studies.drafting import enlist
from cxmind.studies.readiness import parts_of, readiness
from cxmind.studies.records import (
    Standing,
    State,
    Study,
    StudyReader,
    cases_of,
    get_study,
    log,
    outputs_of,
    readers_of,
)
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Progress:
    """It says nothing of any arm."""

    reader: StudyReader
    items: int
    finished: int
    active_seconds: float
    last_active: str | None


def launch(workspace: Workspace, user: User, study_id: int) -> None:
    """Freezes the design, the cases with their reference, and the outputs, and deals out the items."""
    with workspace.writing():
        study = get_study(workspace, user, study_id, State.DRAFT)
        if blockers := readiness(workspace, study).blockers:
            raise Conflict(f"The study cannot be launched yet. {' '.join(blockers)}")
        for case in cases_of(workspace, study_id):
            truth = load_case(workspace, case.case_id).reference.findings
            sql = "UPDATE study_cases SET truth = ? WHERE study_id = ? AND case_id = ?"
            workspace.execute(sql, None if truth is None else to_json(truth), study_id, case.case_id)
        cases, outputs = cases_of(workspace, study_id), outputs_of(workspace, study_id)
        cases_hash = digest([*map(to_plain, cases), *((*key, to_plain(output)) for key, output in outputs.items())])
        sql = "UPDATE studies SET state = ?, cases_hash = ?, parts = ? WHERE id = ?"
        workspace.execute(sql, State.RUNNING, cases_hash, to_json(parts_of(study.design, outputs)), study_id)

        readers = readers_of(workspace, study_id)
        real = [case.case_id for case in cases if not case.is_practice]
        shares = share_out(study.design, real, {reader.id: reader.centre for reader in readers})
        # The pseudonyms do not come from the seed, which is published with the results.
        for reader in random.SystemRandom().sample(readers, len(readers)):
            _deal(workspace, study, reader.id, shares[reader.id])
        log(workspace, user, study_id, f"Launched: design {study.design.hash[:12]}, cases {cases_hash[:12]}")


def add_reader(workspace: Workspace, user: User, study_id: int, user_id: int, replaces: int | None = None) -> None:
    """A replacement gets every case that the other reader has not finished. Any other gets a usual share."""
    with workspace.writing():
        study = get_study(workspace, user, study_id, State.RUNNING)
        if replaces is None:
            cases, deed = _usual_share(workspace, study), "Added {}"
        else:
            leaving = _reader(workspace, study_id, replaces)
            if leaving.standing is Standing.ACTIVE:
                withdraw(workspace, user, study_id, replaces, keep_ratings=True)
            sql = "SELECT DISTINCT case_id FROM study_items WHERE reader_id = ? AND purpose = ? AND is_finished <= ?"
            cases = sorted(workspace.column(sql, leaving.id, Purpose.MAIN, leaving.standing is Standing.EXCLUDED))
            deed = f"Added {{}} in place of {pseudonym(leaving.pseudonym)}"
        if not cases:
            raise Conflict("There is no case left to hand over. Add the new reader without replacing anybody.")
        number = _deal(workspace, study, enlist(workspace, study_id, user_id), cases)
        if not (added := _reader(workspace, study_id, user_id)).is_usable or not added.centre:
            raise Conflict(f"{added.name} needs an active account and a centre. See the People page.")
        log(workspace, user, study_id, deed.format(pseudonym(number)))


def withdraw(workspace: Workspace, user: User, study_id: int, user_id: int, *, keep_ratings: bool) -> None:
    """Once the results have been seen, leaving a reader out could steer them, so it is too late then."""
    with workspace.writing():
        get_study(workspace, user, study_id, State.RUNNING, State.CLOSED)
        reader = _reader(workspace, study_id, user_id)
        standing = Standing.WITHDRAWN if keep_ratings else Standing.EXCLUDED
        workspace.execute("UPDATE study_readers SET standing = ? WHERE id = ?", standing, reader.id)
        ratings = "kept" if keep_ratings else "left out"
        log(workspace, user, study_id, f"Withdrew {pseudonym(reader.pseudonym)}; ratings {ratings}")


def close(workspace: Workspace, user: User, study_id: int) -> None:
    _move(workspace, user, study_id, State.RUNNING, State.CLOSED, "Closed")


def reopen(workspace: Workspace, user: User, study_id: int) -> None:
    _move(workspace, user, study_id, State.CLOSED, State.RUNNING, "Reopened")


def unblind(workspace: Workspace, user: User, study_id: int) -> None:
    """For good: no rating can be made or changed afterwards."""
    _move(workspace, user, study_id, State.CLOSED, State.UNBLINDED, "Unblinded")


def progress_of(workspace: Workspace, study_id: int) -> list[Progress]:
    counts = "SELECT count(*) AS items, coalesce(sum(is_finished), 0) AS finished FROM study_items WHERE reader_id = ?"
    times = (
        "SELECT total(mark ->> 'seconds') AS active_seconds, max(created_at) AS last_active FROM marks "
        "JOIN study_items ON study_items.id = item_id WHERE reader_id = ?"
    )
    return [
        Progress(reader, **workspace.rows(counts, reader.id)[0], **workspace.rows(times, reader.id)[0])
        for reader in readers_of(workspace, study_id)
    ]


def pseudonym(number: int | None) -> str:
    return f"R{number or 0:02}"


def _move(workspace: Workspace, user: User, study_id: int, before: State, after: State, deed: str) -> None:
    with workspace.writing():
        get_study(workspace, user, study_id, before)
        workspace.execute("UPDATE studies SET state = ? WHERE id = ?", after, study_id)
        log(workspace, user, study_id, deed)


def _deal(workspace: Workspace, study: Study, reader_id: int, cases: Sequence[int]) -> int:
    """Gives the reader the next pseudonym and their items."""
    number: int = 1 + workspace.value("SELECT count(pseudonym) FROM study_readers WHERE study_id = ?", study.id)
    workspace.execute(
        "UPDATE study_readers SET pseudonym = ?, (centre, experience) = "
        "(SELECT centre, experience FROM users WHERE users.id = user_id) WHERE id = ?",
        number,
        reader_id,
    )
    practice = workspace.column("SELECT case_id FROM study_cases WHERE study_id = ? AND is_practice", study.id)
    for position, item in enumerate(items_for(study.design, number, cases, practice), 1):
        workspace.insert("study_items", reader_id=reader_id, position=position, **vars(item))
    return number


def _usual_share(workspace: Workspace, study: Study) -> list[int]:
    """As many cases as the others have on average, and those that have the fewest readers."""
    cases = workspace.column("SELECT case_id FROM study_cases WHERE study_id = ? AND NOT is_practice", study.id)
    if study.design.readers_per_case is None:
        return cases
    pairs = workspace.rows(
        "SELECT DISTINCT reader_id, case_id FROM study_items JOIN study_readers ON study_readers.id = reader_id "
        "WHERE study_id = ? AND purpose = ? AND (standing = ? OR (standing = ? AND is_finished))",
        study.id,
        Purpose.MAIN,
        Standing.ACTIVE,
        Standing.WITHDRAWN,
    )
    covered, readers = Counter(pair["case_id"] for pair in pairs), {pair["reader_id"] for pair in pairs}
    shuffled = random.Random(study.design.seed).sample(cases, len(cases))
    return sorted(sorted(shuffled, key=lambda case: covered[case])[: len(pairs) // len(readers) if readers else None])


def _reader(workspace: Workspace, study_id: int, user_id: int) -> StudyReader:
    found = next((reader for reader in readers_of(workspace, study_id) if reader.user_id == user_id), None)
    if found is None:
        raise NotFound("That person is not a reader of this study.")
    return found
