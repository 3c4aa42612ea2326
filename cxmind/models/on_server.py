"""Finding a workspace's model on an inference server, and telling the user how to load a missing one."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, replace

from cxmind.errors import CxMindError
from cxmind.models.engines.catalogue import Catalogue, Software
from cxmind.models.engines.server import Refused, Server
from cxmind.models.options import ModelOptions
from cxmind.models.profiles import Profile
from cxmind.models.store.versions import chosen
from cxmind.models.versions import ModelVersion, resolve
from cxmind.workspace.workspace import Workspace

# The fewest and the most image tokens that each leaves a picture at, for a family whose boxes are in pixels.
_KEPT_TOKENS = {Software.OLLAMA: (1024, 1280), Software.LLAMA_CPP: (8, 4096)}
LOADING = {
    Software.VLLM: "start vLLM with --enable-lora --max-lora-rank 64 --lora-modules {name}={out}",
    Software.LLAMA_CPP: "start llama-server with --lora {out}/{name}.gguf",
    Software.OLLAMA: "run ollama create {name} -f {out}/Modelfile",
}


@dataclass(frozen=True)
class Hosted:
    """A model version as a server offers it, under the server's own `name` for it.

    If this version stands in for the workspace's chosen one, `notes` say why.
    """

    catalogue: Catalogue
    name: str
    version: ModelVersion
    notes: tuple[str, ...] = ()


def find_on(server: Server, options: ModelOptions, workspace: Workspace | None) -> Hosted:
    """Return the server's model to use: the one that the options name, else the workspace's chosen one.

    vLLM is asked to load an adapter that it lacks. If the chosen model is not there, a base model of the server stands
    in.
    """
    catalogue = Catalogue.of(server)
    notes: tuple[str, ...] = ()
    wanted = _known(options.model or (chosen(workspace) if workspace else None), workspace)
    if wanted and wanted.adapter and not wanted.tower and not catalogue.has(wanted.name):
        if catalogue.software is Software.VLLM:
            with suppress(Refused):  # it must allow this, and be able to read the folder
                server.post("/v1/load_lora_adapter", {"lora_name": wanted.name, "lora_path": str(wanted.weights)})
                catalogue = Catalogue.of(server)
        if not catalogue.has(wanted.name):
            notes = (f"The server lacks {wanted.name}. {how_to_load(wanted.name, catalogue.software)}",)
    if notes and options.model:
        raise Refused(notes[0])
    if wanted and wanted.adapter and not wanted.tower and catalogue.has(wanted.name):
        return Hosted(catalogue, wanted.name, replace(wanted, readout=False))
    name = catalogue.pick(
        options.model or (wanted.name if wanted and catalogue.has(wanted.name) else options.server_base)
    )
    known = _known(catalogue.base_of(name), None)
    return Hosted(
        catalogue, name, ModelVersion(name, catalogue.base_of(name), scope=(known or ModelVersion).scope), notes
    )


def how_to_load(name: str, software: Software | None) -> str:
    software, out = software or Software.VLLM, shlex.quote(f"./{name}")
    loading = LOADING[software].format(name=shlex.quote(name), out=out)
    return f"Run cxmind model export {shlex.quote(name)} {out} --for {software}, copy that folder there, and {loading}"


def as_kept_by(software: Software | None, profile: Profile) -> Profile:
    """Return the profile with limits on picture size within which this server does not resize a picture.

    A server that resized the picture would move the frame of its boxes.
    """
    if software is None or software not in _KEPT_TOKENS or profile.frame:
        return profile
    least, most = (tokens * profile.patch**2 for tokens in _KEPT_TOKENS[software])
    return replace(profile, min_pixels=least, max_pixels=min(max(profile.max_pixels, least), most))


def _known(reference: str | None, workspace: Workspace | None) -> ModelVersion | None:
    try:
        return resolve(reference, workspace) if reference else None
    except CxMindError:  # a name that only the server has
        return None
