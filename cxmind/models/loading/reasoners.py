"""Opening a reasoner, on this machine or on a server."""

from dataclasses import replace
from pathlib import Path

from cxmind.models.loading.files import Progress
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.profiles import Profile, find_profile, load_profiles
from cxmind.models.reasoner import Reasoner
from cxmind.models.versions import LARGE_MODEL, SMALL_MODEL, STARTER_BASE, ModelVersion
from cxmind.workspace.workspace import Workspace

DEMONSTRATION = (
    f"A small demonstration model, well below a radiologist. For a large one, run: cxmind model use {LARGE_MODEL}"
)
_NO_NOTES = "Clinical notes are not sent to the server, so the model reads without them. --send-notes sends them."


def local_reasoner(
    version: ModelVersion, options: ModelOptions, home: Path | None, progress: Progress, notes: tuple[str, ...] = ()
) -> Reasoner:
    from cxmind.models.engines import cpu
    from cxmind.models.engines.local import LocalEngine
    from cxmind.models.loading.base import load_base, with_adapter

    loaded = load_base(version, options, home, progress)
    model, placement = loaded.model, loaded.placement
    if version.adapter:
        model = with_adapter(model, version, trainable=False)
        # Merging into quantised weights would round most of the adapter away.
        model = model.get_base_model() if placement.is_quantised else model.merge_and_unload()
    if version.base in (SMALL_MODEL, STARTER_BASE):
        notes += (DEMONSTRATION,)
    runs_on = str(placement)
    if placement.device.type == "cpu" and placement.precision is Precision.HALF:
        if cpu.is_supported():
            cpu.accelerate(model)
        else:
            runs_on = f"CPU, {Precision.FULL}"
    engine = LocalEngine(model.eval(), loaded.chat)
    return Reasoner(
        engine, loaded.chat.profile, _with_findings(version, loaded.chat.profile), runs_on, notes, films=engine.films
    )


def remote_reasoner(options: ModelOptions, workspace: Workspace | None) -> Reasoner:
    from cxmind.models.engines.remote import RemoteEngine
    from cxmind.models.engines.server import Server
    from cxmind.models.on_server import as_kept_by, find_on

    server = Server(options.server or "", options.server_key)
    hosted = find_on(server, options, workspace)
    version, profiles = hosted.version, load_profiles(workspace.folder if workspace else None)
    family = find_profile(profiles, options.profile or version.profile, version.base, None)
    profile = as_kept_by(hosted.catalogue.software, family.as_trained() if version.recipe else family)
    engine = RemoteEngine(server, hosted.catalogue, hosted.name, profile)
    return Reasoner(
        engine,
        profile,
        _with_findings(version, profile),
        server.host,
        (*hosted.notes, *engine.losses, *(() if options.send_notes else (_NO_NOTES,))),
        films=engine.films,
        slots=options.concurrency,
        takes_grammar=engine.takes_grammar,
        is_outdated=engine.has_changed,
        is_given_notes=options.send_notes,
    )


def _with_findings(version: ModelVersion, profile: Profile) -> ModelVersion:
    """Return the version with its profile's findings as its scope, if it declares none of its own."""
    return replace(version, scope=replace(version.scope, findings=version.scope.findings or profile.own_findings))
