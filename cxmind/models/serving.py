"""Which model a workspace serves, and the record of every change."""

from cxmind.accounts.users import User, require_administrator
from cxmind.cases.worklist import UNKNOWN_CERTAINTY
from cxmind.errors import Conflict
from cxmind.models.versions import STARTER, resolve
from cxmind.workspace.workspace import Workspace, now


def choose(workspace: Workspace, user: User, reference: str | None, overridden: str = "") -> None:
    """None is the machine's default. A running app changes over. `overridden` is what spoke against the choice."""
    require_administrator(user, "change the served model")
    reference = reference and resolve(reference, workspace).reference(workspace)
    with workspace.writing():
        change = {"model": reference, "previous": serving(workspace), "overridden": overridden}
        workspace.insert("promotions", user_id=user.id, created_at=now(), **change)
        workspace.store_setting("serving", reference or "")


def previous(workspace: Workspace) -> str | None:
    """What a rollback would serve. Each one goes further back, and never to the model that was just given up."""
    earlier: list[str] = []
    for change in workspace.rows("SELECT model, previous FROM promotions ORDER BY id"):
        if earlier[-1:] == [change["model"]]:
            earlier.pop()
        elif change["model"] != change["previous"]:
            earlier.append(change["previous"])
    return earlier[-1] if earlier and earlier[-1] != serving(workspace) else None


def roll_back(workspace: Workspace, user: User) -> None:
    with workspace.writing():
        if (reference := previous(workspace)) is None:
            raise Conflict("No earlier model is left, so there is nothing to roll back to.")
        choose(workspace, user, reference)


def chosen(workspace: Workspace) -> str | None:
    reference: str | None = workspace.value("SELECT model FROM promotions ORDER BY id DESC LIMIT 1")
    return reference


def choices_made(workspace: Workspace) -> int:
    count: int = workspace.value("SELECT count(*) FROM promotions")
    return count


def serving(workspace: Workspace) -> str:
    """The reference of the local model that was last chosen or run, which --model can make another than the chosen."""
    return workspace.setting("serving") or STARTER


def served_name(workspace: Workspace) -> str:
    """The version that the worker runs, or last ran."""
    return workspace.setting("served_model") or ""


def mark_served(workspace: Workspace, name: str, reference: str | None = None) -> None:
    """`reference` is None for a model on a server."""
    with workspace.writing():
        if reference:
            workspace.store_setting("serving", reference)
        if name != served_name(workspace):
            workspace.store_setting("served_model", name)
            workspace.execute("UPDATE worklist SET certainty = ?1 WHERE certainty != ?1", UNKNOWN_CERTAINTY)
