"""`cxmind import`, `render` and `erase`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from cxmind.accounts.store import local_user
from cxmind.cases.editing import erase_patient
from cxmind.cases.importing import Import, Outcome, Result
from cxmind.errors import InvalidInput
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render
from cxmind.words import in_series
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands.common import Home, Json, print_json, progress_bar, say
from cxmind_ui.commands.patients import patient_number

_LISTS = {
    Result.IMPORTED: "imported",
    Result.DUPLICATE: "duplicates",
    Result.REFUSED: "refused",
    Result.IGNORED: "ignored",
    Result.TABLE: "tables",
}


def import_files(
    paths: Annotated[list[Path], typer.Argument(help="Files, folders, zips or a case table.")],
    centre: Annotated[str, typer.Option(help="The hospital that the films come from.")] = "",
    overwrite: Annotated[
        bool, typer.Option("--replace", help="Let the table replace references, and notes that people have edited.")
    ] = False,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Import radiographs, de-identified. Keep the output: which file became which case is not stored."""
    workspace = Workspace(home)
    run = Import(workspace, local_user(workspace), centre, overwrite=overwrite)
    counts = Counter[Result]()
    lists: dict[str, list[object]] = {name: [] for name in _LISTS.values()}
    with progress_bar() as bar:
        task = bar.add_task("Importing", total=None)
        for outcome in run.add_paths(paths):
            counts[outcome.result] += 1
            bar.update(task, advance=1, total=run.found)
            if as_json:
                lists[_LISTS[outcome.result]].append({k: v for k, v in vars(outcome).items() if v and k != "result"})
            else:
                say(_describe(outcome), error=outcome.result is Result.REFUSED)
    if as_json:
        print_json(lists)
    say(", ".join(f"{counts[result]} {name}" for result, name in list(_LISTS.items())[:4]) + ".", error=True)
    if counts[Result.REFUSED]:
        raise typer.Exit(1)


def render_file(
    file: Annotated[Path, typer.Argument(help="A DICOM, PNG, JPEG or TIFF radiograph.")],
    out: Annotated[Path, typer.Argument(help="The PNG to write.")],
    home: Home = DEFAULT_HOME,
) -> None:
    """Write the image as the viewer first shows it: 8-bit, full size."""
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
    """Erase a patient's cases, images, readings and decisions, for good."""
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
