"""`cxmind model`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from cxmind.accounts.store import local_user
from cxmind.cases.search import Filters
from cxmind.jobs import running as jobs
from cxmind.jobs.records import JobKind, JobState
from cxmind.models.loading.files import find_model
from cxmind.models.opening import open_model, options_for
from cxmind.models.options import ModelOptions
from cxmind.models.plugins import find_plugin
from cxmind.models.serving import roll_back, serving
from cxmind.models.store.recordings import recorded_name
from cxmind.models.store.versions import chosen, used_erased_patient
from cxmind.models.versions import resolve, trained_versions
from cxmind.review.learning import learn, learning_status, serving_now, set_learning
from cxmind.serial import to_plain
from cxmind.words import plural
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands import common
from cxmind_ui.commands.common import Home, Json, print_json, say
from training.data.store import describe_snapshot
from training.runs.overview import backlog
from training.runs.promotion import promote
from training.runs.store import all_runs, get_run

app = typer.Typer(no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="A version that was trained in this workspace.")]


@app.command("list")
def list_versions(as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """List the versions trained here, the unfinished runs, and readers' corrections since the last run."""
    workspace = common.existing(home)
    if workspace is None:
        return print_json([]) if as_json else say(f"No version has been trained: {home} holds no workspace yet.")
    runs = {run.name: run for run in all_runs(workspace)}
    rows = [
        to_plain(version)
        | {
            "served": version.name == serving(workspace),
            "used_erased_patient": used_erased_patient(workspace, version.name),
            "data": {
                stage: to_plain(describe_snapshot(workspace, data))
                for stage, data in (runs[version.name].data if version.name in runs else {}).items()
            },
        }
        for version in trained_versions(workspace)
    ]
    if as_json:
        return print_json(rows)
    say(f"Served: {serving_now(workspace)}")
    for row in rows:
        release = f", release {row['release']}" if row["release"] else ""
        mark = "; trained on a patient who has since been erased" if row["used_erased_patient"] else ""
        say(f"{row['name']}: from {row['parent']}, recipe {row['recipe']}{release}{mark}")
        for stage, data in row["data"].items():
            size = f"{plural(data['examples'], 'example')} of {plural(data['patients'], 'patient')}"
            say(f"  {stage}: data set {data['hash']}, {size}")
    for run in (run for run in runs.values() if run.state is not JobState.DONE):
        say(f"{run.name}: {run.state}. {run.detail}")
    waiting = backlog(workspace, local_user(workspace))
    say(f"Signed since the last run: {plural(waiting.reviews, 'review')}")
    for corrected in waiting.corrections:
        say(f"  {corrected.finding}, {corrected.reason}: {corrected.count}")
    return None


