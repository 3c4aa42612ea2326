"""Making a trained version the served model, and the objections that block this unless they are overridden."""

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.errors import Conflict
from cxmind.models.serving import ERASED, choose, serving
from cxmind.models.store.versions import batches_with_a_model, used_erased_patient
from cxmind.models.versions import resolve
from cxmind.review.learning import serving_now
from cxmind.words import plural
from cxmind.workspace.workspace import Workspace
from training.runs.store import is_run, last_trial


def objections(workspace: Workspace, name: str) -> list[str]:
    """Return the reasons why this version cannot be promoted without an override, or an empty list."""
    trial = last_trial(workspace, name)
    found = [ERASED] if used_erased_patient(workspace, name) else []
    if trial is None or trial.served != serving_now(workspace) or trial.split is Split.TEST:
        return [*found, "It has not been compared with the served model."]
    rule, change = trial.rule, trial.comparison.overall.get(trial.rule.measure)
    if change is None:
        found.append(f"The recipe's measure, {rule.measure}, is undefined on these patients.")
    elif change.is_worse:
        found.append(f"It is worse on {rule.measure}: {change.after:.3f} against {change.before:.3f}.")
    if trial.changes and trial.changes.is_worse:
        found.append(f"It gets more calls newly wrong than it fixes: {trial.changes}.")
    if trial.independent < rule.patients:
        found.append(
            f"It was tested on {plural(trial.independent, 'patient')} with an independent reference; "
            f"the recipe asks for {rule.patients}."
        )
    return found


def promote(workspace: Workspace, user: User, reference: str | None, *, override: bool) -> None:
    """Make a model the served one, refusing a version trained here that has `objections`, unless overridden.

    An open blind batch that is being read with the served model also blocks the change. Whatever is overridden is
    recorded.
    """
    require_administrator(user, "change the served model")
    with workspace.writing():
        reference = reference and resolve(reference, workspace).reference(workspace)
        is_candidate = reference != serving(workspace) and is_run(workspace, reference)
        against = objections(workspace, reference) if reference and is_candidate else []
        against += [
            f"The blind batch “{name}” is being read with the served model."
            for name in batches_with_a_model(workspace)
            if override
        ]
        if against and not override:
            raise Conflict(f"{reference} is not promoted without an override (--override). {' '.join(against)}")
        choose(workspace, user, reference, overridden=" ".join(against))
