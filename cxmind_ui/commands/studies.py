"""`cxmind study`."""

from pathlib import Path
from typing import Annotated

import typer

from cxmind.accounts.people import named
from cxmind.accounts.store import local_user
from cxmind.accounts.users import User
from cxmind.cases.search import Filters
from cxmind.errors import InvalidInput
from cxmind.jobs import running as jobs
from cxmind.jobs.records import JobKind
from cxmind.models.options import ModelOptions
from cxmind.reasoning.outputs.forms import BoxFrame
from cxmind.serial import from_plain, from_toml, to_json, to_plain
from cxmind.studies import drafting, exchange, generating, running
from cxmind.studies import store as study_store
from cxmind.studies.design import Design
from cxmind.studies.outputs import import_outputs
from cxmind.studies.readiness import readiness
from cxmind.studies.records import StudyState
from cxmind.studies.rubrics import load_rubrics
from cxmind.words import plural
from cxmind.workspace.workspace import DEFAULT_HOME, MAX_ID, Workspace
from cxmind_ui.commands import common
from cxmind_ui.commands.common import Home, Json, contents, print_json, say

app = typer.Typer(no_args_is_help=True)
Study = Annotated[int, typer.Argument(help="The study's number.", max=MAX_ID)]
Reader = Annotated[str, typer.Argument(help="A reader's name.")]
File = Annotated[Path, typer.Argument(help="The file to read.")]
Out = Annotated[Path, typer.Argument(help="The file to write.")]


def _open(home: Path) -> tuple[Workspace, User]:
    workspace = Workspace(home, create=False)
    return workspace, local_user(workspace)


