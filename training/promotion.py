"""Comparing a candidate with the served model on held-out patients, and promoting it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from cxmind.accounts.users import User, require_administrator
from cxmind.cases.hanging import pictures_of
from cxmind.cases.records import Split
from cxmind.errors import Conflict, InvalidInput
from cxmind.models.model import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.serving import choose, serving
from cxmind.models.status import download_progress
from cxmind.models.versions import resolve, used_erased_patient
from cxmind.reasoning.findings import load_vocabulary
from cxmind.serial import from_json, to_json
from cxmind.words import plural
from cxmind.workspace.workspace import Workspace, now
from evaluation.datasets.referenced import Basis, Referenced, referenced_cases
from evaluation.judging import Judged
from evaluation.predicting import Prediction, Predictor
from evaluation.runs import judge, some_patients
from evaluation.scoring import Comparison, compare
from training.recipes import Promotion
from training.records import get_run


@dataclass(frozen=True)
class Trial:
    """`references` counts the cases by where their reference came from. `independent` counts the patients whose
    reference is not made of the served model's own accepted words."""

    served: str
    split: Split
    references: dict[Basis, int]
    independent: int
    rule: Promotion
    comparison: Comparison


def compare_with_served(
    workspace: Workspace, user: User, name: str, options: ModelOptions, say: Callable[[str], None]
) -> Trial:
    rule, served = get_run(workspace, name).recipe.promotion, serving(workspace)
    if served == name:
        raise InvalidInput(f"{name} is the served model, so there is nothing to compare it with.")
    split, chosen = _references(workspace, user, rule)
    samples = [one.sample for one in chosen]

    def judged(reference: str) -> list[Judged]:
        def track(predictions: Iterable[Prediction], total: int) -> Iterator[Prediction]:
            for done, prediction in enumerate(predictions, 1):
                say(f"Comparing: {model.version.name} has read {done} of {total} held-out cases")
                yield prediction

        model = open_model(replace(options, model=reference), workspace, lambda *n: say(download_progress(*n)))
        predictor = Predictor(model, load_vocabulary(workspace.folder), partial(pictures_of, workspace, user), False)
        return judge(predictor, samples, None, track)

    independent = len({one.sample.patient for one in chosen if one.basis is not Basis.ACCEPTED})
    trial = Trial(
        served, split, Counter(one.basis for one in chosen), independent, rule, compare(judged(served), judged(name))
    )
    with workspace.writing():
        workspace.insert("trials", model_version=name, trial=to_json(trial), created_at=now())
    return trial


def last_trial(workspace: Workspace, name: str) -> Trial | None:
    text = workspace.value("SELECT trial FROM trials WHERE model_version = ? ORDER BY id DESC", name)
    return from_json(Trial, text) if text else None


def objections(workspace: Workspace, name: str) -> list[str]:
    """Why promoting this version needs an override."""
    trial = last_trial(workspace, name)
    found = ["It was trained on a patient who has since been erased."] * used_erased_patient(workspace, name)
    if trial is None or trial.served != serving(workspace):
        return [*found, "It has not been compared with the served model."]
    rule, change = trial.rule, trial.comparison.overall.get(trial.rule.measure)
    if change is None:
        found.append(f"The recipe's measure, {rule.measure}, is undefined on these patients.")
    elif change.is_worse:
        found.append(f"It is worse on {rule.measure}: {change.after:.3f} against {change.before:.3f}.")
    if trial.independent < rule.patients:
        found.append(
            f"It was tested on {plural(trial.independent, 'patient')} with an independent reference; "
            f"the recipe asks for {rule.patients}."
        )
    return found


def promote(workspace: Workspace, user: User, reference: str | None, *, override: bool) -> None:
    """Serves a model. One that was trained here must first have done well enough, unless that is overridden."""
    require_administrator(user, "change the served model")
    with workspace.writing():
        reference = reference and resolve(reference, workspace).reference(workspace)
        is_candidate = reference != serving(workspace) and workspace.value(
            "SELECT 1 FROM runs WHERE name = ?", reference
        )
        against = objections(workspace, reference) if reference and is_candidate else []
        if against and not override:
            raise Conflict(f"{reference} is not promoted without an override (--override). {' '.join(against)}")
        choose(workspace, user, reference, overridden=" ".join(against))


def _references(workspace: Workspace, user: User, rule: Promotion) -> tuple[Split, list[Referenced]]:
    """Validation patients; test patients only where there are no others, since choosing on them wears them out.

    Ordinary reviews flatter the served model, so they are used only where the better references are too few.
    """
    for split in (Split.VAL, Split.TEST):
        if found := referenced_cases(workspace, user, split):
            better = some_patients([one.sample for one in found if one.basis is not Basis.ACCEPTED], rule.limit)
            count = len({sample.patient for sample in better})
            rest = [one.sample for one in found if one.basis is Basis.ACCEPTED and count < rule.patients]
            kept = {sample.id for sample in (*better, *some_patients(rest, rule.limit - count))}
            return split, [one for one in found if one.sample.id in kept]
    raise InvalidInput(
        "No held-out patient has a reference yet. Import cases with a split of val and their findings, or sign more: "
        "two of every ten new patients are held out."
    )
