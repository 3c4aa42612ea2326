"""The claim file, which says which server may write to a durable copy's folder.

A server writes to the folder only while the claim there is its own. It writes a state (a file of database pages) and
then reads the claim. A server that takes over writes the claim and then reads the states. So either the new server
finds the state, or the old server finds the new claim and does not acknowledge the save.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cxmind.errors import InvalidInput, NotDurable
from cxmind.serial import from_json, to_json
from cxmind.workspace import states
from cxmind.workspace.contents import make_private, replacing

_CLAIM = "claim.json"


@dataclass(frozen=True)
class Claim:
    """A server's record that it alone may write a workspace's durable copy to a folder.

    The database is saved in numbered generations, each a whole copy followed by changes. `generation` is the number of
    the first one that this server will write, and `server` is a random id for the server.
    """

    workspace: str
    generation: int
    server: str


def owner_of(folder: Path) -> str | None:
    """Return the identity of the workspace whose durable copy the folder holds, or None if it holds none.

    For a copy made before there were claim files, the identity is read from the states' headers.
    """
    if claim := _read(folder):
        return claim.workspace
    headers = (states.read_header(folder, name) for name in reversed(states.names_in(folder)))
    return next((header.workspace for header in headers if header), None)


def is_unused(folder: Path) -> bool:
    """Return whether the folder exists, belongs to no workspace, and is empty.

    Hidden entries, `lost+found` and the claim's own files do not count.
    """
    ignored = (".", "lost+found", _CLAIM)
    return folder.is_dir() and not owner_of(folder) and all(one.name.startswith(ignored) for one in folder.iterdir())


def take(folder: Path, workspace: str) -> Claim:
    """Write and return a new claim on the folder, which stops any previous server from saving there.

    One generation number is skipped, since the previous server may be writing that generation at this moment.
    """
    previous = _read(folder)
    last = max([previous.generation if previous else 0, *(name.generation for name in states.names_in(folder))])
    claim = Claim(workspace, last + 2, secrets.token_hex(8))
    make_private(folder)
    with replacing(folder / _CLAIM) as file:
        file.write(to_json(claim).encode())
    return claim


def require(folder: Path, claim: Claim) -> None:
    """Raise `NotDurable` unless the folder still holds this claim."""
    found = _read(folder)
    if found is None or found.workspace != claim.workspace or found.generation < claim.generation:
        raise NotDurable("its folder is not mounted")
    if found != claim:
        raise NotDurable("another server has taken it over. Reload the page to reach that server")


def _read(folder: Path) -> Claim | None:
    with suppress(FileNotFoundError, InvalidInput):
        return from_json(Claim, (folder / _CLAIM).read_bytes())
    return None
