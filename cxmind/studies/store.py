"""The SQL of studies. Callers hold the transaction."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable

from cxmind.accounts.access import require_coordinator
from cxmind.accounts.users import User
from cxmind.errors import Conflict, Forbidden, NotFound
from cxmind.reasoning.context import Context
from cxmind.serial import from_json, from_plain, to_json
from cxmind.studies.assignment import Item, Purpose
from cxmind.studies.blinding import Output, Parts
from cxmind.studies.design import Arm, Design
from cxmind.studies.marks import Mark, Phase
from cxmind.studies.records import (
    CentreRatings,
    ListedItem,
    LogEntry,
    ReaderProgress,
    Study,
    StudyCase,
    StudyReader,
    StudyState,
)
from cxmind.workspace.workspace import Workspace, now


def get_study(workspace: Workspace, user: User, study_id: int, *states: StudyState) -> Study:
    """Return a study to a coordinator, and refuse anybody else. With `states`, it must be in one of them."""
    require_coordinator(user, "manage a study")
    study = load_study(workspace, study_id)
    if states and study.state not in states:
        raise Conflict(f"This study is {study.state}. That can be done only while it is {' or '.join(states)}.")
    return study


def require_finished(workspace: Workspace, user: User, study: Study, action: str) -> None:
    """Refuse a user who is one of the study's readers and has not finished rating.

    This guards whatever would reveal the arms to a coordinator who also rates.
    """
    if workspace.exists("SELECT 1 FROM unfinished_readers WHERE user_id = ? AND study_id = ?", user.id, study.id):
        raise Forbidden(f"You are one of this study's readers, so you cannot {action} until you have finished rating.")


def load_study(workspace: Workspace, study_id: int) -> Study:
    """Return a study without checking access, which the caller has already done."""
    row = workspace.row("SELECT * FROM studies WHERE id = ?", study_id)
    if row is None:
        raise NotFound(f"There is no study {study_id}.")
    return Study(
        study_id,
        StudyState(row["state"]),
        from_json(Design, row["design"]),
        bool(row["is_joined"]),
        row["site"],
        row["cases_hash"],
        row["parts"] and from_json(Parts, row["parts"]),
        bool(row["used_erased_patient"]),
    )


def all_studies(workspace: Workspace, user: User) -> list[Study]:
    require_coordinator(user, "see every study")
    return [load_study(workspace, study_id) for study_id in workspace.column("SELECT id FROM studies ORDER BY id DESC")]


def insert_study(workspace: Workspace, design: Design, *, is_joined: bool) -> int:
    return workspace.insert("studies", design=to_json(design), is_joined=is_joined, site=secrets.token_hex(8))


def update_study(workspace: Workspace, study: Study) -> None:
    parts, design = study.parts and to_json(study.parts), to_json(study.design)
    workspace.update("studies", study.id, state=study.state, design=design, cases_hash=study.cases_hash, parts=parts)


def delete_study(workspace: Workspace, study_id: int) -> None:
    workspace.execute("DELETE FROM studies WHERE id = ?", study_id)


def cases_of(workspace: Workspace, study_id: int, case_id: int | None = None) -> list[StudyCase]:
    sql = (
        f"SELECT * FROM study_cases WHERE study_id = ? AND {'case_id = ?' if case_id else '? ISNULL'} ORDER BY case_id"
    )
    return [
        StudyCase(
            row["case_id"],
            bool(row["is_practice"]),
            from_json(Context, row["context"]),
            from_json(tuple[str, ...], row["truth"]) if row["truth"] else None,
        )
        for row in workspace.rows(sql, study_id, case_id)
    ]


def case_ids(workspace: Workspace, study_id: int, *, is_practice: bool | None = None) -> list[int]:
    sql = "SELECT case_id FROM study_cases WHERE study_id = ? AND is_practice = coalesce(?, is_practice) ORDER BY 1"
    return workspace.column(sql, study_id, is_practice)


def put_case(workspace: Workspace, study_id: int, case_id: int, context: Context, *, is_practice: bool) -> None:
    """Add a case to a study. For a case that it already has, only `is_practice` is updated."""
    workspace.execute(
        "INSERT INTO study_cases (study_id, case_id, is_practice, context) VALUES (?1, ?2, ?3, ?4) "
        "ON CONFLICT DO UPDATE SET is_practice = ?3",
        *(study_id, case_id, is_practice, to_json(context)),
    )


def set_truth(workspace: Workspace, study_id: int, case_id: int, truth: tuple[str, ...] | None) -> None:
    sql = "UPDATE study_cases SET truth = ? WHERE study_id = ? AND case_id = ?"
    workspace.execute(sql, None if truth is None else to_json(truth), study_id, case_id)


def delete_case(workspace: Workspace, study_id: int, case_id: int) -> None:
    workspace.execute("DELETE FROM study_cases WHERE study_id = ? AND case_id = ?", study_id, case_id)


def studied_patients(workspace: Workspace) -> set[int]:
    return set(workspace.column("SELECT patient_id FROM study_cases JOIN cases ON cases.id = case_id"))


def seen_in_training(workspace: Workspace, study: Study) -> dict[str, list[int]]:
    """Return, by arm name, the ids of the study's cases whose patients the arm's model was trained on.

    Only training in this workspace is known. An arm with no such case is left out.
    """
    sql = (
        "SELECT case_id FROM study_cases JOIN cases ON cases.id = case_id JOIN model_patients USING (patient_id) "
        "WHERE study_id = ? AND model_version = ?"
    )
    return {arm.name: seen for arm in study.design.arms if (seen := workspace.column(sql, study.id, arm.model))}


def outputs_of(workspace: Workspace, study_id: int, case_id: int | None = None) -> dict[tuple[int, str], Output]:
    """Return a study's outputs, or only one case's, by the case's id and the arm's key."""
    sql = f"SELECT * FROM study_outputs WHERE study_id = ? AND {'case_id = ?' if case_id else '? ISNULL'} ORDER BY 2, 3"
    rows = workspace.rows(sql, study_id, case_id)
    return {(row["case_id"], row["arm"]): from_json(Output, row["output"]) for row in rows}


def put_output(workspace: Workspace, study_id: int, case_id: int, arm: Arm, output: Output) -> None:
    workspace.execute(
        "INSERT OR REPLACE INTO study_outputs VALUES (?, ?, ?, ?)", study_id, case_id, arm.key, to_json(output)
    )


def count_outputs(workspace: Workspace, study_id: int) -> dict[str, int]:
    """Return how many outputs each arm has, by the arm's key."""
    return Counter(workspace.column("SELECT arm FROM study_outputs WHERE study_id = ?", study_id))


