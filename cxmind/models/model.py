"""A model that is ready to read: its engine, its profile and its version."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cxmind.errors import ModelError
from cxmind.imaging.rendering import Picture
from cxmind.models.engines.engine import Engine
from cxmind.models.engines.films import FilmCache
from cxmind.models.loading.files import Progress
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.profiles import Profile, find_profile, load_profiles
from cxmind.models.sight import Sight
from cxmind.models.store import chosen
from cxmind.models.versions import LARGE_MODEL, SMALL_MODEL, STARTER, STARTERS, ModelVersion, resolve
from cxmind.workspace.workspace import Workspace

DEMONSTRATION = (
    f"A small demonstration model, well below a radiologist. For a large one, run: cxmind model use {LARGE_MODEL}"
)
_NO_NOTES = "Clinical notes are not sent to the server, so the model reads without them. --send-notes sends them."


@dataclass(frozen=True)
class Model:
    """`runs_on` is the device and the precision, or the server. `notes` say what the reader should know of it.

    `look` is the version's read-out, if it has one. `films` is the engine's cache, and `slots` how many readings it
    can write at once. `has_changed` says whether a server's models are no longer those that it was opened on.
    """

    engine: Engine
    profile: Profile
    version: ModelVersion
    runs_on: str
    notes: tuple[str, ...] = ()
    look: Callable[[tuple[Picture, ...]], Sight] | None = None
    films: FilmCache[Any, Any] | None = None
    slots: int = 1
    takes_grammar: bool = False
    has_changed: Callable[[], bool] = lambda: False
    is_given_notes: bool = True


def open_model(options: ModelOptions, workspace: Workspace | None, progress: Progress) -> Model:
    """The model that the options name; else the one that the workspace has chosen; else the machine's default."""
    home = workspace.folder if workspace else None
    if options.server:
        return _remote(options, workspace)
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
    from cxmind.models.readout import load_readout

    loaded = load_base(version, options, home, progress)
    model, placement = loaded.model, loaded.placement
    if version.adapter:
        model = with_adapter(model, version, trainable=False)
        # Merging into quantised weights would round most of the adapter away.
        model = model.get_base_model() if placement.is_quantised else model.merge_and_unload()
    if version.base in (SMALL_MODEL, resolve(STARTERS[0]).base):
        notes += (DEMONSTRATION,)
    runs_on = str(placement)
    if placement.device.type == "cpu" and placement.precision is Precision.HALF:
        if cpu.is_supported():
            cpu.accelerate(model)
        else:
            runs_on = f"CPU, {Precision.FULL}"
    engine = LocalEngine(model.eval(), loaded.chat)
    ready = Model(engine, loaded.chat.profile, version, runs_on, notes, films=engine.films)
    if not version.readout:
        return ready
    readout = load_readout(version.readout_file)
    return replace(ready, look=lambda shown: readout.sight(engine.films(shown).views(with_mirror=readout.mirrors)))


def _remote(options: ModelOptions, workspace: Workspace | None) -> Model:
    from cxmind.models.engines.remote import RemoteEngine
    from cxmind.models.engines.server import Server
    from cxmind.models.hosted import as_kept_by, find_on

    server = Server(options.server or "", options.server_key)
    hosted = find_on(server, options, workspace)
    version, profiles = hosted.version, load_profiles(workspace.folder if workspace else None)
    family = find_profile(profiles, options.profile or version.profile, version.base, None)
    profile = as_kept_by(hosted.offer.software, family)
    if profile.name == "cx-mind" and not version.adapter:
        version = replace(version, scope=resolve(LARGE_MODEL).scope)
    engine = RemoteEngine(server, hosted.offer, hosted.name, profile)
    return Model(
        engine,
        profile,
        version,
        server.host,
        (*hosted.notes, *engine.losses, *(() if options.send_notes else (_NO_NOTES,))),
        films=engine.films,
        slots=options.concurrency,
        takes_grammar=engine.takes_grammar,
        has_changed=engine.has_changed,
        is_given_notes=options.send_notes,
    )
