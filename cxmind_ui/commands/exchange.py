"""`cxmind pacs`, `results` and `boxes`."""

import os
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from cxmind.accounts.store import local_user
from cxmind.cases.importing import Import
from cxmind.cases.origins import keeps_links, set_linking
from cxmind.cases.previews import contact_sheet
from cxmind.errors import InvalidInput
from cxmind.exchange.boxes.placing import read_boxes
from cxmind.exchange.boxes.storing import use_as_arm, use_as_reference
from cxmind.exchange.results import ResultFormat, Results
from cxmind.serial import to_plain
from cxmind.words import plural
from cxmind.workspace.workspace import DEFAULT_HOME, MAX_ID, Workspace
from cxmind_ui.commands import common
from cxmind_ui.commands.cases import KeyOut, follow_import
from cxmind_ui.commands.common import Home, Json, contents, print_json, say

app = typer.Typer(no_args_is_help=True)

Url = Annotated[str | None, typer.Argument(help="Its DICOMweb address. Without it, the one that has been set.")]
Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d", "%Y%m%d"], help="Of the study.")]
KeyIn = Annotated[Path | None, typer.Option(help="The key table of the films' import.")]


@app.command("set")
def set_pacs(
    url: Annotated[str, typer.Argument(help="Its DICOMweb address, or “none”.")],
    user: Annotated[str, typer.Option(help="The password is then asked for.")] = "",
    token: Annotated[bool, typer.Option("--token", help="Ask for a bearer token.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Set or remove the workspace's PACS. A password or token is read from CXMIND_PACS_SECRET, or asked for."""
    from cxmind.exchange.pacs import Access, set_access

    workspace, secret = Workspace(home), os.environ.get("CXMIND_PACS_SECRET", "")
    if (user or token) and not secret:
        secret = typer.prompt("Password" if user else "Token", hide_input=True)
    set_access(workspace, local_user(workspace), None if url == "none" else Access(url, user, secret))
    say("The workspace has no PACS." if url == "none" else "The PACS is set.")


@app.command("import")
def import_films(
    url: Url = None,
    since: Day = None,
    until: Day = None,
    modality: Annotated[str, typer.Option(help="CR and DX, unless others are named.")] = "",
    accession: Annotated[str, typer.Option(help="An accession number.")] = "",
    patient: Annotated[str, typer.Option(help="A patient's ID.")] = "",
    priors: Annotated[int, typer.Option(min=0, help="Also fetch so many earlier chest studies of each.")] = 0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the studies, and fetch nothing.")] = False,
    centre: Annotated[str, typer.Option(help="The hospital that the films come from.")] = "",
    key: KeyOut = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Import the matching chest films from the PACS. Run it again to resume an import that stopped."""
    from cxmind.exchange.fetching import Wanted, fetch, find_studies
    from cxmind.exchange.pacs import connect

    workspace = Workspace(home)
    wanted = Wanted(since.date() if since else None, until.date() if until else None, modality, accession, patient)
    pacs = connect(workspace, user := local_user(workspace), url)
    found = find_studies(pacs, wanted, None if dry_run else 1)
    if not found:
        say(f"No study at {pacs.host} matches.", error=True)
    if not dry_run:
        run = Import(workspace, user, centre)
        raise typer.Exit(follow_import(workspace, run, fetch(workspace, run, pacs, wanted, priors), key, as_json))
    if as_json:
        print_json(to_plain(found))
    else:
        for one in found:
            say(f"{one.date:10}{one.patient:18}{one.accession:18}{one.name:28} {one.description}")


@app.command()
def link(
    switch: Annotated[Literal["on", "off"] | None, typer.Argument(help="Without it, the state is shown.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before deleting the links.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Turn on or off the protected links to the sources of new DICOM films. Off deletes every stored link."""
    workspace = Workspace(home, create=switch == "on")
    if switch == "off" and keeps_links(workspace) and not yes:
        typer.confirm("Delete every link?", abort=True)
    if switch:
        set_linking(workspace, local_user(workspace), is_on=switch == "on")
    say(f"The link to the sources is {'on' if keeps_links(workspace) else 'off'}.")


@app.command()
def send(
    url: Url = None,
    batch: common.InBatch = "",
    reader: common.ByReader = "",
    since: common.Since = None,
    until: common.Until = None,
    key: KeyIn = None,
    yes: Annotated[bool, typer.Option("--yes", help="Send. Without it, this only says what would be sent.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Send signed diagnoses to the PACS, as DICOM structured reports and presentation states."""
    from cxmind.exchange.pacs import connect

    workspace = Workspace(home, create=False)
    user, selection = local_user(workspace), common.selection_of(batch, reader, since, until)
    found = Results(workspace, user, selection, contents(key))
    found.send(connect(workspace, user, url), common.tracker("Sending"), confirmed=yes)
    say(f"Sent {found.tally}.")


def results(
    out: Annotated[Path, typer.Argument(help="A folder.")],
    kind: Annotated[ResultFormat, typer.Option("--format")] = ResultFormat.XLSX,
    batch: common.InBatch = "",
    reader: common.ByReader = "",
    since: common.Since = None,
    until: common.Until = None,
    key: KeyIn = None,
    with_notes: common.WithNotes = False,
    yes: common.Prune = False,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    workspace = Workspace(home, create=False)
    selection = common.selection_of(batch, reader, since, until)
    found = Results(workspace, local_user(workspace), selection, contents(key), with_notes=with_notes)
    found.write(out, kind, common.tracker("Writing"), confirmed=yes)
    say(f"Wrote {found.tally} to the folder {out}.", error=as_json)
    if as_json:
        print_json(vars(found.tally) | {"left_out": found.tally.left_out})


def boxes(
    file: Annotated[Path, typer.Argument(help="A table, COCO JSON, or an export of CVAT or Label Studio.")],
    key: KeyIn = None,
    study: Annotated[int | None, typer.Option(max=MAX_ID, help="Use them as an arm of this draft.")] = None,
    arm: Annotated[str | None, typer.Option(help="The imported arm.")] = None,
    preview: common.Preview = None,
    yes: Annotated[bool, typer.Option("--yes", help="Replace the boxes and the verdicts that are there.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    if (study is None) != (arm is None):
        raise InvalidInput("Give both --study and --arm, or neither.")
    workspace = Workspace(home, create=False)
    found = read_boxes(workspace, user := local_user(workspace), contents(file), contents(key))
    for remark in found.remarks:
        say(remark, error=True)
    if preview:
        preview.write_bytes(contact_sheet(workspace, ((one.image, one.boxes) for one in found.films if one.boxes)))
        say(f"The file has {found}. A few are drawn in {preview}, and nothing is stored.")
    elif study is not None and arm:
        say(f"Stored {plural(use_as_arm(workspace, user, study, arm, found), 'output')}.")
    else:
        use_as_reference(workspace, user, found, confirmed=yes)
        say(f"Stored {found} as the reference.")
