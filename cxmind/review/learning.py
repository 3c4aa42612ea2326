"""Learning at signing: recalibrating the served model from signed reviews, and which version serves."""

import hashlib
import json
from dataclasses import dataclass

from cxmind.accounts.access import require_administrator
from cxmind.accounts.store import get_user
from cxmind.accounts.users import User
from cxmind.errors import Conflict
from cxmind.models.adapting import Adaptation, adapt, cases_to_go
from cxmind.models.calibration import Calibration
from cxmind.models.serving import served_calibration, served_name, serving
from cxmind.models.store.recordings import recorded_name
from cxmind.models.versions import resolve
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.always_accepting import always_accepting_readers
from cxmind.review.progress import catch_up
from cxmind.review.store import scored_cases as store
from cxmind.serial import to_json
from cxmind.workspace.workspace import Workspace

MOST_CASES = 1000  # the latest; it keeps a signature's cost flat, and follows a department's drift
MARK = "+signed-"  # between the parent's name and the adaptation's own


@dataclass(frozen=True)
class Learning:
    """The status of learning at signing in a workspace.

    `name` is the newest version that was learnt, whether or not it is good enough to serve. `excluded_readers` names
    the readers whose verdicts are not learnt from, since they accept what their colleagues correct. `cases_to_go` is
    how many more training cases must be signed before a version can serve.
    """

    is_on: bool
    name: str = ""
    cases: int = 0
    scored: int = 0
    score: float = 0
    parents_score: float = 0
    is_serving: bool = False
    excluded_readers: tuple[str, ...] = ()
    cases_to_go: int = cases_to_go(0)


def is_learning(workspace: Workspace) -> bool:
    """Return whether learning at signing is on and the served model is live.

    Learning pauses while recorded outputs are served, which no signature can change.
    """
    return bool(workspace.setting("is_learning")) and not recorded_name(workspace, serving(workspace))


def set_learning(workspace: Workspace, user: User, *, is_on: bool) -> None:
    """Turn learning at signing on or off.

    Turning it off is the rollback: new readings come from the served model with its own calibration again.
    """
    require_administrator(user, "turn learning at signing on or off")
    if is_on and recorded_name(workspace, serving(workspace)):
        raise Conflict("Learning at signing needs a live model, but recorded outputs are being served.")
    with workspace.writing():
        workspace.store_setting("is_learning", is_on)
        workspace.count_a_change()
    learn(workspace)


def learn(workspace: Workspace) -> bool:
    """Refit the served model's calibration to the signed reviews, and return whether a refit was due.

    One is due if learning is on, and the soft labels or the served model have changed since the last. The result is
    stored as a new version, and the set of readers who are left out is brought up to date.
    """
    if not is_learning(workspace):
        return False
    catch_up(workspace)
    if _state(workspace) == workspace.setting("learnt_state"):
        return False
    if (readers := always_accepting_readers(workspace)) != store.excluded_readers(workspace):
        with workspace.writing(durable=False):
            store.set_excluded_readers(workspace, readers)
        catch_up(workspace)
    with workspace.snapshot():
        state, parent, start = _state(workspace), served_name(workspace), served_calibration(workspace)
        scored_cases = list(filter(None, store.latest_scored_cases(workspace, parent, MOST_CASES).values()))
    adaptation = adapt(start, scored_cases, load_vocabulary(workspace.folder)) if scored_cases else None
    with workspace.writing(durable=False):
        if state == _state(workspace):  # or else a patient may have been erased meanwhile
            name = _name(parent, adaptation) if adaptation else ""
            if adaptation:
                store.put_adaptation(workspace, name, parent, adaptation)
            workspace.store_setting("learnt", name)
            workspace.store_setting("learnt_state", state)
            workspace.count_a_change()
    return True


def learning_status(workspace: Workspace) -> Learning:
    name, is_on = workspace.setting("learnt") or "", is_learning(workspace)
    one = store.get_adaptation(workspace, name) if is_on and parent_name(name) == served_name(workspace) else None
    if not one:
        return Learning(is_on)
    excluded_readers = tuple(sorted(get_user(workspace, reader).name for reader in store.excluded_readers(workspace)))
    return Learning(
        is_on,
        name,
        one.cases,
        one.scored,
        one.score,
        one.parents_score,
        one.may_serve,
        excluded_readers,
        cases_to_go(one.cases),
    )


def newest_version(workspace: Workspace) -> str:
    """Return the name of the version that a new reading gets, unless a blind batch has pinned another.

    It is the version learnt at signing if that is good enough to serve, and otherwise the served model.
    """
    status = learning_status(workspace)
    return status.name if status.is_serving else served_name(workspace)


def serving_now(workspace: Workspace) -> str:
    """Return the name that pages show as served: the chosen model, or its version learnt at signing."""
    status = learning_status(workspace)
    return (
        status.name
        if status.is_serving and resolve(serving(workspace), workspace).name == served_name(workspace)
        else serving(workspace)
    )


def parent_name(version: str) -> str:
    """
    >>> parent_name("starter+signed-40-1f2e3d"), parent_name("v1")
    ('starter', 'v1')
    """
    return version.partition(MARK)[0]


def exists(workspace: Workspace, version: str) -> bool:
    return MARK not in version or store.parent_of(workspace, version) is not None


def is_writable(workspace: Workspace, version: str) -> bool:
    """Return whether the loaded model can write as this version: it is that version, or the version's parent."""
    return parent_name(version) == served_name(workspace) and exists(workspace, version)


def calibration_of(workspace: Workspace, version: str) -> Calibration | None:
    adaptation = store.get_adaptation(workspace, version)
    return adaptation.calibration if adaptation else served_calibration(workspace)


def would_differ(workspace: Workspace, case_id: int, old: str, new: str) -> bool:
    """Return whether two versions of the served model call different findings on a case, or True if unknown."""
    if old == new:
        return False
    raw = store.scores_of(workspace, case_id, served_name(workspace))
    before, after = (calibration_of(workspace, version) for version in (old, new))
    return not (
        raw and before and after and before.steers == after.steers and before.flagged(raw) == after.flagged(raw)
    )


def _state(workspace: Workspace) -> str:
    return json.dumps([served_name(workspace), workspace.setting("soft_labels_changed")])


def _name(parent: str, adaptation: Adaptation) -> str:
    digest = hashlib.sha256(to_json(adaptation.calibration).encode()).hexdigest()[:6]
    return f"{parent}{MARK}{adaptation.cases}-{digest}"
