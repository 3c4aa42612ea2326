"""Opening the model that a user names, of whichever kind it is."""

import json
from dataclasses import replace
from pathlib import Path

from cxmind.errors import ModelError
from cxmind.models.calibrated import Calibrated
from cxmind.models.calibration import Calibration
from cxmind.models.listed import Listed
from cxmind.models.loading.files import Progress, find_model
from cxmind.models.loading.reasoners import local_reasoner, remote_reasoner
from cxmind.models.model import Model, Wrapper
from cxmind.models.options import ModelOptions
from cxmind.models.paired import Paired
from cxmind.models.plugins import find_plugin
from cxmind.models.reasoner import Reasoner
from cxmind.models.recorded import Recorded
from cxmind.models.starter.assembling import assembled
from cxmind.models.store.recordings import recorded_name
from cxmind.models.store.versions import chosen
from cxmind.models.versions import LARGE_MODEL, STARTER, ModelVersion, resolve
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.workspace.workspace import Workspace

_LARGEST_DETECTOR = 3 * 10**9  # bytes; a larger model is not downloaded just to see what it is


def open_model(options: ModelOptions, workspace: Workspace | None, progress: Progress) -> Model:
    """The model that the options name; else the one that the workspace has chosen; else the machine's default."""
    model = _open_one(options, workspace, progress)
    if options.detector:
        detector = _open_one(ModelOptions(options.detector, device=options.device), workspace, progress)
        model, version = Paired(model, detector), model.about.version
        name, note = (
            f"{version.name}+{options.detector}",
            f"Its probabilities and boxes are those of {options.detector}.",
        )
        # The reasoner's calibration was fitted on other probabilities than these.
        model.about = replace(
            model.about, version=replace(version, name=name, calibration=None), notes=(*model.about.notes, note)
        )
    return served(model)


def served(model: Model) -> Model:
    """The model as the app uses it: with its version's calibration, and under the names of the list of findings."""
    return with_calibration(model, model.about.version.calibration)


def with_calibration(model: Model, calibration: Calibration | None) -> Model:
    """The served model with this calibration in place of its own."""
    while isinstance(model, Wrapper) and isinstance(model, Listed | Calibrated):
        model = model.inner
    return Listed(Calibrated(model, calibration) if calibration else model)


def open_version(version: ModelVersion, options: ModelOptions, home: Path | None, progress: Progress) -> Model:
    """A version on this machine, without its calibration."""
    if plugin := find_plugin(version.base):
        model: Model = plugin.load()(version.base.partition(":")[2], options, load_vocabulary(home))
        return model
    files = None if version.adapter else find_model(version.base)
    if files and files.weight_bytes < _LARGEST_DETECTOR:
        folder = files.fetch(progress)
        kinds = _architectures(folder)
        if "ForObjectDetection" in kinds or "ForImageClassification" in kinds:
            from cxmind.models.detectors.transformers_models import TransformersDetector

            return TransformersDetector(
                version, folder, options, load_vocabulary(home), finds_boxes="ForObjectDetection" in kinds
            )
    return assembled(local_reasoner(version, options, home, progress))


def open_reasoner(options: ModelOptions, workspace: Workspace | None, progress: Progress) -> Reasoner:
    """The bare language model, for work that needs its engine."""
    if options.server:
        return remote_reasoner(options, workspace)
    version = resolve(options.model or (workspace and chosen(workspace)) or STARTER, workspace)
    return local_reasoner(version, options, workspace.folder if workspace else None, progress)


def _open_one(options: ModelOptions, workspace: Workspace | None, progress: Progress) -> Model:
    home, reference = workspace.folder if workspace else None, options.model or (workspace and chosen(workspace))
    if options.server:
        return assembled(remote_reasoner(options, workspace))
    if workspace and reference and (name := recorded_name(workspace, reference)):
        return Recorded(workspace, name)
    if reference:
        return open_version(resolve(reference, workspace), options, home, progress)

    from cxmind.models.loading.hardware import LARGE_MODEL_BYTES, pick_device, place

    notes: tuple[str, ...] = ()
    if pick_device(options.device).type == "cuda":
        try:
            place(LARGE_MODEL, LARGE_MODEL_BYTES, options)
            return local_reasoner(resolve(LARGE_MODEL), options, home, progress)
        except ModelError as error:
            notes = (f"This small model stands in for CX-Mind. {error}",)
    return assembled(local_reasoner(resolve(STARTER), options, home, progress, notes))


def _architectures(folder: Path) -> str:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        return str(config.get("architectures") or (config.get("architecture") and "TimmWrapperForImageClassification"))
    except (ValueError, AttributeError):
        return ""  # loading it as a reasoner names the fault
