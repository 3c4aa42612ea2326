import subprocess
import sys

import psutil
import pytest

from cxmind.errors import Conflict, InvalidInput
from cxmind.jobs import running, store
from cxmind.jobs.records import JobKind, JobState
from tests.support.serving import until


def with_a_process(workspace, user):
    """A check that seems to run in a process which only sleeps."""
    work, process = (
        running.claim(workspace, user, JobKind.WORKSPACE_CHECK),
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(99)"]),
    )
    with workspace.writing():
        store.set_arguments(workspace, work.id, "null")
        store.set_process(workspace, work.id, psutil.Process(process.pid))
    return work, process


def test_a_job_that_went_down_with_the_server_is_started_again(workspace, user):
    work, process = with_a_process(workspace, user)
    assert running.start(workspace, user, JobKind.WORKSPACE_CHECK).id == work.id
    process.kill()
    process.wait()
    assert "unexpectedly" in store.get_job(workspace, work.id).detail
    running.recover(workspace, {})
    until(lambda: store.get_job(workspace, work.id).state is JobState.DONE)


def test_cancelling_ends_the_process_and_is_not_undone_by_a_restart(workspace, user, cxmind):
    work, process = with_a_process(workspace, user)
    with pytest.raises(Conflict):
        running.claim(workspace, user, JobKind.WORKSPACE_CHECK)
    assert not cxmind("job", "cancel", work.id).failed and process.wait(10)
    running.recover(workspace, {})
    assert store.get_job(workspace, work.id).state is JobState.CANCELLED


def test_a_failure_is_recorded_without_a_files_name(workspace, user):
    with pytest.raises(InvalidInput), running.here(workspace, user, JobKind.FILM_IMPORT):
        raise InvalidInput("“Doe_John.dcm” is cut off.")
    assert running.jobs_for(workspace, user, 1)[0].detail == "“…” is cut off."