@app.command()
def use(
    model: Annotated[str, typer.Argument(help="A version, a recorded model, a hub id, a folder, or “default”.")],
    override: Annotated[bool, typer.Option("--override", help="Promote a version that has not earned it.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Choose the model that the workspace serves. A running app changes over to it."""
    workspace = Workspace(home)
    if model != "default" and not (recorded_name(workspace, model) or find_plugin(model)):
        find_model(resolve(model, workspace).base)
    promote(workspace, local_user(workspace), None if model == "default" else model, override=override)
    say(f"The workspace now serves {chosen(workspace) or 'the default for this machine'}.")


@app.command()
def rollback(
    override: Annotated[bool, typer.Option("--override", help="Even to a version that saw an erased patient.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Serve the model that was served before the last change."""
    workspace = Workspace(home, create=False)
    roll_back(workspace, local_user(workspace), override=override)
    say(f"The workspace now serves {serving(workspace)}.")


@app.command()
def learning(
    switch: Annotated[Literal["on", "off"] | None, typer.Argument(help="Without it, the state is shown.")] = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Turn on or off learning at signing, which recalibrates the served model from each signed review.

    Turning it off goes back to the model as it was without that learning.
    """
    workspace = Workspace(home, create=False)
    if switch:
        set_learning(workspace, local_user(workspace), is_on=switch == "on")
    learn(workspace)
    status = learning_status(workspace)
    if as_json:
        return print_json(to_plain(status))
    say(f"Learning at signing is {'on' if status.is_on else 'off'}.")
    if status.name:
        scores = (
            f"F1 {status.score:.2f} against {status.parents_score:.2f} at its parent's thresholds, "
            f"on {plural(status.scored, 'unseen case')}"
        )
        say(f"{status.name} is {'served' if status.is_serving else 'not served'}: {scores}.")
    if status.is_on and status.cases_to_go:
        say(f"A version can serve once {plural(status.cases_to_go, 'more training case')} have been signed.")
    for reader in status.excluded_readers:
        say(f"Nothing is learnt from {reader}, who accepts the cases that colleagues correct.")
    return None


@app.command()
def compare(name: Name, device: common.Device = None, as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """Compare a version with the served model, on the workspace's held-out patients."""
    from training.runs.comparing import compare_with_served

    workspace = Workspace(home, create=False)
    options = ModelOptions(device=ModelOptions.from_environment(device=device).device)
    trial = compare_with_served(workspace, local_user(workspace), name, options, partial(say, error=True))
    print_json(to_plain(trial)) if as_json else common.say_trial(trial)


@app.command()
def check(
    model: Annotated[str | None, typer.Argument(help="Without it, the model that would be served.")] = None,
    profile: common.Profile = None,
    device: common.Device = None,
    precision: common.Precision = None,
    server: common.Server = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Try a model or a server on the sample film, and say what works."""
    from cxmind.models.checking import check_model

    options = ModelOptions.from_environment(
        model=model, profile=profile, device=device, precision=precision, server=server
    )
    found = check_model(options, common.existing(home), common.download_reporter())
    if as_json:
        return print_json(to_plain(found))
    words = {True: "works", False: "FAILS", None: ""}
    return say("\n".join((found.model, *(f"{one.part:15}{words[one.works]:7}{one.detail}" for one in found.lines))))


@app.command()
def score(
    model: Annotated[str, typer.Argument(help="A version, a hub id or a folder.")],
    search: Annotated[str, typer.Option(help="Only the cases that match.")] = "",
    diagnoses: Annotated[
        bool, typer.Option("--diagnoses", help="Write whole diagnoses, of the cases with a reference.")
    ] = False,
    device: common.Device = None,
    server: common.Server = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Store a model's probabilities for the cases, to choose and sort them by. Run it again to resume."""
    from evaluation.errors.scoring import Scoring, score_cases

    workspace, options = Workspace(home, create=False), ModelOptions.from_environment(device=device, server=server)
    with jobs.here(workspace, local_user(workspace), JobKind.SCORING, model) as work:
        wanted = Scoring(Filters(search, hidden_references=True), diagnoses)
        opened = open_model(options_for(model, options, workspace), workspace, common.download_reporter())
        work.result = scored = score_cases(workspace, work.user, opened, wanted, common.job_tracker(work, "Scoring"))
    unreadable = f" Left out: {scored.unreadable} whose films cannot be read." * bool(scored.unreadable)
    say(f"{scored.model} has scored {plural(scored.scored, 'more case')}.{unreadable}")


@app.command()
def export(
    name: Name,
    out: Annotated[Path, typer.Argument(help="A new folder.")],
    software: Annotated[Literal["vllm", "llama.cpp", "ollama"], typer.Option("--for", help="The server.")],
    home: Home = DEFAULT_HOME,
) -> None:
    """Write a version in the form that a model server loads."""
    from cxmind.models.engines.catalogue import Software
    from cxmind.models.exporting import export_version
    from cxmind.models.on_server import LOADING

    version = resolve(name, common.existing(home))
    export_version(version, out, Software(software), home, common.download_reporter())
    loading = LOADING[Software(software)].format(name=shlex.quote(version.name), out=shlex.quote(str(out)))
    say(f"Wrote {out}. To serve it, {loading}")


@app.command()
def cancel(name: Name, home: Home = DEFAULT_HOME) -> None:
    """Stop a training run. `cxmind train --name` resumes it."""
    workspace = Workspace(home, create=False)
    jobs.cancel(workspace, local_user(workspace), get_run(workspace, name).job_id)
    say(f"Cancelled {name}.")