def delete_outputs(workspace: Workspace, study_id: int, arm: Arm) -> None:
    workspace.execute("DELETE FROM study_outputs WHERE study_id = ? AND arm = ?", study_id, arm.key)


def readers_of(workspace: Workspace, study_id: int) -> list[StudyReader]:
    rows = workspace.rows(
        "SELECT own.id, user_id, name, pseudonym, coalesce(own.centre, users.centre) AS centre, "
        "iif(pseudonym, own.experience, users.experience) AS experience, standing, consented_at, "
        "is_active AS is_usable "
        "FROM study_readers own JOIN users ON users.id = user_id WHERE study_id = ? ORDER BY centre, own.id",
        study_id,
    )
    return from_plain(list[StudyReader], rows)


def readers_who_reviewed(workspace: Workspace, study_id: int) -> list[str]:
    """Return the names of the study's readers who have opened one of its cases in the reading room."""
    return workspace.column(
        "SELECT DISTINCT name FROM study_readers JOIN study_cases USING (study_id) "
        "JOIN reviews USING (user_id, case_id) JOIN users ON users.id = user_id WHERE study_id = ?",
        study_id,
    )


def studies_rated_by(workspace: Workspace, user: User) -> list[int]:
    """Return the ids of the launched studies in which the user is a reader, newest first."""
    return workspace.column(
        "SELECT study_id FROM study_readers WHERE user_id = ? AND pseudonym ORDER BY 1 DESC", user.id
    )


def insert_reader(workspace: Workspace, study_id: int, user_id: int) -> None:
    workspace.insert("study_readers", study_id=study_id, user_id=user_id)


def update_reader(workspace: Workspace, reader: StudyReader) -> None:
    kept = ("pseudonym", "centre", "experience", "standing", "consented_at")
    workspace.update("study_readers", reader.id, **{name: getattr(reader, name) for name in kept})


def delete_reader(workspace: Workspace, study_id: int, user_id: int) -> None:
    workspace.execute("DELETE FROM study_readers WHERE study_id = ? AND user_id = ?", study_id, user_id)


def delete_readers(workspace: Workspace, study_id: int) -> None:
    workspace.execute("DELETE FROM study_readers WHERE study_id = ?", study_id)


def insert_items(workspace: Workspace, reader: StudyReader, items: Iterable[Item]) -> None:
    for position, item in enumerate(items, 1):
        workspace.insert("study_items", reader_id=reader.id, position=position, **vars(item))


