"""Starting, cancelling and recovering jobs. A job runs in a process of its own, which outlives the app."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from pkgutil import resolve_name

import psutil

from cxmind.accounts.access import require_administrator, require_coordinator
from cxmind.accounts.store import get_user, local_user
from cxmind.accounts.users import Role, User
from cxmind.errors import Conflict, CxMindError
from cxmind.jobs import store
from cxmind.jobs.records import Job, JobKind, JobState
from cxmind.jobs.work import Work, files_folder
from cxmind.processes import lower_priority, start_python
from cxmind.serial import to_json
from cxmind.workspace.workspace import Workspace

# The function that does each kind of work. They are named, since most lie in layers above this one.
_WORK = {
    JobKind.TRAINING: "training.runs.jobs:train",
    JobKind.STUDY_OUTPUTS: "cxmind.studies.generating:generate_as_job",
    JobKind.WORKSPACE_CHECK: "cxmind.cases.integrity:check_as_job",
    JobKind.MODEL_CHECK: "cxmind.models.checking:check_as_job",
    JobKind.SCORING: "evaluation.errors.scoring:score_as_job",
    JobKind.JUDGING: "evaluation.errors.judging:judge_as_job",
    JobKind.FILM_IMPORT: "cxmind.cases.uploaded:import_as_job",
    JobKind.OUTPUT_IMPORT: "cxmind.outputs.importing:import_as_job",
}
_ACCELERATE = ("accelerate.commands.launch", "--num_processes", "1", "--quiet", "-m")
_FOR_COORDINATORS = (JobKind.STUDY_OUTPUTS, JobKind.SCORING, JobKind.JUDGING, JobKind.FILM_IMPORT)
_IMPORTS = (JobKind.FILM_IMPORT, JobKind.OUTPUT_IMPORT)
_MOST_RUNNING = 8
_MOST_STARTS = 3

Environment = Mapping[str, str]


def claim(workspace: Workspace, user: User, kind: JobKind, subject: str = "") -> Work:
    """Record a new job as running in this process, and return its handle. The caller has checked access.

    `Conflict` is raised if too many jobs are running, or, except for imports, one of the same kind and subject.
    """
    with workspace.writing():
        others = [job for job in store.unended_jobs(workspace) if job.is_running]
        if kind not in _IMPORTS and any((job.kind, job.subject) == (kind, subject) for job in others):
            raise Conflict(f"That job ({kind}) is already running. Wait for it, or cancel it.")
        if len(others) >= _MOST_RUNNING:
            raise Conflict(f"{_MOST_RUNNING} jobs are running already. Wait for one of them.")
        job_id = store.insert_job(workspace, kind, subject, user.id, None)
        store.set_process(workspace, job_id, psutil.Process())
        workspace.count_a_change()
    return Work(workspace, user, job_id, subject)


def here(workspace: Workspace, user: User, kind: JobKind, subject: str = "") -> AbstractContextManager[Work]:
    """Return a context manager that records its block as a job, for a command that does the work itself."""
    return claim(workspace, user, kind, subject).recorded()


def hand_over(work: Work, arguments: object = None, environment: Environment | None = None) -> Job:
    """Start a new process to carry out a job that this process has claimed, and return the job."""
    with work.workspace.writing():
        store.set_arguments(work.workspace, work.id, to_json(arguments))
    _launch(work.workspace, store.get_job(work.workspace, work.id), environment or {})
    return store.get_job(work.workspace, work.id)


def start(
    workspace: Workspace,
    user: User,
    kind: JobKind,
    subject: str = "",
    arguments: object = None,
    environment: Environment | None = None,
) -> Job:
    """Start a job in a process of its own, and return it.

    If the same work is under way, that job is returned, so a request can be repeated.
    """
    with workspace.writing():
        last = store.last_job(workspace, kind, subject)
        if last and last.is_running and store.arguments_of(workspace, last.id) in (None, to_json(arguments)):
            return last
        work = claim(workspace, user, kind, subject)
    return hand_over(work, arguments, environment)


def job_for(workspace: Workspace, user: User, job_id: int) -> Job:
    require_coordinator(user, "follow a job")
    if (job := store.get_job(workspace, job_id)).kind not in _FOR_COORDINATORS:
        require_administrator(user, f"follow or cancel this job ({job.kind})")
    return job


def jobs_for(workspace: Workspace, user: User, most: int, before: int | None = None) -> list[Job]:
    """Return a page of the jobs that the user may follow, newest first."""
    require_coordinator(user, "follow a job")
    kinds = tuple(JobKind) if user.role is Role.ADMINISTRATOR else _FOR_COORDINATORS
    return store.newest_jobs(workspace, kinds, most, before)


def cancel(workspace: Workspace, user: User, job_id: int) -> Job:
    """Cancel a running job and kill its processes. The work that it has done so far is kept."""
    job, process = job_for(workspace, user, job_id), store.process_of(workspace, job_id)
    if job.state is JobState.CANCELLED:
        return job
    if not (job.is_running and process) or process.pid == os.getpid():
        raise Conflict(f"That job ({job.kind}) is not running.")
    store.end_job(workspace, job_id, JobState.CANCELLED, "It was cancelled.")
    with suppress(psutil.NoSuchProcess):
        for one in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                one.kill()
    shutil.rmtree(files_folder(workspace, job_id), ignore_errors=True)
    return store.get_job(workspace, job_id)


def recover(workspace: Workspace, environment: Environment) -> None:
    """Restart the jobs whose process has died, when the app starts.

    A job that a command was running itself is not restarted, nor is one that has been started too often.
    """
    for job in _interrupted(workspace):
        if store.arguments_of(workspace, job.id) and store.starts_of(workspace, job.id) <= _MOST_STARTS:
            _launch(workspace, job, environment)


def sweep(workspace: Workspace) -> None:
    """Record the failure of jobs whose process has gone, and delete the files that ended jobs have left."""
    for job in _interrupted(workspace):
        store.end_job(workspace, job.id, job.state, job.detail)
    folders = list(workspace.folder.glob("uploads/*"))
    wanted = {files_folder(workspace, job.id) for job in store.unended_jobs(workspace)}
    for folder in set(folders) - wanted:
        shutil.rmtree(folder, ignore_errors=True)


def _interrupted(workspace: Workspace) -> Iterator[Job]:
    return (job for job in store.unended_jobs(workspace) if not job.is_running)


def _launch(workspace: Workspace, job: Job, environment: Environment) -> None:
    command = (*_ACCELERATE, __name__) if job.kind is JobKind.TRAINING else (__name__,)
    log = workspace.folder / "logs" / f"{job.kind.replace(' ', '-')}.log"
    try:
        process = start_python(*command, workspace.folder, job.id, log=log, environment=environment)
    except OSError as error:
        store.end_job(workspace, job.id, JobState.FAILED, f"It could not be started: {error.strerror}.")
        raise
    with workspace.writing(), suppress(psutil.NoSuchProcess):
        store.set_process(workspace, job.id, process)


def _main(folder: str, job_id: str) -> None:
    workspace = Workspace(Path(folder), create=False)
    job, owner = store.get_job(workspace, int(job_id)), local_user(workspace)
    if job.kind not in (*_IMPORTS, JobKind.JUDGING):  # these hold the write lock, so to slow them would slow every save
        lower_priority()
    work = Work(workspace, owner if job.user_id == owner.id else get_user(workspace, job.user_id), job.id, job.subject)
    try:
        with suppress(CxMindError), work.recorded():
            work.result = resolve_name(_WORK[job.kind])(work)
    finally:
        shutil.rmtree(work.folder, ignore_errors=True)


if __name__ == "__main__":
    _main(*sys.argv[1:])
