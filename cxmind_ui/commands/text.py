"""`cxmind text`."""

from typing import Annotated, Literal

import typer

from cxmind.accounts.store import local_user
from cxmind.cases import burned_text
from cxmind.errors import InvalidInput
from cxmind.serial import to_plain
from cxmind.words import case_number, plural
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands.common import Home, Json, print_json, say


def text(
    action: Annotated[Literal["on", "off", "list", "black-out", "keep"], typer.Argument()] = "list",
    cases: Annotated[list[int] | None, typer.Argument(help="For black-out and keep.", max=2**53)] = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Burned-in text: have imports look for it, list what they found, and black it out or keep it."""
    workspace = Workspace(home, create=action == "on")
    user = local_user(workspace)
    if (action in ("black-out", "keep")) != bool(cases):
        raise InvalidInput("Name cases for black-out and keep, and for nothing else.")
    if action in ("on", "off"):
        burned_text.set_finding_text(workspace, user, is_on=action == "on")
    for case in cases or ():
        ids = [one.id for one in burned_text.undecided_text(workspace, user, case)]
        burned_text.decide(workspace, user, case, *((ids, ()) if action == "black-out" else ((), ids)))
    waiting = {
        case: burned_text.undecided_text(workspace, user, case) for case in burned_text.cases_to_decide(workspace, user)
    }
    if as_json:
        return print_json(
            [
                {"case": case_number(case), "regions": [to_plain(one.region) for one in own]}
                for case, own in waiting.items()
            ]
        )
    for case, own in waiting.items():
        say(f"Case {case_number(case)}: {plural(len(own), 'region')}")
    looks = "look" if burned_text.finds_text(workspace) else "do not look"
    return say(f"Imports {looks} for text. It is undecided in {plural(len(waiting), 'case')}.")
