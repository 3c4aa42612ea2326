"""`cxmind patient`."""

from typing import Annotated

import typer

from cxmind.accounts.store import local_user
from cxmind.cases.patients import get_patient, move_case, set_split
from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.serial import to_plain
from cxmind.words import case_number
from cxmind.workspace.workspace import DEFAULT_HOME, MAX_ID, Workspace
from cxmind_ui.commands.common import Home, Json, print_json, say

app = typer.Typer(no_args_is_help=True)
PatientName = Annotated[str, typer.Argument(help="The patient's number on the Cases page, such as P12.")]
Yes = Annotated[bool, typer.Option("--yes", help="Go on even if a model or a study has used the patient.")]


@app.command()
def show(patient: PatientName, as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """Show a patient's split and cases, the models and studies that used them, and past corrections."""
    workspace = Workspace(home, create=False)
    found = get_patient(workspace, local_user(workspace), patient_number(patient))
    if as_json:
        return print_json(to_plain(found))
    say(f"P{found.id}, {found.split}: {', '.join(map(case_number, found.cases))}")
    say(f"Models trained on them: {', '.join(found.models) or 'none'}")
    say(f"Studies: {', '.join(found.studies) or 'none'}")
    for one in found.corrections:
        say(f"{one.time[:10]}, {one.user}: {one.description}")
    return None


@app.command("split")
def correct_split(patient: PatientName, split: Split, yes: Yes = False, home: Home = DEFAULT_HOME) -> None:
    """Move a patient to another split."""
    workspace, number = Workspace(home, create=False), patient_number(patient)
    set_split(workspace, local_user(workspace), number, split, confirmed=yes)
    say(f"P{number} is in {split}.")


@app.command()
def link(
    case: Annotated[int, typer.Argument(help="The case's number.", max=MAX_ID)],
    patient: Annotated[str, typer.Argument(help="Its patient, such as P12, or “new”.")],
    yes: Yes = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Move a case to another patient, or to a new one. The case takes that patient's split."""
    workspace, to = Workspace(home, create=False), None if patient.lower() == "new" else patient_number(patient)
    owner = move_case(workspace, local_user(workspace), case, to, confirmed=yes)
    say(f"Case {case_number(case)} belongs to P{owner}.")


def patient_number(text: str) -> int:
    number = text.upper().removeprefix("P")
    if not (number.isascii() and number.isdecimal() and len(number) < 16):
        raise InvalidInput(f"A patient's number looks like P12, but got “{text}”.")
    return int(number)
