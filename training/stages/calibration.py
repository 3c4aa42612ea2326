"""A new version's calibration: fitted on validation patients, or else on training patients, or else its parent's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.models.calibration import Calibration
from cxmind.models.guided import Guide
from cxmind.models.model import Model, local_model
from cxmind.models.options import ModelOptions
from cxmind.models.versions import ModelVersion
from cxmind.reasoning.findings import Vocabulary, load_vocabulary
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.workspace.workspace import Workspace
from evaluation.calibrating import fit_curves
from evaluation.datasets.opening import open_data
from evaluation.datasets.referenced import referenced_cases
from evaluation.datasets.samples import Sample
from evaluation.predicting import Pictures
from evaluation.runs import some_patients
from training.data.sources import pictures
from training.recipes import REVIEWS, Calibrating


def calibrated(
    workspace: Workspace,
    user: User,
    version: ModelVersion,
    rule: Calibrating,
    device: str | None,
    say: Callable[[str], None],
) -> ModelVersion:
    """`version` still carries its parent's calibration. It is asked through the path that will serve it."""
    vocabulary, inherited = load_vocabulary(workspace.folder), version.calibration
    steers = rule.operating_points or bool(inherited and inherited.steers)
    # Training moves the probabilities under the operating points. Points that choose verdicts must follow them.
    for split in (Split.VAL, Split.TRAIN) if steers else (Split.VAL,):
        samples = some_patients(_labelled(workspace, user, rule.path, vocabulary, split), rule.limit)
        if (patients := len({sample.patient for sample in samples})) >= rule.patients:
            break
    else:
        return replace(version, calibration=inherited and replace(inherited, patients=0))
    say(f"Calibrating {version.name} on {patients} {'validation' if split is Split.VAL else 'training'} patients")
    model = local_model(version, ModelOptions(device=device), workspace.folder, lambda *_: None)
    raw = raw_probabilities(model, vocabulary, partial(pictures, workspace, user), samples)
    curves = fit_curves(raw, [sample.truth.labels for sample in samples if sample.truth.labels])
    if split is Split.TRAIN:  # it has seen these films, so its probabilities are not shown as calibrated
        curves, patients = (inherited.curves if inherited else {}) | curves, 0
    return replace(version, calibration=Calibration(curves, patients, steers))


def _labelled(workspace: Workspace, user: User, path: str, vocabulary: Vocabulary, split: Split) -> list[Sample]:
    if path == REVIEWS:
        return [one.sample for one in referenced_cases(workspace, user, split)]
    return [s for s in open_data(Path(path), vocabulary).samples if s.split is split and s.truth.labels]


def raw_probabilities(
    model: Model, vocabulary: Vocabulary, pictures: Pictures, samples: Sequence[Sample]
) -> list[dict[str, float]]:
    found = []
    for sample in samples:
        estimates = Guide(model, vocabulary, sample.context, pictures(sample.context), Question()).estimates
        asked = estimates.raw([Step(StepKind.FINDING, name) for name in estimates.findings])
        found.append({name: p for name, p in zip(estimates.findings, asked, strict=True) if p is not None})
    return found
