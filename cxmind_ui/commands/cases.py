"""`cxmind import`, `key`, `render` and `erase`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from cxmind.accounts.store import local_user
from cxmind.cases.editing import erase_patient
from cxmind.cases.importing import Import, Outcome, Result
from cxmind.cases.origins import key_table
from cxmind.errors import Conflict, InvalidInput
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render
from cxmind.jobs import running as jobs
from cxmind.jobs.records import JobKind
from cxmind.words import in_series, plural
from cxmind.workspace.contents import replacing
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands.common import Home, Json, progress_bar, say
from cxmind_ui.commands.patients import patient_number

KeyOut = Annotated[Path | None, typer.Option(help="Write a table from each source, with its identifiers, to its case.")]

_LISTS = {
    Result.IMPORTED: "imported",
    Result.DUPLICATE: "duplicates",
    Result.REFUSED: "refused",
    Result.IGNORED: "ignored",
    Result.REPAIRED: "repaired",
    Result.TABLE: "tables",
}


def import_files(
    paths: Annotated[list[Path], typer.Argument(help="Files, folders, zips or a case table.")],
    centre: Annotated[str, typer.Option(help="The hospital that the films come from.")] = "",
    overwrite: Annotated[
        bool, typer.Option("--replace", help="Let the table replace references, and notes that people have edited.")
    ] = False,
    keep_id: Annotated[
        bool, typer.Option("--keep-id", help="Store the table's “id” column, and put it in every export.")
    ] = False,
    keep_columns: Annotated[bool, typer.Option("--keep-columns", help="Store the table's other columns too.")] = False,
    key: KeyOut = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    workspace = Workspace(home)
    run = Import(
        workspace, local_user(workspace), centre, overwrite=overwrite, keeps_columns=keep_columns, keeps_id=keep_id
    )
    with jobs.here(workspace, run.user, JobKind.FILM_IMPORT) as work:
        refused = follow_import(workspace, run, work.track(run.add_paths(paths), 0, "Importing"), key, as_json)
    raise typer.Exit(refused)


def follow_import(
    workspace: Workspace, run: Import, outcomes: Iterable[Outcome], key: Path | None, as_json: bool
) -> bool:
    """Run an import, print each file's outcome, and return whether any file was refused.

    Outcomes are printed as they come, so that they are not lost if the process dies. With `key`, the key table is
    written to that file, even if the import breaks off.
    """
    if key:
        _require_new(key)
    lists: dict[Result, list[str]] = {result: [] for result in _LISTS}
    if as_json:
        typer.echo('{"imported": [')
    try:
        with progress_bar() as bar:
            task = bar.add_task("Importing", total=None)
            for outcome in outcomes:
                bar.update(task, advance=1, total=run.found)
                entry = json.dumps({name: value for name, value in vars(outcome).items() if value and name != "result"})
                if not as_json:
                    say(_describe(outcome), error=outcome.result is Result.REFUSED)
                elif outcome.result is Result.IMPORTED:
                    typer.echo(f"{',' if lists[outcome.result] else ' '}{entry}")
                lists[outcome.result].append(entry)
    finally:
        if as_json:
            rest = (f'"{name}": [{", ".join(lists[result])}]' for result, name in list(_LISTS.items())[1:])
            typer.echo("],\n" + ",\n".join(rest) + "}")
        if key:
            _write_key(workspace, run, key)
    shown = list(_LISTS)[: 5 if lists[Result.REPAIRED] else 4]
    say(", ".join(f"{len(lists[result])} {_LISTS[result]}" for result in shown) + ".", error=True)
    return bool(lists[Result.REFUSED])


def key(
    out: Annotated[Path, typer.Argument(help="A new CSV file. It will hold names, IDs and accession numbers.")],
    paths: Annotated[list[Path], typer.Argument(help="The files, folders or zips that were imported.")],
    home: Home = DEFAULT_HOME,
) -> None:
    _require_new(out)
    workspace = Workspace(home, create=False)
    run = Import(workspace, local_user(workspace), only_keys=True)
    with progress_bar() as bar:
        task = bar.add_task("Matching", total=None)
        for outcome in run.add_paths(paths):
            bar.update(task, advance=1, total=run.found)
            if outcome.result in (Result.REFUSED, Result.IGNORED):
                say(_describe(outcome), error=True)
    if not run.keys:
        raise InvalidInput("None of these films is in this workspace.")
    _write_key(workspace, run, out)
    say(f"Wrote the keys of {plural(len(run.keys), 'film')} to {out}.")


def _require_new(key: Path) -> None:
    if key.exists():
        raise Conflict(f"{key} exists. Name a new file, so that no earlier key table is lost.")
    key.parent.mkdir(parents=True, exist_ok=True)


def _write_key(workspace: Workspace, run: Import, key: Path) -> None:
    with replacing(key) as file:
        file.write(key_table(workspace, run.user, run.keys))


def render_file(
    file: Annotated[Path, typer.Argument(help="A DICOM, PNG, JPEG or TIFF radiograph.")],
    out: Annotated[Path, typer.Argument(help="The PNG to write.")],
    home: Home = DEFAULT_HOME,
) -> None:
    film = read_file(file)
    if out.exists() and out.samefile(file):
        raise InvalidInput(f"{out} is the file to render. Name another for the output.")
    out.parent.mkdir(parents=True, exist_ok=True)
    render(film).save(out, "PNG")
    for warning in film.facts.warnings:
        say(f"Warning: {warning}", error=True)


def erase(
    patient: Annotated[str, typer.Argument(help="The patient's number on the Cases page, such as P12.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    number = patient_number(patient)
    workspace = Workspace(home, create=False)
    if not yes:
        typer.confirm(f"Erase patient P{number} for good?", abort=True)
    erased = erase_patient(workspace, local_user(workspace), number)
    say(f"Erased {erased.cases} case(s) with {erased.images} image(s).")
    for name in erased.marked_models:
        say(f"The model version {name} was trained on this patient, and is now marked so.")


def _describe(outcome: Outcome) -> str:
    detail = f"case {outcome.case}, patient P{outcome.patient}" if outcome.case else outcome.reason
    if outcome.updated:
        detail += f"; updated its {in_series(outcome.updated)}"
    if outcome.kept:
        detail += f"; kept its {in_series(outcome.kept)}, which --replace would replace"
    warnings = (f"\n{'':10}Warning: {warning}" for warning in outcome.warnings)
    return f"{outcome.result:10}{outcome.file}: {detail}{''.join(warnings)}"
