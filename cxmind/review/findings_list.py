"""Choosing and editing a workspace's list of findings."""

from dataclasses import dataclass

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.errors import Conflict, InvalidInput
from cxmind.reasoning.vocabulary import FILE, LISTS, Vocabulary, load_vocabulary, read_vocabulary
from cxmind.review.progress import catch_up
from cxmind.workspace.workspace import Workspace

MAX_LIST = 200_000  # characters


@dataclass(frozen=True)
class Changed:
    """How a new list of findings differs from the old. Those `dropped` stay in old reviews, as free text."""

    renamed: dict[str, str]
    dropped: tuple[str, ...]
    added: tuple[str, ...]

    def __str__(self) -> str:
        parts = {
            "Renamed, in earlier reviews too": [f"{old} to {new}" for old, new in self.renamed.items()],
            "No longer listed, but kept in earlier reviews": self.dropped,
            "New": self.added,
        }
        return " ".join(f"{what}: {', '.join(names)}." for what, names in parts.items() if names) or "No name changes."


def list_text(workspace: Workspace) -> str:
    own = workspace.folder / FILE
    return (own if own.exists() else LISTS["default"]).read_text(encoding="utf-8-sig")


def shipped_text(name: str) -> str:
    if name.casefold() not in LISTS:
        raise InvalidInput(f"There is no list “{name}”. Choose one of: {', '.join(LISTS)}.")
    return LISTS[name.casefold()].read_text(encoding="utf-8")


def change_list(workspace: Workspace, user: User, text: str, *, seen: str | None = None, store: bool = True) -> Changed:
    """Replace the workspace's list of findings with the TOML in `text`, and return what changes.

    `seen` is the text that the user began from: the change is refused if the list no longer has that text. Without
    `store`, the new list is only checked.
    """
    require_administrator(user, "change the list of findings")
    if len(text) > MAX_LIST:
        raise InvalidInput(f"The list may have {MAX_LIST:,} characters, but has {len(text):,}.")
    with workspace.scratch() as folder, workspace.writing():
        (draft := folder / FILE).write_text(text, encoding="utf-8")
        try:
            changed = _changes(_current(workspace), read_vocabulary(draft))
        except InvalidInput as error:
            raise InvalidInput(str(error).removeprefix(f"{draft}: ")) from None
        if seen not in (None, list_text(workspace)):
            raise Conflict("Somebody else has just changed the list. Look at it, and make your change again.")
        if store:
            draft.replace(workspace.folder / FILE)
            workspace.count_a_change()
    catch_up(workspace)
    return changed


def _current(workspace: Workspace) -> Vocabulary:
    """Return the workspace's list of findings, or the default if it is invalid, so that it can be replaced."""
    try:
        return load_vocabulary(workspace.folder)
    except InvalidInput:
        return load_vocabulary()


def _changes(old: Vocabulary, new: Vocabulary) -> Changed:
    now = {name: new.listed(name) for name in old.findings}
    return Changed(
        {name: listed for name, listed in now.items() if listed and listed != name},
        tuple(name for name, listed in now.items() if not listed),
        tuple(name for name in new.findings if name not in now.values()),
    )
