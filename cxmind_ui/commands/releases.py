"""`cxmind release` and `cxmind report`."""

from pathlib import Path
from typing import Annotated

import typer

from cxmind.accounts.store import local_user
from cxmind.models.profiles import find_profile, load_profiles
from cxmind.serial import to_plain
from cxmind.words import plural
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands import common
from cxmind_ui.commands.common import Home, Json, print_json, say
from cxmind_ui.commands.training import Family, Kind
from training.data import releases
from training.data.trainers import Format

app = typer.Typer(no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="The release's name.")]


@app.command()
def create(
    name: Name,
    batch: common.InBatch = "",
    reader: common.ByReader = "",
    since: common.Since = None,
    until: common.Until = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Freeze the signed reviews of training patients under a name."""
    workspace = Workspace(home, create=False)
    made = releases.create_release(
        workspace, local_user(workspace), name, common.selection_of(batch, reader, since, until)
    )
    print_json(to_plain(made)) if as_json else say(_described(made))


@app.command("list")
def list_releases(as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """List the releases, newest first."""
    workspace = Workspace(home, create=False)
    found = releases.all_releases(workspace, local_user(workspace))
    print_json(list(map(to_plain, found))) if as_json else say(
        "\n".join(map(_described, found)) or "There is no release."
    )


@app.command()
def export(
    name: Name,
    out: Annotated[Path, typer.Argument(help="A folder.")],
    kind: Kind = Format.TRACES,
    profile: Family = "smolvlm",
    with_notes: common.WithNotes = False,
    yes: common.Prune = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Export a release to a folder as training data, with its images and its manifest."""
    workspace = Workspace(home, create=False)
    family = find_profile(load_profiles(workspace.folder), profile, "", None)
    written = releases.write_release(
        workspace, local_user(workspace), name, out, kind, family, with_notes=with_notes, confirmed=yes
    )
    gone = {"an erased patient": written.erased, "a damaged film": written.held_since} | written.without_a_line
    rest = "".join(f" Left out: {count} with {cause}." for cause, count in gone.items() if count)
    if kind is Format.PAIRS and not written.pairs:
        rest += " The release has no pairs: a pair needs a step that a reader has corrected."
    say(f"Wrote {plural(written.lines or 0, 'line')} of {name} to {out}.{rest}")


def report(
    out: Annotated[
        Path, typer.Argument(help="The HTML file to write, or a .zip for the bundle with each table and figure.")
    ],
    batch: common.InBatch = "",
    reader: common.ByReader = "",
    since: common.Since = None,
    until: common.Until = None,
    home: Home = DEFAULT_HOME,
) -> None:
    from evaluation.team.report import team_document

    workspace = Workspace(home, create=False)
    page = team_document(workspace, local_user(workspace), common.selection_of(batch, reader, since, until))
    common.write_document(page, out)


def _described(made: releases.Manifest) -> str:
    return (
        f"{made.name}: {plural(made.examples, 'example')} from {plural(made.reviews, 'review')}, "
        f"and {plural(made.pairs, 'pair')}. {made.left_out}"
        + (f" Erased since: {plural(made.erased, 'example')}." if made.erased else "")
    )
