"""`cxmind user`."""

import os
from dataclasses import replace
from typing import Annotated

import typer

from cxmind.accounts import people
from cxmind.accounts.store import local_user
from cxmind.accounts.users import Details, Role
from cxmind.cases import triage
from cxmind.serial import to_plain
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands.common import Home, Json, print_json, say

app = typer.Typer(no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="The name that the person signs in with.")]
Address = Annotated[str, typer.Option(envvar="CXMIND_URL", help="The app's address, for the link.")]
Centre = Annotated[str | None, typer.Option(help="The reader's hospital.")]
Experience = Annotated[int | None, typer.Option(help="In years.")]

_LOCAL = f"http://127.0.0.1:{os.environ.get('GRADIO_SERVER_PORT', 7860)}/"


@app.command("list")
def list_users(as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """List the accounts."""
    workspace = Workspace(home, create=False)
    everyone = people.people(workspace, local_user(workspace))
    if as_json:
        return print_json(list(map(to_plain, everyone)))
    for one in everyone:
        state = "deactivated" if not one.is_active else "" if one.has_joined else "no password yet"
        years = "" if one.experience is None else f"{one.experience} years"
        say(f"{one.name}: {', '.join(filter(None, (one.role, one.centre, years, state)))}")
    return None


@app.command()
def invite(
    name: Name,
    role: Role = Role.READER,
    centre: Centre = None,
    experience: Experience = None,
    url: Address = _LOCAL,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Make an account, and print a one-time link to set its password.

    From its next start, the app asks everybody to sign in.
    """
    details, workspace = Details(name, role, centre or "", experience), Workspace(home)
    _print_link(url, people.invite(workspace, local_user(workspace), details), as_json)


@app.command()
def reset(name: Name, url: Address = _LOCAL, as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """Revoke an account's password, logins and API tokens at once, and print a link to set a new password."""
    workspace = Workspace(home, create=False)
    _print_link(url, people.reset(workspace, local_user(workspace), people.named(workspace, name).id), as_json)


@app.command()
def change(
    name: Name,
    role: Role | None = None,
    centre: Centre = None,
    experience: Experience = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Change an account's role, centre or experience."""
    workspace = Workspace(home, create=False)
    user, person_id = local_user(workspace), people.named(workspace, name).id
    old = next(one for one in people.people(workspace, user) if one.id == person_id)
    details = Details(old.name, role or old.role, old.centre if centre is None else centre, old.experience)
    people.change(
        workspace, user, person_id, details if experience is None else replace(details, experience=experience)
    )
    say(f"Changed {old.name}.")


@app.command()
def deactivate(name: Name, home: Home = DEFAULT_HOME) -> None:
    """Sign an account out, revoke its links and API tokens, and block it from signing in. Its work stays."""
    workspace = Workspace(home, create=False)
    people.set_active(workspace, local_user(workspace), people.named(workspace, name).id, is_active=False)
    say(f"Deactivated {name}.")


@app.command()
def activate(name: Name, home: Home = DEFAULT_HOME) -> None:
    """Let a deactivated account sign in again."""
    workspace = Workspace(home, create=False)
    people.set_active(workspace, local_user(workspace), people.named(workspace, name).id, is_active=True)
    say(f"Activated {name}.")


@app.command()
def flags(as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """List the cases that readers have flagged as urgent."""
    workspace = Workspace(home, create=False)
    found = triage.open_flags(workspace, local_user(workspace))
    if as_json:
        return print_json(list(map(to_plain, found)))
    return say("\n".join(f"Case {one.number}, by {one.reader}: {one.note}" for one in found) or "No case is flagged.")


def _print_link(url: str, token: str, as_json: bool) -> None:
    link = f"{url.rstrip('/')}/#join={token}"
    if as_json:
        return print_json({"link": link})
    say("This link works once, within 7 days:", error=True)
    return say(link)
