"""The SQL that finds the queue among the reviews."""

from cxmind.review.state import Reading
from cxmind.workspace.workspace import Workspace


def awaited_reviews(workspace: Workspace) -> list[int]:
    """Those that are on a reader's screen, and whose reading is still being written."""
    return workspace.column(
        "SELECT reviews.id FROM users JOIN reviews ON reviews.id = current_review "
        "JOIN readings ON readings.id = reading_id WHERE reviews.status = 'open' AND readings.status = 'active'"
    )


def current_reviews(workspace: Workspace) -> dict[int, int]:
    """By user."""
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
    """A second server on the workspace may have written the next checkpoint meanwhile, hence the count."""
    return workspace.exists(
        "SELECT 1 FROM readings JOIN reviews ON reviews.id = review_id WHERE readings.id = ? "
        "AND readings.status = 'active' AND reviews.status = 'open' "
        "AND (SELECT count(*) FROM reading_checkpoints WHERE reading_id = readings.id) = ?",
        reading.id,
        len(reading.trace.linked),
    )
