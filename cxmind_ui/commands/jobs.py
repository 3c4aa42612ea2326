"""`cxmind job`."""

from typing import Annotated

import typer

from cxmind.accounts.store import local_user
from cxmind.jobs import running as jobs
from cxmind.serial import to_plain
from cxmind.workspace.workspace import DEFAULT_HOME, MAX_ID, Workspace
from cxmind_ui.commands.common import Home, Json, print_json, say

app = typer.Typer(no_args_is_help=True)
_LISTED = 50


@app.command("list")
def list_jobs(as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """List the latest jobs, with their progress."""
    workspace = Workspace(home, create=False)
    found = jobs.jobs_for(workspace, local_user(workspace), _LISTED)
    if as_json:
        return print_json(list(map(to_plain, found)))
    for job in found:
        progress = f"{job.done} of {job.total}" if job.is_running and job.total else ""
        title = f"{job.kind} {job.subject}".strip()
        say(f"{job.id} {title}: {', '.join(filter(None, (job.state, job.detail, progress)))}")
    return None if found else say("There is no job.")


@app.command()
def cancel(
    job: Annotated[int, typer.Argument(help="The job's number.", max=MAX_ID)], home: Home = DEFAULT_HOME
) -> None:
    """Stop a job. What it has done is kept."""
    workspace = Workspace(home, create=False)
    jobs.cancel(workspace, local_user(workspace), job)
    say(f"Cancelled job {job}.")
