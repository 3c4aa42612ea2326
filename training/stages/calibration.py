"""A new version's calibration: fitted on patients that it was not trained on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.models.adapting import READERS_POINT
from cxmind.models.calibration import Calibration, Curve
from cxmind.models.guided import Guide
from cxmind.models.model import Model, local_model
from cxmind.models.options import ModelOptions
from cxmind.models.versions import ModelVersion
from cxmind.reasoning.findings import Vocabulary, load_vocabulary
from cxmind.reasoning.questions import Question
from cxmind.workspace.workspace import Workspace
from evaluation.calibrating import fit_curves
from evaluation.datasets.opening import open_data
from evaluation.datasets.referenced import referenced_cases
from evaluation.datasets.samples import Sample
from evaluation.predicting import Pictures
from evaluation.runs import some_patients
from training.data.examples import Example
from training.data.sources import pictures
from training.recipes import REVIEWS, Calibrating


def calibrated(
    workspace: Workspace,
    user: User,
    version: ModelVersion,
    rule: Calibrating,
    trained: Sequence[Example],
    device: str | None,
    say: Callable[[str], None],
) -> ModelVersion:
    """`version` still carries its parent's calibration. It is asked through the path that will serve it.

    Without enough validation patients, it takes those training patients that no example in `trained` shows.
    """
    vocabulary, inherited = load_vocabulary(workspace.folder), version.calibration
    steers, seen = rule.operating_points or bool(inherited and inherited.steers), {one.patient for one in trained}
    samples, shares = list[Sample](), dict[str, dict[str, float]]()
    for split in (Split.VAL, Split.TRAIN):
        for sample, own in _labelled(workspace, user, rule.path, vocabulary, split):
            if own and sample.patient not in seen:
                samples.append(sample)
                shares[sample.id] = own
        samples = some_patients(samples, rule.limit)
        if (patients := len({sample.patient for sample in samples})) >= rule.patients:
            break
    else:
        return replace(version, calibration=inherited and _unfitted(inherited, is_reviewed=bool(version.reviews)))

    say(f"Calibrating {version.name} on {patients} patients that it was not trained on")
    model = local_model(version, ModelOptions(device=device), workspace.folder, lambda *_: None)
    raw = raw_probabilities(model, vocabulary, partial(pictures, workspace, user), samples)
    reviewed = {one.context for one in trained if one.reviews} if rule.path == REVIEWS else ()
    curves = fit_curves(raw, [shares[sample.id] for sample in samples], len(reviewed))
    if rule.path == REVIEWS:
        curves = {name: replace(curve, operating_point=READERS_POINT) for name, curve in curves.items()}
    return replace(version, calibration=Calibration(curves, patients, steers))


def _unfitted(inherited: Calibration, *, is_reviewed: bool) -> Calibration:
    """Training on reviews moves the raw probabilities to the readers' scale, where the parent's curves do not fit."""
    plain = {
        name: Curve(operating_point=READERS_POINT, carries=curve.carries) for name, curve in inherited.curves.items()
    }
    return replace(inherited, curves=plain if is_reviewed else inherited.curves, patients=0)


def _labelled(
    workspace: Workspace, user: User, path: str, vocabulary: Vocabulary, split: Split
) -> list[tuple[Sample, dict[str, float]]]:
    """Each with its targets. Training teaches the share of readers who call a finding, so that is what is fitted."""
    if path == REVIEWS:
        return [(one.sample, one.shares) for one in referenced_cases(workspace, user, split)]
    samples = open_data(Path(path), vocabulary).samples
    return [(one, one.truth.labels.shares) for one in samples if one.split is split and one.truth.labels]


def raw_probabilities(
    model: Model, vocabulary: Vocabulary, pictures: Pictures, samples: Sequence[Sample]
) -> list[dict[str, float]]:
    return [
        Guide(model, vocabulary, one.context, pictures(one.context), Question()).estimates.raw_findings()
        for one in samples
    ]
