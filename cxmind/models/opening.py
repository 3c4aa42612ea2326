"""Opening the model that a user names, of whichever kind it is."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cxmind.errors import ModelError, NotFound
from cxmind.models.calibrated import Calibrated
from cxmind.models.calibration import Calibration
from cxmind.models.frame_check import FrameCheck, check_frame
from cxmind.models.listed import Listed
from cxmind.models.loading.files import Progress, find_model
from cxmind.models.loading.reasoners import local_reasoner, remote_reasoner
from cxmind.models.model import Model, Wrapper
from cxmind.models.options import ModelOptions
from cxmind.models.paired import Boxed, Paired
from cxmind.models.plugins import find_plugin
from cxmind.models.profiles import Grounding
from cxmind.models.reasoner import Reasoner
from cxmind.models.recorded import Recorded
from cxmind.models.starter.assembling import assembled
from cxmind.models.store.recordings import recorded_name
from cxmind.models.store.versions import chosen
from cxmind.models.versions import LARGE_MODEL, STARTER, ModelVersion, resolve
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace

NO_DETECTOR = "none"
_LARGEST_DETECTOR = 3 * 10**9  # bytes; a larger model is not downloaded just to see what it is


def open_model(
    options: ModelOptions, workspace: Workspace | None, progress: Progress, *, for_readers: bool = False
) -> Model:
    """Open the model that the options name, else the workspace's chosen one, else the machine's default.

    An unverified box frame is checked first, and the result is stored in the workspace. With `for_readers`, a reasoner
    that cannot box findings is given the starter's boxes. Scoring and studies never credit a model with those boxes.
    """
    model = open_unchecked(options, workspace, progress)
    if reasoner := unverified(model, workspace):
        remember_frame(workspace, reasoner, found := check_frame(reasoner))
        model = under_check(reasoner, found)
    return made_ready(model, options, workspace, progress, for_readers=for_readers)


def made_ready(
    model: Model, options: ModelOptions, workspace: Workspace | None, progress: Progress, *, for_readers: bool
) -> Model:
    """Add the detector and the calibration to a model from `open_unchecked`.

    The model's own boxes are turned off if they failed a stored frame check.
    """
    if isinstance(model, Reasoner):
        model = under_check(model, stored) if (stored := _stored_check(model, workspace)) else model
        if for_readers and not options.detector and model.profile.boxes in (Grounding.NONE, Grounding.ANATOMY):
            model = _with_starters_boxes(model, options, progress)
    if options.detector and options.detector != NO_DETECTOR:
        detector = open_unchecked(ModelOptions(options.detector, device=options.device), workspace, progress)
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
    """Wrap a model so that it applies its version's calibration and uses the names in the list of findings."""
    return with_calibration(model, model.about.version.calibration)


def with_calibration(model: Model, calibration: Calibration | None) -> Model:
    """Wrap a model as `served` does, but with this calibration in place of its version's."""
    while isinstance(model, Wrapper) and isinstance(model, Listed | Calibrated):
        model = model.inner
    return Listed(Calibrated(model, calibration) if calibration else model)


def open_version(version: ModelVersion, options: ModelOptions, home: Path | None, progress: Progress) -> Model:
    """Open a version on this machine, as a plug-in, a detector or a reasoner, without its calibration."""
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
    """Open the reasoner alone, with no detector or calibration, for work that needs its engine."""
    if options.server:
        return remote_reasoner(options, workspace)
    version = resolve(options.model or (workspace and chosen(workspace)) or STARTER, workspace)
    return local_reasoner(version, options, workspace.folder if workspace else None, progress)


def remember_frame(workspace: Workspace | None, reasoner: Reasoner, found: FrameCheck) -> None:
    if workspace:
        with workspace.writing():
            workspace.store_setting(_frame_key(reasoner), to_json(found))


def _frame_key(reasoner: Reasoner) -> str:
    """Return the key of the setting that stores a frame check, which holds for these weights and this profile."""
    return f"frame_check {hashlib.sha256(f'{reasoner.fingerprint()} {to_json(reasoner.profile)}'.encode()).hexdigest()}"


def unverified(model: Model, workspace: Workspace | None) -> Reasoner | None:
    """Return the model if it is a reasoner whose box frame is still to be checked, or else None.

    A fine-tune may not share its base's frame.
    """
    is_trusted = not isinstance(model, Reasoner) or model.profile.has_run or model.profile.boxes is Grounding.NONE
    return model if isinstance(model, Reasoner) and not (is_trusted or _stored_check(model, workspace)) else None


def under_check(reasoner: Reasoner, found: FrameCheck) -> Reasoner:
    if found.passes:
        return reasoner
    return replace(
        reasoner, profile=replace(reasoner.profile, boxes=Grounding.NONE), notes=(*reasoner.notes, str(found))
    )


def options_for(reference: str, options: ModelOptions, workspace: Workspace) -> ModelOptions:
    """Return the options for running one named model, with no detector.

    The starter, a plug-in and recorded outputs run locally, since no server can hold them.
    """
    is_local = bool(recorded_name(workspace, reference) or find_plugin(reference))
    with suppress(NotFound):  # a name that only the server has
        is_local = is_local or resolve(reference, workspace).tower is not None
    own = replace(options, model=reference, detector=None)
    return replace(own, server=None, profile=None) if is_local else own


def _stored_check(reasoner: Reasoner, workspace: Workspace | None) -> FrameCheck | None:
    stored = workspace and not reasoner.profile.has_run and workspace.setting(_frame_key(reasoner))
    return from_json(FrameCheck, stored) if stored else None


def _with_starters_boxes(reasoner: Reasoner, options: ModelOptions, progress: Progress) -> Model:
    try:
        detector = open_unchecked(ModelOptions(STARTER, device=options.device), None, progress)
    except ModelError as error:
        return replace(reasoner, notes=(*reasoner.notes, f"It has no boxes, since {STARTER} is not at hand. {error}"))
    return Boxed(reasoner, detector)


def open_unchecked(options: ModelOptions, workspace: Workspace | None, progress: Progress) -> Model:
    """Open the model that `open_model` would, but with no calibration, added detector or box frame check."""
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
