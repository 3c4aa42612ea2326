"""Which model a workspace serves, and the record of every change."""

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.errors import Conflict
from cxmind.models.calibration import Calibration
from cxmind.models.store import versions as store
from cxmind.models.versions import STARTER, resolve
from cxmind.serial import from_json
from cxmind.workspace.workspace import Workspace

ERASED = "It was trained on a patient who has since been erased."


def choose(workspace: Workspace, user: User, reference: str | None, overridden: str = "") -> None:
    """Make a model the served one, and record the choice. A running app switches to that model.

    A `reference` of None is the machine's default. `overridden` is the objection that the user overrode, if any.
    Without one, a change is refused while a blind batch is being read with the served model.
    """
    require_administrator(user, "change the served model")
    reference = reference and resolve(reference, workspace).reference(workspace)
    with workspace.writing():
        if not overridden and reference != serving(workspace) and (names := store.batches_with_a_model(workspace)):
            raise Conflict(
                f"The blind batch “{names[0]}” is being read with the served model. Close it first, or override."
            )
        store.insert_choice(workspace, user, reference, serving(workspace), overridden)
        workspace.store_setting("serving", reference or "")


def previous(workspace: Workspace) -> str | None:
    """Return the model that a rollback would serve, or None if no earlier one is left.

    Each rollback goes further back, and never to the model that was just given up.
    """
    earlier: list[str] = []
    for model, replaced in store.choices(workspace):
        if earlier[-1:] == [model]:
            earlier.pop()
        elif model != replaced:
            earlier.append(replaced)
    return earlier[-1] if earlier and earlier[-1] != serving(workspace) else None


def roll_back(workspace: Workspace, user: User, *, override: bool = False) -> None:
    with workspace.writing():
        if (reference := previous(workspace)) is None:
            raise Conflict("No earlier model is left, so there is nothing to roll back to.")
        against = ERASED if store.used_erased_patient(workspace, reference) else ""
        if against and not override:
            raise Conflict(f"{reference} is not served again without an override (--override). {against}")
        choose(workspace, user, reference, against)


def serving(workspace: Workspace) -> str:
    """Return the reference of the local model that was last chosen or run.

    It can differ from the chosen model when the app was started with --model.
    """
    return workspace.setting("serving") or STARTER


def served_name(workspace: Workspace) -> str:
    """Return the name of the model version that the worker runs, or last ran."""
    return workspace.setting("served_model") or ""


def served_calibration(workspace: Workspace) -> Calibration | None:
    text = workspace.setting("served_calibration")
    return from_json(Calibration, text) if text else None
