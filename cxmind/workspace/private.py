"""A workspace's private files: the PACS's credentials, and the links from films to their sources.

No copy of a workspace includes them unless asked to. The database remembers that they were there, so that a workspace
that is restored without them can say so.
"""

from cxmind.words import in_series
from cxmind.workspace.workspace import Workspace

PACS, LINKS = "pacs.json", "links"
_PARTS = {
    PACS: ("the PACS's address and credentials", "set the PACS again"),
    LINKS: ("the links to the films' sources", "turn the link on and import the sources again"),
}


def note_private(workspace: Workspace, *, removed: str = "") -> None:
    """Record in the database which private files the workspace has, and which the user has just `removed`."""
    with workspace.writing():
        for part in _PARTS:
            if (is_there := (workspace.private / part).exists()) or part == removed:
                workspace.store_setting(f"private/{part}", is_there)


def missing_private(workspace: Workspace) -> str:
    """Return a message that names the private files lost in a restore and the remedy; empty if none was lost."""
    had = (part for part in _PARTS if workspace.setting(f"private/{part}"))
    if not (lost := [_PARTS[part] for part in had if not (workspace.private / part).exists()]):
        return ""
    return (
        f"This workspace was restored without {in_series([name for name, _ in lost])}. Copy the folder “private” from "
        f"the original workspace, or {in_series([remedy for _, remedy in lost])}."
    )
