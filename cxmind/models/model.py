"""A model that is ready to read: its engine, its profile and its version."""

from dataclasses import dataclass
from pathlib import Path

from cxmind.errors import ModelError
from cxmind.models.engines.engine import Engine
from cxmind.models.loading.files import Progress
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.profiles import Profile, find_profile, load_profiles
from cxmind.models.store import chosen
from cxmind.models.versions import LARGE_MODEL, SMALL_MODEL, STARTER, ModelVersion, resolve
from cxmind.workspace.workspace import Workspace

DEMONSTRATION = (
    f"A small demonstration model, well below a radiologist. For a large one, run: cxmind model use {LARGE_MODEL}"
)


@dataclass(frozen=True)
class Model:
    """`runs_on` is the device and the precision, or the server. `notes` say what the reader should know of it."""

    engine: Engine
    profile: Profile
    version: ModelVersion
    runs_on: str
    notes: tuple[str, ...] = ()


def open_model(options: ModelOptions, workspace: Workspace | None, progress: Progress) -> Model:
    """The model that the options name; else the one that the workspace has chosen; else the machine's default."""
    home = workspace.folder if workspace else None
    if options.server:
        return _remote(options, home)
    if reference := options.model or (workspace and chosen(workspace)):
        return local_model(resolve(reference, workspace), options, home, progress)

    from cxmind.models.loading.hardware import LARGE_MODEL_BYTES, pick_device, place

    notes: tuple[str, ...] = ()
    if pick_device(options.device).type == "cuda":
        try:
            place(LARGE_MODEL, LARGE_MODEL_BYTES, options)
            return local_model(resolve(LARGE_MODEL), options, home, progress)
        except ModelError as error:
            notes = (f"This small model stands in for CX-Mind. {error}",)
    return local_model(resolve(STARTER), options, home, progress, notes)


def local_model(
    version: ModelVersion, options: ModelOptions, home: Path | None, progress: Progress, notes: tuple[str, ...] = ()
) -> Model:
    from cxmind.models.engines import cpu
    from cxmind.models.engines.local import LocalEngine
    from cxmind.models.loading.base import load_base, with_adapter

    loaded = load_base(version, options, home, progress)
    model, placement = loaded.model, loaded.placement
    if version.adapter:
        model = with_adapter(model, version, trainable=False)
        # Merging into quantised weights would round most of the adapter away.
        model = model.get_base_model() if placement.is_quantised else model.merge_and_unload()
    if version.base in (SMALL_MODEL, resolve(STARTER).base):
        notes += (DEMONSTRATION,)
    runs_on = str(placement)
    if placement.device.type == "cpu" and placement.precision is Precision.HALF:
        if cpu.is_supported():
            cpu.accelerate(model)
        else:
            runs_on = f"CPU, {Precision.FULL}"
    return Model(LocalEngine(model.eval(), loaded.chat), loaded.chat.profile, version, runs_on, notes)


def _remote(options: ModelOptions, home: Path | None) -> Model:
    from cxmind.models.engines.remote import RemoteEngine
    from cxmind.models.engines.server import Server

    server = Server(options.server or "", options.server_key, options.model)
    profile = find_profile(load_profiles(home), options.profile, server.base_model, None)
    engine = RemoteEngine(server, profile)
    scope = resolve(LARGE_MODEL).scope if profile.name == "cx-mind" else ModelVersion.scope
    return Model(
        engine, profile, ModelVersion(server.model, server.base_model, scope=scope), server.host, engine.losses
    )
