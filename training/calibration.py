"""A new version's calibration: fitted where there are enough validation patients, and else its parent's."""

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
from evaluation.datasets.held_out import held_out
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import Sample
from evaluation.predicting import Pictures
from evaluation.runs import some_patients
from training.recipes import REVIEWS, Calibrating
from training.sources import pictures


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
    if rule.path == REVIEWS:
        samples = [one.sample for one in held_out(workspace, user, Split.VAL)]
    else:
        samples = [s for s in open_data(Path(rule.path), vocabulary).samples if s.split is Split.VAL and s.truth.labels]
    samples = some_patients(samples, rule.limit)
    patients = len({sample.patient for sample in samples})
    if patients < rule.patients:
        return replace(version, calibration=inherited and replace(inherited, patients=0))
    say(f"Calibrating {version.name} on {patients} validation patients")
    model = local_model(version, ModelOptions(device=device), workspace.folder, lambda *_: None)
    raw = raw_probabilities(model, vocabulary, partial(pictures, workspace, user), samples)
    curves = fit_curves(raw, [sample.truth.labels for sample in samples if sample.truth.labels])
    steers = rule.operating_points or bool(inherited and inherited.steers)
    return replace(version, calibration=Calibration(curves, patients, steers))


def raw_probabilities(
    model: Model, vocabulary: Vocabulary, pictures: Pictures, samples: Sequence[Sample]
) -> list[dict[str, float]]:
    found = []
    for sample in samples:
        estimates = Guide(model, vocabulary, sample.context, pictures(sample.context), Question()).estimates
        asked = estimates.raw([Step(StepKind.FINDING, name) for name in estimates.findings])
        found.append({name: p for name, p in zip(estimates.findings, asked, strict=True) if p is not None})
    return found
