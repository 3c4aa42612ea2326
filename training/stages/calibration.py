"""A new version's calibration."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.errors import Damaged, NotFound
from cxmind.models.calibration import Calibration, Curve
from cxmind.models.fitting import READERS_POINT, fit_curves
from cxmind.models.model import Model, Request
from cxmind.models.opening import open_version, with_calibration
from cxmind.models.options import ModelOptions
from cxmind.models.versions import ModelVersion
from cxmind.reasoning.questions import Question
from cxmind.reasoning.renaming import listed_names
from cxmind.reasoning.vocabulary import Vocabulary, load_vocabulary
from cxmind.workspace.workspace import Workspace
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
    """Return the version with calibration curves fitted on patients that it was not trained on.

    `version` comes in with its parent's calibration. Its probabilities are computed by the same code that will serve
    it.

    If validation patients are too few, training patients that are in no example of `trained` are added. If they are
    still too few, the version counts as uncalibrated. It then keeps its parent's curves or, if it was trained on
    reviews, has them refitted on patients that it was trained on.
    """
    vocabulary, inherited = load_vocabulary(workspace.folder), version.calibration
    steers, seen = rule.steers(version), {one.patient for one in trained}
    shares = dict[str, dict[str, float]]()

    def fitted(samples: Sequence[Sample], trained_on: int = 0) -> dict[str, Curve]:
        model = with_calibration(
            open_version(version, ModelOptions(device=device), workspace.folder, lambda *_: None), None
        )
        raw = raw_probabilities(model, vocabulary, partial(pictures, workspace, user), samples)
        known = list(raw.values()), [shares[one] for one in raw]
        return curves_for(version, vocabulary, *known, trained_on=trained_on, is_reviewed=is_reviewed)

    is_reviewed, known = rule.path == REVIEWS, list[Sample]()
    for split in (Split.VAL, Split.TRAIN):
        for sample, own in _labelled(workspace, user, rule.path, version, vocabulary, split):
            shares[sample.id] = own
            known += [sample] if own else []
        unseen = some_patients([sample for sample in known if sample.patient not in seen], rule.limit)
        if (patients := len({sample.patient for sample in unseen})) >= rule.patients:
            say(f"Calibrating {version.name} on {patients} patients that it was not trained on")
            count = len({one.context for one in trained if one.reviews}) if is_reviewed else 0
            return replace(version, calibration=Calibration(fitted(unseen, count), patients, steers))

    if not (inherited and version.reviews):
        return replace(version, calibration=inherited and replace(inherited, patients=0, steers=steers))
    # The parent's curves do not fit the readers' scale, and a short training has come only part of the way to it.
    say(f"Bringing {version.name} to its readers' scale")
    scaled = fitted(some_patients([sample for sample in known if sample.patient in seen], rule.limit))
    plain = Curve(operating_point=READERS_POINT)
    curves = {name: replace(scaled.get(name, plain), related=curve.related) for name, curve in inherited.curves.items()}
    return replace(version, calibration=Calibration(scaled | curves, 0, steers))


def curves_for(
    version: ModelVersion,
    vocabulary: Vocabulary,
    raw: Sequence[Mapping[str, float]],
    shares: Sequence[Mapping[str, float]],
    *,
    trained_on: int,
    is_reviewed: bool,
) -> dict[str, Curve]:
    """Fit each finding's calibration curve, from raw probabilities to the share of readers who call it present.

    `raw` and `shares` use the vocabulary's names for the findings, and the curves use the version's own names. With
    `is_reviewed`, every curve gets the fixed operating point `READERS_POINT`.
    """
    own = {listed: name for name, listed in listed_names(version.scope.findings, vocabulary).items()}
    named = ([{own.get(name, name): value for name, value in case.items()} for case in one] for one in (raw, shares))
    curves = fit_curves(next(named), next(named), trained_on)
    return {n: replace(c, operating_point=READERS_POINT) for n, c in curves.items()} if is_reviewed else curves


def _labelled(
    workspace: Workspace, user: User, path: str, version: ModelVersion, vocabulary: Vocabulary, split: Split
) -> list[tuple[Sample, dict[str, float]]]:
    """Return a split's labelled samples, each with its calibration target for each finding.

    For reviews, the target is the share of readers who call the finding present, since that is what training teaches.
    For a data set it is the label, as 0 or 1.
    """
    if path == REVIEWS:
        return [(one.sample, one.shares) for one in referenced_cases(workspace, user, split)]
    samples = open_data(Path(path), vocabulary).for_model(version.scope.findings, vocabulary).samples
    return [(one, one.truth.labels.shares) for one in samples if one.split is split and one.truth.labels]


def raw_probabilities(
    model: Model, vocabulary: Vocabulary, pictures: Pictures, samples: Sequence[Sample]
) -> dict[str, dict[str, float]]:
    """Return the model's uncalibrated probability of each finding, by the sample's id.

    A film that has been erased meanwhile, or is damaged, is left out.
    """
    found = {}
    for one in samples:
        with suppress(NotFound, Damaged):
            scores = model.scores(Request(vocabulary, one.context, tuple(pictures(one.context)), Question()))
            found[one.id] = {name: score.raw for name, score in scores.items()}
    return found
