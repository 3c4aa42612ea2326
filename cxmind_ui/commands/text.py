"""`cxmind text`."""

from typing import Annotated, Literal

import typer

from cxmind.accounts.store import local_user
from cxmind.cases import burned_text
from cxmind.cases.burned_text import Treatment
from cxmind.cases.outgoing import covers_text
from cxmind.errors import InvalidInput
from cxmind.serial import to_plain
from cxmind.words import case_number, plural
from cxmind.workspace.workspace import DEFAULT_HOME, MAX_ID, Workspace
from cxmind_ui.commands.common import Home, Json, print_json, say, tracker

_TREATMENTS = {"black-out": Treatment.BLACK_OUT, "keep": Treatment.CLEAR, "cover": Treatment.COVER}


def text(
    action: Annotated[Literal["on", "off", "list", "black-out", "keep", "cover"], typer.Argument()] = "list",
    cases: Annotated[list[int] | None, typer.Argument(help="For black-out, keep and cover.", max=MAX_ID)] = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    workspace = Workspace(home, create=action == "on")
    user = local_user(workspace)
    if (action in _TREATMENTS) != bool(cases):
        raise InvalidInput("Name cases for black-out, keep and cover, and for nothing else.")
    if action in ("on", "off"):
        burned_text.set_covering(workspace, user, is_on=action == "on")
    if action == "list":
        burned_text.search_every_film(workspace, user, tracker("Searching"))
    for case in cases or ():
        found = burned_text.text_of_case(workspace, user, case)
        wanted = (one.id for one in found if action == "cover" or not one.is_cleared)
        burned_text.treat(workspace, user, case, dict.fromkeys(wanted, _TREATMENTS[action]))
    covered = {
        case_number(case): [
            one.text.region for one in burned_text.text_of_case(workspace, user, case) if not one.is_cleared
        ]
        for case in burned_text.cases_with_covered_text(workspace, user)
    }
    if as_json:
        return print_json([{"case": case, "regions": list(map(to_plain, own))} for case, own in covered.items()])
    for number, own in covered.items():
        say(f"Case {number}: {plural(len(own), 'region')}")
    state = "is covered in each picture that leaves" if covers_text(workspace) else "leaves as it is"
    return say(f"Burned-in text {state}. It has been found in {plural(len(covered), 'case')}.")