def items_of(workspace: Workspace, reader: StudyReader, position: int | None = None) -> list[ListedItem]:
    sql = f"SELECT * FROM study_items WHERE reader_id = ? AND {'? ISNULL' if position is None else 'position = ?'}"
    return [
        ListedItem(
            row["id"],
            row["position"],
            Item(
                row["case_id"],
                row["arm"],
                row["other_arm"],
                Purpose(row["purpose"]),
                Phase(row["phase"]),
                row["session"],
            ),
            bool(row["is_finished"]),
        )
        for row in workspace.rows(f"{sql} ORDER BY position", reader.id, position)
    ]


def finish_item(workspace: Workspace, item: ListedItem) -> None:
    workspace.update("study_items", item.id, is_finished=True)


def contexts_to_rate(workspace: Workspace, user: User, case_id: int) -> list[Context]:
    """Return the images and notes of each item that the user may rate now and is about this case's patient."""
    contexts = workspace.column(
        "SELECT context FROM cases this JOIN cases other USING (patient_id) "
        "JOIN study_items ON study_items.case_id = other.id JOIN study_readers ON study_readers.id = reader_id "
        "JOIN study_cases USING (study_id, case_id) JOIN studies ON studies.id = study_id "
        "WHERE this.id = ? AND user_id = ? AND state = 'running' AND standing = 'active' AND consented_at NOTNULL",
        case_id,
        user.id,
    )
    return [from_json(Context, context) for context in contexts]


def marks_on(workspace: Workspace, item: ListedItem) -> list[Mark]:
    marks = workspace.column("SELECT mark FROM marks WHERE item_id = ? ORDER BY id", item.id)
    return [from_json(Mark, mark) for mark in marks]


def marks_by_item(workspace: Workspace, reader: StudyReader) -> dict[int, list[Mark]]:
    sql = (
        "SELECT item_id, mark FROM study_items JOIN marks ON item_id = study_items.id WHERE reader_id = ? "
        "ORDER BY marks.id"
    )
    found = defaultdict(list)
    for item_id, mark in workspace.db.execute(sql, (reader.id,)):
        found[item_id].append(from_json(Mark, mark))
    return found


def first_session_ended(workspace: Workspace, reader: StudyReader) -> str | None:
    """Return when the reader gave their first session's last score, or None while any of it is unfinished."""
    if workspace.exists("SELECT 1 FROM study_items WHERE reader_id = ? AND session = 1 AND NOT is_finished", reader.id):
        return None
    time: str | None = workspace.value(
        "SELECT max(created_at) FROM study_items JOIN marks ON item_id = study_items.id "
        "WHERE reader_id = ? AND session = 1 AND mark ->> 'action' = 'score'",
        reader.id,
    )
    return time


def mark_under(workspace: Workspace, user: User, key: str) -> Mark | None:
    mark = workspace.value("SELECT mark FROM marks WHERE key = ?", f"{user.id}:{key}")
    return from_json(Mark, mark) if mark else None


def insert_mark(workspace: Workspace, user: User, item: ListedItem, mark: Mark) -> None:
    workspace.insert("marks", key=f"{user.id}:{mark.key}", item_id=item.id, mark=to_json(mark), created_at=now())


def progress_of(workspace: Workspace, study_id: int) -> list[ReaderProgress]:
    counts = "SELECT count(*) AS items, coalesce(sum(is_finished), 0) AS finished FROM study_items WHERE reader_id = ?"
    times = (
        "SELECT total(mark ->> 'seconds') AS active_seconds, max(created_at) AS last_active FROM marks "
        "JOIN study_items ON study_items.id = item_id WHERE reader_id = ?"
    )
    return [
        ReaderProgress(reader, **workspace.rows(counts, reader.id)[0], **workspace.rows(times, reader.id)[0])
        for reader in readers_of(workspace, study_id)
    ]


def returns_of(workspace: Workspace, study_id: int) -> list[CentreRatings]:
    sql = "SELECT ratings FROM study_returns WHERE study_id = ? ORDER BY site"
    return [from_json(CentreRatings, text) for text in workspace.column(sql, study_id)]


def put_return(workspace: Workspace, study_id: int, sent: CentreRatings) -> None:
    workspace.execute("INSERT OR REPLACE INTO study_returns VALUES (?, ?, ?)", study_id, sent.site, to_json(sent))


def log_of(workspace: Workspace, study_id: int) -> list[LogEntry]:
    sql = (
        "SELECT created_at AS time, name AS user, action FROM study_log JOIN users ON users.id = user_id "
        "WHERE study_id = ? ORDER BY study_log.id"
    )
    return [LogEntry(**row) for row in workspace.rows(sql, study_id)]
