"""`cxmind token`."""

from typing import Annotated

import typer

from cxmind.accounts import people, tokens
from cxmind.accounts.store import local_user
from cxmind.accounts.users import Role
from cxmind.errors import InvalidInput
from cxmind.serial import to_plain
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands.common import Home, Json, print_json, say

app = typer.Typer(no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="The token's name.")]
Owner = Annotated[str, typer.Option("--user", help="Whose token it is. By default, the workspace's owner's.")]


@app.command()
def create(
    name: Name,
    days: Annotated[int, typer.Option(help="How long it lasts.")] = tokens.NewToken.days,
    role: Annotated[Role | None, typer.Option(help="A lesser role than its owner's.")] = None,
    owner: Owner = "",
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Make a bearer token for /api/v1, and print it once."""
    workspace = Workspace(home)
    user = people.named(workspace, owner) if owner else local_user(workspace)
    made = tokens.create_token(workspace, user, tokens.NewToken(name, days, role))
    if as_json:
        return print_json(to_plain(made))
    say(
        f"This token acts as {user.name} ({made.role}) until {made.expires_at[:10]}. It is not shown again.", error=True
    )
    return say(made.token)


@app.command("list")
def list_tokens(as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """List everybody's tokens."""
    workspace = Workspace(home, create=False)
    found = tokens.tokens_for(workspace, local_user(workspace))
    if as_json:
        return print_json(list(map(to_plain, found)))
    for one in found:
        state = (
            "revoked"
            if one.revoked_at
            else f"{'until' if tokens.is_valid(one) else 'expired on'} {one.expires_at[:10]}"
        )
        say(f"{one.name}: {one.owner}, {one.role}, {state}, last used {(one.last_used_at or 'never')[:16]}")
    return None if found else say("There is no token.")


@app.command()
def revoke(name: Name, owner: Owner = "", home: Home = DEFAULT_HOME) -> None:
    """Revoke an API token at once."""
    workspace = Workspace(home, create=False)
    tokens.revoke_token(workspace, local_user(workspace), _named(workspace, name, owner))
    say(f"Revoked “{name}”.")


@app.command()
def log(name: Name, owner: Owner = "", as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """List a token's latest requests."""
    workspace = Workspace(home, create=False)
    uses = tokens.token_log(workspace, local_user(workspace), _named(workspace, name, owner))
    lines = (f"{one.time[:19]} {one.request}" for one in uses)
    print_json(list(map(to_plain, uses))) if as_json else say("\n".join(lines) or "It has not been used.")


def _named(workspace: Workspace, name: str, owner: str) -> int:
    """Return the id of the owner's newest token with this name. An empty `owner` means the local user."""
    user = local_user(workspace)
    owner_id = people.named(workspace, owner).id if owner else user.id
    own = (one for one in tokens.tokens_for(workspace, user) if one.user_id == owner_id)
    if (found := next((one for one in own if one.name.casefold() == name.casefold()), None)) is None:
        raise InvalidInput(f"There is no token “{name}”. `cxmind token list` has their names, and --user says whose.")
    return found.id
