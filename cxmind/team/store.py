"""The SQL of batches, comments and the feed of changes. Callers hold the transaction."""

from cxmind.accounts.users import User
from cxmind.errors import NotFound
from cxmind.serial import from_json, to_json
from cxmind.team.records import About, Batch, CaseComment, Rules, Share, Skip
from cxmind.workspace.workspace import Row, Workspace, now

_COMMENTS = "SELECT comments.*, name FROM comments JOIN users ON users.id = user_id"


def insert_batch(workspace: Workspace, name: str, rules: Rules) -> int:
    return workspace.insert("batches", name=name, rules=to_json(rules), created_at=now())


def batch_named(workspace: Workspace, name: str) -> int | None:
    batch_id: int | None = workspace.value("SELECT id FROM batches WHERE name = ?", name)
    return batch_id


def get_batch(workspace: Workspace, batch_id: int) -> Batch:
    row = workspace.row("SELECT * FROM batches WHERE id = ?", batch_id)
    if row is None:
        raise NotFound(f"There is no batch {batch_id}.")
    shares = workspace.rows(
        "SELECT user_id, name, assigned, signed, skipped, is_active FROM batch_readers JOIN users ON users.id "
        "= user_id "
        "WHERE batch_id = ? AND assigned ORDER BY name",
        batch_id,
    )
    rules, times = from_json(Rules, row["rules"]), (row["created_at"], row["closed_at"])
    return Batch(
        batch_id,
        row["name"],
        rules,
        row["model"],
        *times,
        tuple(Share(**{**share, "is_active": bool(share["is_active"])}) for share in shares),
    )


def is_in_blind_batch(workspace: Workspace, reader: User, case_id: int) -> bool:
    sql = "SELECT 1 FROM open_reads WHERE user_id = ? AND case_id = ? AND is_blind"
    return workspace.exists(sql, reader.id, case_id)


def batch_ids(workspace: Workspace, reader: User | None, most: int, skip: int) -> list[int]:
    """Return a page of batch ids: open batches before closed ones, and in each group the newest first.

    A `reader` gets only the open batches in which they have cases.
    """
    return workspace.column(
        "SELECT id FROM batches WHERE ?1 ISNULL OR (closed_at ISNULL AND id IN (SELECT batch_id FROM batch_readers "
        "WHERE user_id = ?1 AND assigned)) ORDER BY closed_at NOTNULL, id DESC LIMIT ?2 OFFSET ?3",
        *(reader and reader.id, most, skip),
    )


def open_batches_of(workspace: Workspace, user: User, case_id: int) -> list[int]:
    return workspace.column("SELECT batch_id FROM open_reads WHERE user_id = ? AND case_id = ?", user.id, case_id)


def set_rules(workspace: Workspace, batch_id: int, rules: Rules) -> None:
    workspace.update("batches", batch_id, rules=to_json(rules))


def mark_open(workspace: Workspace, batch_id: int) -> None:
    workspace.update("batches", batch_id, closed_at=None)


def mark_closed(workspace: Workspace, batch_id: int) -> None:
    workspace.execute("UPDATE batches SET closed_at = coalesce(closed_at, ?) WHERE id = ?", now(), batch_id)
    workspace.execute("UPDATE users SET focus = NULL, focus_batch = NULL WHERE focus_batch = ?", batch_id)


def insert_read(workspace: Workspace, batch_id: int, case_id: int, user_id: int) -> None:
    sql = (
        "INSERT OR IGNORE INTO batch_reads SELECT ?, case_id, user_id, status FROM worklist WHERE case_id = ? "
        "AND user_id = ?"
    )
    workspace.execute(sql, batch_id, case_id, user_id)


def delete_reads(workspace: Workspace, batch_id: int, case_id: int, user_id: int) -> bool:
    """Take a reader's case out of a batch, and return whether they still have it in another batch."""
    where = "case_id = ?1 AND user_id = ?2"
    workspace.execute(f"DELETE FROM batch_reads WHERE {where} AND batch_id = ?3", case_id, user_id, batch_id)
    return workspace.exists(f"SELECT 1 FROM batch_reads WHERE {where}", case_id, user_id)


def readers_of(workspace: Workspace, batch_id: int, case_id: int) -> list[int]:
    sql = "SELECT user_id FROM batch_reads INDEXED BY batch_reads_case WHERE case_id = ? AND batch_id = ?"
    return workspace.column(sql, case_id, batch_id)


def reads_of(workspace: Workspace, batch_id: int) -> set[tuple[int, int]]:
    """Return the batch's assignments, as pairs of a case's id and a reader's."""
    return set(workspace.db.execute("SELECT case_id, user_id FROM batch_reads WHERE batch_id = ?", (batch_id,)))


def unsigned_cases(workspace: Workspace, batch_id: int, user_id: int) -> list[int]:
    sql = "SELECT case_id FROM batch_reads WHERE batch_id = ? AND user_id = ? AND status != 'signed'"
    return workspace.column(sql, batch_id, user_id)


def skips(workspace: Workspace, most: int) -> list[Skip]:
    rows = workspace.rows(
        "SELECT worklist.case_id, worklist.user_id, name AS reader, act ->> 'note' AS reason, acts.created_at AS time "
        "FROM worklist INDEXED BY worklist_skipped JOIN users ON users.id = worklist.user_id JOIN acts ON acts.id = ("
        "SELECT max(acts.id) FROM reviews JOIN acts ON review_id = reviews.id WHERE reviews.case_id = worklist.case_id "
        "AND reviews.user_id = worklist.user_id AND act ->> 'action' = 'skip') WHERE status = 'skipped' LIMIT ?",
        most,
    )
    return [Skip(**row) for row in rows]


def insert_comment(
    workspace: Workspace,
    user: User,
    case_id: int,
    key: str,
    text: str,
    about: About,
    thread: int | None,
    returned_to: int | None,
) -> None:
    workspace.execute(
        "INSERT OR IGNORE INTO comments (key, case_id, user_id, thread, text, about, returned_to, created_at) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(key, case_id, user.id, thread, text, to_json(about), returned_to, now()),
    )


def comments_of(workspace: Workspace, case_id: int) -> list[CaseComment]:
    return list(map(_comment, workspace.rows(f"{_COMMENTS} WHERE case_id = ? ORDER BY comments.id", case_id)))


def open_threads(workspace: Workspace, most: int) -> list[CaseComment]:
    sql = f"{_COMMENTS} WHERE thread ISNULL AND resolved_by ISNULL ORDER BY comments.id DESC LIMIT ?"
    return list(map(_comment, workspace.rows(sql, most)))


def mark_resolved(workspace: Workspace, comment_id: int, by: User | None) -> None:
    workspace.update("comments", comment_id, resolved_by=by and by.id)


def _comment(row: Row) -> CaseComment:
    about, is_resolved = from_json(About, row["about"]), row["resolved_by"] is not None
    said = (row["thread"], row["text"], about, row["returned_to"], is_resolved, row["created_at"])
    return CaseComment(row["id"], row["case_id"], row["user_id"], row["name"], *said)


def batches_naming(workspace: Workspace, model: str) -> list[str]:
    """Return the names of the open batches whose rules name this recorded model."""
    return workspace.column("SELECT name FROM batches WHERE closed_at ISNULL AND rules ->> 'model' = ?", model)


def feed_after(workspace: Workspace, position: int, most: int) -> list[Row]:
    return workspace.rows("SELECT * FROM feed WHERE id > ? ORDER BY id LIMIT ?", position, most)
