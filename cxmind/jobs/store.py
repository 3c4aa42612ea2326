"""The SQL of jobs."""

import json

import psutil

from cxmind.errors import NotFound
from cxmind.jobs.records import Job, JobKind, JobState
from cxmind.processes import alive
from cxmind.workspace.workspace import Row, Workspace, now

_KEPT = 200  # of the jobs that have ended, apart from training runs


def insert_job(workspace: Workspace, kind: JobKind, subject: str, user_id: int, arguments: str | None) -> int:
    """Add a running job and return its id. Old jobs that have ended, apart from training runs, are deleted.

    A job without `arguments` is carried out by a command, and cannot be started again without that command.
    """
    workspace.execute(
        "DELETE FROM jobs WHERE kind != 'training' AND state != 'running' AND id < (SELECT max(id) FROM jobs) - ?",
        _KEPT,
    )
    return workspace.insert("jobs", kind=kind, subject=subject, user_id=user_id, arguments=arguments, created_at=now())


def get_job(workspace: Workspace, job_id: int) -> Job:
    if (row := workspace.row("SELECT * FROM jobs WHERE id = ?", job_id)) is None:
        raise NotFound(f"There is no job {job_id}.")
    return _job(row)


def last_job(workspace: Workspace, kind: JobKind, subject: str | None = None) -> Job | None:
    sql = "SELECT * FROM jobs WHERE kind = ? AND subject = coalesce(?, subject) ORDER BY id DESC LIMIT 1"
    return _job(row) if (row := workspace.row(sql, kind, subject)) else None


def newest_jobs(workspace: Workspace, kinds: tuple[JobKind, ...], most: int, before: int | None) -> list[Job]:
    sql = (
        "SELECT * FROM jobs WHERE kind IN (SELECT value FROM json_each(?1)) AND (?2 ISNULL OR id < ?2) "
        "ORDER BY id DESC LIMIT ?3"
    )
    return list(map(_job, workspace.rows(sql, json.dumps(kinds), before, most)))


def unended_jobs(workspace: Workspace) -> list[Job]:
    """Return the jobs with no recorded end: those that are running, and those whose process has died."""
    return list(map(_job, workspace.rows("SELECT * FROM jobs WHERE state = 'running'")))


def arguments_of(workspace: Workspace, job_id: int) -> str | None:
    arguments: str | None = workspace.value("SELECT arguments FROM jobs WHERE id = ?", job_id)
    return arguments


def starts_of(workspace: Workspace, job_id: int) -> int:
    return int(workspace.value("SELECT starts FROM jobs WHERE id = ?", job_id))


def process_of(workspace: Workspace, job_id: int) -> psutil.Process | None:
    (row,) = workspace.rows("SELECT pid, started FROM jobs WHERE id = ?", job_id)
    return alive(row["pid"], row["started"])


def set_process(workspace: Workspace, job_id: int, process: psutil.Process) -> None:
    sql = "UPDATE jobs SET pid = ?, started = ?, starts = starts + 1 WHERE id = ?"
    workspace.execute(sql, process.pid, process.create_time(), job_id)


def set_arguments(workspace: Workspace, job_id: int, arguments: str) -> None:
    workspace.update("jobs", job_id, arguments=arguments)


def set_progress(workspace: Workspace, job_id: int, detail: str, done: int = 0, total: int = 0) -> None:
    with workspace.writing(durable=False):
        sql = "UPDATE jobs SET detail = ?, done = ?, total = ? WHERE id = ? AND state = 'running'"
        workspace.execute(sql, detail, done, total, job_id)


def end_job(workspace: Workspace, job_id: int, state: JobState, detail: str = "", result: str = "null") -> None:
    """Record a job's final state and result, unless it has already ended."""
    with workspace.writing():
        sql = "UPDATE jobs SET state = ?, detail = ?, result = ? WHERE id = ? AND state = 'running'"
        workspace.execute(sql, state, detail, result, job_id)
        workspace.count_a_change()


def _job(row: Row) -> Job:
    state, detail = JobState(row["state"]), row["detail"]
    if state is JobState.RUNNING and not alive(row["pid"], row["started"]):
        state, detail = JobState.FAILED, f"Its process ended unexpectedly, at: {detail}"
    progress = row["done"], row["total"], json.loads(row["result"])
    return Job(
        row["id"], JobKind(row["kind"]), row["subject"], state, detail, *progress, row["user_id"], row["created_at"]
    )
