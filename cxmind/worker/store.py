"""The SQL of the worker's queue: which readings are waited for, and the workers' leases on them."""

import time

import psutil

from cxmind.processes import alive
from cxmind.review.state import Reading
from cxmind.workspace.workspace import Workspace


def awaited_reviews(workspace: Workspace) -> list[tuple[int, int, int]]:
    """Return the user, review and reading ids of each open review that is on screen and still being written."""
    sql = (
        "SELECT users.id, reviews.id, reading_id FROM users JOIN reviews ON reviews.id = current_review "
        "JOIN readings ON readings.id = reading_id WHERE reviews.status = 'open' AND readings.status = 'active'"
    )
    return workspace.db.execute(sql).fetchall()


def current_reviews(workspace: Workspace) -> dict[int, int]:
    """Return the id of the review that each user has on screen, by the user's id."""
    rows = workspace.rows("SELECT id, current_review FROM users WHERE current_review NOTNULL")
    return {row["id"]: row["current_review"] for row in rows}


def is_on_screen(workspace: Workspace, reading_id: int) -> bool:
    sql = "SELECT 1 FROM users JOIN reviews ON reviews.id = current_review WHERE reading_id = ?"
    return workspace.exists(sql, reading_id)


def review_of_active(workspace: Workspace, reading_id: int) -> int | None:
    sql = "SELECT review_id FROM readings WHERE id = ? AND status = 'active'"
    review_id: int | None = workspace.value(sql, reading_id)
    return review_id


def is_wanted(workspace: Workspace, reading: Reading) -> bool:
    """Return whether the reading still needs its next checkpoint: it is active, and its review is open.

    The reading must also have gained no checkpoint since it was loaded, as another worker may have written that one.
    """
    return workspace.exists(
        "SELECT 1 FROM readings JOIN reviews ON reviews.id = review_id WHERE readings.id = ? "
        "AND readings.status = 'active' AND reviews.status = 'open' "
        "AND (SELECT count(*) FROM reading_checkpoints WHERE reading_id = readings.id) = ?",
        reading.id,
        len(reading.trace.linked),
    )


def leased_readings(workspace: Workspace) -> set[int]:
    rows = workspace.rows("SELECT * FROM leases WHERE expires > ?", time.time())
    running = {one for one in {(row["pid"], row["started"]) for row in rows} if alive(*one)}
    return {row["reading_id"] for row in rows if (row["pid"], row["started"]) in running}


def put_lease(workspace: Workspace, reading_id: int, token: str, seconds: float) -> None:
    process = psutil.Process()
    holder = (token, process.pid, process.create_time(), time.time() + seconds)
    workspace.execute("INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?, ?)", reading_id, *holder)


def renew_lease(workspace: Workspace, token: str, seconds: float) -> bool:
    """Extend a lease on a reading. Return False if it has lapsed and another worker has taken the reading."""
    sql = "UPDATE leases SET expires = ? WHERE token = ? RETURNING 1"
    return bool(workspace.column(sql, time.time() + seconds, token))


def end_lease(workspace: Workspace, token: str) -> None:
    workspace.execute("DELETE FROM leases WHERE token = ?", token)
