"""Comparing a newly trained version with the served model, on validation patients.

Test patients are kept for the final figures.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from cxmind.accounts.users import User
from cxmind.cases.hanging import pictures_of
from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.models.loading.files import download_progress
from cxmind.models.model import Model
from cxmind.models.opening import open_model, with_calibration
from cxmind.models.options import ModelOptions
from cxmind.models.serving import serving
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.learning import MARK, calibration_of, serving_now
from cxmind.review.standard import Basis
from cxmind.workspace.workspace import Workspace
from evaluation.datasets.referenced import Referenced, referenced_cases
from evaluation.judging import Judged
from evaluation.predicting import Prediction, Predictor
from evaluation.runs import judge, some_patients
from evaluation.scoring import compare, paired_calls
from training.recipes import REVIEWS, Promotion
from training.runs.store import Trial, get_run, is_run, record_trial
from training.stages.calibration import curves_for, raw_probabilities

_FOLDS = 5


def compare_with_served(
    workspace: Workspace, user: User, name: str, options: ModelOptions, say: Callable[[str], None]
) -> Trial:
    rule, served = get_run(workspace, name).recipe.promotion, serving_now(workspace)
    if serving(workspace) == name:
        raise InvalidInput(f"{name} is the served model, so there is nothing to compare it with.")
    chosen, vocabulary = _references(workspace, user, rule), load_vocabulary(workspace.folder)
    pictures = partial(pictures_of, workspace, user)

    def judged(reference: str, learnt: str = "") -> list[Judged]:
        def track(predictions: Iterable[Prediction], _: int) -> Iterator[Prediction]:
            for done, prediction in enumerate(predictions, len(found) + 1):
                say(f"Comparing: {model.about.version.name} has read {done} of {len(chosen)} held-out cases")
                yield prediction

        model = open_model(replace(options, model=reference), workspace, lambda *n: say(download_progress(*n)))
        model = with_calibration(model, calibration_of(workspace, learnt)) if MARK in learnt else model
        folds, found = [(model, list(chosen))], dict[str, Judged]()
        if MARK not in learnt and _was_calibrated_here(workspace, model):
            folds = list(_cross_fitted(workspace, user, model, chosen))
        for own, cases in folds:
            results = judge(Predictor(own, vocabulary, pictures, False), [one.sample for one in cases], None, track)
            found |= {one.sample.id: one for one in results}
        return [found[one.sample.id] for one in chosen]

    independent = len({one.sample.patient for one in chosen if one.basis is not Basis.REVIEWED})
    both, bases = (judged(serving(workspace), served), judged(name)), Counter(one.basis for one in chosen)
    trial = Trial(served, Split.VAL, bases, independent, rule, compare(*both), paired_calls(*both))
    record_trial(workspace, name, trial)
    return trial


def _was_calibrated_here(workspace: Workspace, model: Model) -> bool:
    """Return whether the model's calibration was fitted on this workspace's validation patients."""
    version = model.about.version
    is_fitted = bool(version.calibration and version.calibration.patients) and is_run(workspace, version.name)
    return is_fitted and get_run(workspace, version.name).recipe.calibration.path == REVIEWS


def _cross_fitted(
    workspace: Workspace, user: User, model: Model, chosen: Sequence[Referenced]
) -> Iterator[tuple[Model, list[Referenced]]]:
    """Split the cases by patient into up to five folds, and yield each with the model calibrated on the rest."""
    version, vocabulary = model.about.version, load_vocabulary(workspace.folder)
    assert version.calibration is not None
    patients = sorted({one.sample.patient for one in chosen})
    raw = raw_probabilities(model, vocabulary, partial(pictures_of, workspace, user), [one.sample for one in chosen])
    for fold in (set(patients[start::_FOLDS]) for start in range(min(_FOLDS, len(patients)))):
        rest = [one for one in chosen if one.sample.patient not in fold and one.sample.id in raw]
        known = [raw[one.sample.id] for one in rest], [one.shares for one in rest]
        curves = curves_for(version, vocabulary, *known, trained_on=len(version.reviews), is_reviewed=True)
        calibration = replace(version.calibration, curves=curves)
        yield with_calibration(model, calibration), [one for one in chosen if one.sample.patient in fold]


def _references(workspace: Workspace, user: User, rule: Promotion) -> list[Referenced]:
    """Choose the validation cases to compare on, preferring those with an independent reference.

    Ordinary reviews flatter the served model, so they are used only where the better references are too few.
    """
    if not (found := referenced_cases(workspace, user, Split.VAL)):
        raise InvalidInput(
            "No validation patient has a reference yet. Import cases with a split of val and their findings, or sign "
            "more: one of every ten new patients is for validation. Test patients are never used to choose a model."
        )
    better = some_patients([one.sample for one in found if one.basis is not Basis.REVIEWED], rule.limit)
    count = len({sample.patient for sample in better})
    rest = [one.sample for one in found if one.basis is Basis.REVIEWED and count < rule.patients]
    kept = {sample.id for sample in (*better, *some_patients(rest, rule.limit - count))}
    return [one for one in found if one.sample.id in kept]