@app.command("list")
def list_studies(as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """List the studies."""
    workspace = common.existing(home)
    found = study_store.all_studies(workspace, local_user(workspace)) if workspace else []
    if as_json:
        return print_json([{"study": one.id, "title": one.design.title, "state": one.state} for one in found])
    return say("\n".join(f"{one.id}: {one.design.title} ({one.state})" for one in found) or "There is no study.")


@app.command()
def create(
    design: Annotated[Path, typer.Argument(help="A TOML file.")], as_json: Json = False, home: Home = DEFAULT_HOME
) -> None:
    """Make a draft study from a design file."""
    workspace, user = _open(home)
    plain, rubrics = from_toml(dict[str, object], design), load_rubrics(workspace.folder)
    plain.setdefault("seed", drafting.new_seed())
    if isinstance(rubric := plain.setdefault("rubric", next(iter(rubrics))), str):
        if rubric not in rubrics:
            raise InvalidInput(f"There is no rubric “{rubric}”. The rubrics are {', '.join(rubrics)}.")
        plain["rubric"] = rubrics[rubric]
    _tell_of_draft(drafting.create_study(workspace, user, from_plain(Design, plain)), as_json)


@app.command()
def join(protocol: File, as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """Make a draft study from the lead centre's protocol file, to run on this workspace's own cases."""
    _tell_of_draft(exchange.join_study(*_open(home), contents(protocol)), as_json)


@app.command()
def cases(
    study: Study,
    numbers: Annotated[
        list[int] | None, typer.Argument(help="Cases. Without any, those that match.", max=MAX_ID)
    ] = None,
    search: Annotated[str, typer.Option(help="Words, as on the Cases page.")] = "",
    sample: Annotated[int | None, typer.Option(min=1, help="Draw this many of those that match.")] = None,
    practice: Annotated[bool, typer.Option("--practice", help="As practice cases.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take the numbered cases out instead.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Add cases to a draft study, or remove them with --remove."""
    workspace, user = _open(home)
    if remove:
        drafting.remove_cases(workspace, user, study, numbers or [])
    else:
        chosen = numbers or drafting.draw_cases(workspace, user, study, Filters(search, hidden_references=True), sample)
        drafting.add_cases(workspace, user, study, chosen, is_practice=practice)
    say(f"The study has {plural(len(study_store.cases_of(workspace, study)), 'case')}.")


@app.command()
def outputs(
    study: Study,
    arm: Annotated[str, typer.Argument(help="An imported arm.")],
    table: File,
    frame: Annotated[BoxFrame | None, typer.Option(help="The frame of the boxes, where they do not show it.")] = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Import an arm's outputs from a table with the columns "case" and "output"."""
    stored, skipped = import_outputs(*_open(home), study, arm, contents(table), frame)
    say(f"Stored {plural(stored, 'output')}.")
    if skipped:
        say(f"Left out {plural(len(skipped), 'row')} whose case is not in the study, the first being row {skipped[0]}.")


@app.command()
def generate(
    study: Study,
    profile: common.Profile = None,
    device: common.Device = None,
    precision: common.Precision = None,
    server: common.Server = None,
    send_notes: common.SendNotes = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Run the study's models to generate the outputs that their arms still lack."""
    options = ModelOptions.from_environment(
        profile=profile, device=device, precision=precision, server=server, send_notes=send_notes
    )
    workspace, user = _open(home)
    with jobs.here(workspace, user, JobKind.STUDY_OUTPUTS, str(study)) as work:
        generating.generate(workspace, user, study, options, common.narrator(work))
    say("Every model arm has its outputs.")


@app.command()
def cancel(study: Study, home: Home = DEFAULT_HOME) -> None:
    """Stop the job that is generating a study's model outputs. The outputs so far are kept."""
    generating.cancel_generating(*_open(home), study)
    say("Cancelled. The outputs so far are kept.")


@app.command()
def add(
    study: Study,
    reader: Reader,
    replaces: Annotated[str | None, typer.Option(help="The reader whose unfinished cases they take over.")] = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Add a reader to a draft or running study. A reader named with --replaces is withdrawn."""
    workspace, user = _open(home)
    reader_id = named(workspace, reader).id
    running.add_reader(workspace, user, study, reader_id, named(workspace, replaces).id if replaces else None)
    say(f"Added {reader}. The study's cases are now off their worklist, so that they meet them blind.")


@app.command()
def withdraw(
    study: Study,
    reader: Reader,
    discard: Annotated[bool, typer.Option("--discard", help="Leave their ratings out of the results.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Withdraw a reader from a study. Their ratings are kept unless --discard is given."""
    workspace, user = _open(home)
    reader_id = named(workspace, reader).id
    running.withdraw(workspace, user, study, reader_id, keep_ratings=not discard)
    say(f"Withdrew {reader}.")


@app.command()
def status(study: Study, as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """Show what blocks a draft's launch, or a study's progress."""
    workspace, user = _open(home)
    found, progress = study_store.get_study(workspace, user, study), study_store.progress_of(workspace, study)
    ready = readiness(workspace, found) if found.state is StudyState.DRAFT else None
    if as_json:
        hashes = {"design_hash": found.design.hash, "cases_hash": found.cases_hash}
        return print_json(
            {"state": found.state, **hashes, "readiness": to_plain(ready), "progress": list(map(to_plain, progress))}
        )
    say(f"{found.design.title}: {found.state}, design {found.design.hash[:12]}")
    for one in progress:
        say(f"  {one.reader.centre}, {one.reader.name}: {one.finished} of {one.items} ({one.reader.standing})")
    for label, lines in (("Blocks the launch", ready.blockers), ("Warning", ready.warnings)) if ready else ():
        for line in lines:
            say(f"{label}: {line}")
    return None


@app.command()
def launch(study: Study, home: Home = DEFAULT_HOME) -> None:
    """Freeze a draft study's design, cases and outputs, and open it to its readers."""
    workspace, user = _open(home)
    for warning in readiness(workspace, study_store.get_study(workspace, user, study, StudyState.DRAFT)).warnings:
        say(f"Warning: {warning}", error=True)
    running.launch(workspace, user, study)
    say("Launched.")


@app.command()
def close(study: Study, home: Home = DEFAULT_HOME) -> None:
    """Close a running study, so that its readers can no longer rate."""
    running.close(*_open(home), study)
    say("Closed.")


@app.command()
def reopen(study: Study, home: Home = DEFAULT_HOME) -> None:
    """Reopen a closed study, so that its readers can rate again."""
    running.reopen(*_open(home), study)
    say("Reopened.")


@app.command()
def unblind(study: Study, home: Home = DEFAULT_HOME) -> None:
    """Reveal a closed study's results, and end its rating for good. This is logged, and cannot be undone."""
    running.unblind(*_open(home), study)
    say("Unblinded.")


@app.command()
def protocol(study: Study, out: Out, home: Home = DEFAULT_HOME) -> None:
    """Write a launched study's protocol file, with which another centre joins from its own installation."""
    _write(out, to_json(exchange.protocol_of(*_open(home), study)).encode())


@app.command()
def send(
    study: Study,
    out: Out,
    comments: Annotated[bool, typer.Option("--comments", help="Include the readers' comments.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Write a closed study's ratings to a file for the lead centre. This is logged, since it names the arms."""
    _write(out, to_json(exchange.make_return(*_open(home), study, with_comments=comments)).encode())


@app.command()
def merge(study: Study, ratings: File, home: Home = DEFAULT_HOME) -> None:
    """Merge another centre's ratings into a study. A later file from that centre replaces its earlier one."""
    say(exchange.merge_return(*_open(home), study, contents(ratings)))


@app.command()
def export(study: Study, out: Annotated[Path, typer.Argument(help="A .zip file.")], home: Home = DEFAULT_HOME) -> None:
    """Write an unblinded study's data, figures and report."""
    from evaluation.studies.export import export as packed

    _write(out, packed(*_open(home), study))


def _tell_of_draft(study: int, as_json: bool) -> None:
    say(f"Made the draft {study}. `cxmind study status {study}` says what it still needs.", error=as_json)
    if as_json:
        print_json({"study": study})


def _write(out: Path, content: bytes) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(content)
    say(f"Wrote {out}.")
