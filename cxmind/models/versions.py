"""Model versions: a base model plus an adapter."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import ConfigDict, Field, with_config

from cxmind.assets import ASSETS
from cxmind.errors import InvalidInput, NotFound
from cxmind.models.calibration import Calibration
from cxmind.models.plugins import find_plugin
from cxmind.models.store import versions as store
from cxmind.models.store.recordings import recorded_name
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.vocabulary import LISTS, read_vocabulary
from cxmind.serial import from_json, to_json
from cxmind.workspace.contents import CHECKSUMS, file_hash
from cxmind.workspace.workspace import Workspace

T = TypeVar("T")
ReadoutShare = Annotated[float, Field(ge=0, le=1)]

CARD = "cxmind.json"
READOUT = "readout.safetensors"
STARTER = "starter-4"
# The parents are not offered, but workspaces hold versions that were trained from them, and can roll back to them.
_SHIPPED = {STARTER: ASSETS / STARTER} | {
    name: ASSETS / "parents" / name for name in ("starter", "starter-2", "starter-3")
}
STARTER_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
LARGE_MODEL = "SII-JasperLi77/CX-Mind"

_HUB_ID = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)+")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)


@dataclass(frozen=True)
class Scope:
    """The findings, views and kinds of question that a version was trained for; all empty if undeclared."""

    findings: tuple[str, ...] = ()
    views: tuple[str, ...] = ()
    questions: tuple[QuestionKind, ...] = ()

    def __or__(self, other: "Scope") -> "Scope":
        return Scope(*(tuple(sorted({*own, *vars(other)[name]})) for name, own in vars(self).items()))


LARGE_SCOPE = Scope(tuple(read_vocabulary(LISTS["chexpert"]).findings), ("AP", "LAT", "PA"), tuple(QuestionKind))


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Tower:
    """The settings of an image encoder that is joined to a language model.

    Its input is `side` pixels square, and its patches are pooled by a factor of `pooling` along each side.
    """

    encoder: str
    side: Annotated[int, Field(gt=0)]
    pooling: Annotated[int, Field(gt=0)]


@dataclass(frozen=True)
class ModelVersion:
    """A named model: a base, with any adapter and calibration.

    An adapter's folder stores this record as its card, cxmind.json. `base` is a folder, or a hub id that may end in a
    subfolder. With a `tower`, the base is a language model, and a `readout` may be fitted on the tower's tokens.
    `readout_share` is the read-out's share of a finding's logit, and the rest is the language model's answer to the
    direct question.

    A version with `weights_of` has no adapter weights of its own, and uses those in the sibling folder of that name.
    """

    name: str
    base: str
    adapter: Path | None = None
    profile: str | None = None
    scope: Scope = Scope()
    parent: str | None = None
    recipe: str = ""
    reviews: tuple[int, ...] = ()
    tower: Tower | None = None
    calibration: Calibration | None = None
    readout: bool = False
    weights_of: str | None = None
    release: str | None = None
    readout_share: ReadoutShare = 0.3

    @property
    def steers(self) -> bool:
        """Whether its operating points decide its verdicts."""
        return bool(self.calibration and self.calibration.steers)

    @property
    def weights(self) -> Path:
        assert self.adapter is not None
        return self.adapter.with_name(self.weights_of) if self.weights_of else self.adapter

    @property
    def readout_file(self) -> Path:
        assert self.adapter is not None
        return self.adapter / READOUT

    def reference(self, workspace: Workspace) -> str:
        """Return the name, path or hub id by which `resolve` finds this version from any working folder."""
        is_own = self.adapter is not None and (
            self.adapter.parent == workspace.adapters or self.adapter.is_relative_to(ASSETS.resolve())
        )
        return self.name if is_own else str(self.adapter or self.base)


@dataclass(frozen=True)
class _PeftConfig:
    base_model_name_or_path: str


def resolve(reference: str, workspace: Workspace | None = None) -> ModelVersion:
    """The version that a user names: the starter, one of the workspace's, a plug-in, a folder or a hub id."""
    recorded = recorded_name(workspace, reference) if workspace else None
    if name := recorded or (find_plugin(reference) and reference):
        return ModelVersion(name, name)
    own = workspace.adapters / reference if workspace and _NAME.fullmatch(reference) else None
    if reference in _SHIPPED:
        own = own if own and own.is_dir() else _SHIPPED[reference]
    folder = own if own and own.is_dir() else Path(reference).expanduser()
    if reference.strip() and folder.is_dir():
        folder = folder.resolve()
        if (folder / CARD).exists():
            return replace(_read(ModelVersion, folder / CARD), adapter=folder)
        if (folder / "adapter_config.json").exists():
            base = _read(_PeftConfig, folder / "adapter_config.json").base_model_name_or_path
            return ModelVersion(folder.name, base, folder)
        return ModelVersion(folder.name, str(folder))
    if not _HUB_ID.fullmatch(reference):
        raise NotFound(f"There is no model “{reference}”. Give a hub id, a folder, or a name from `cxmind model list`.")
    if reference.startswith(LARGE_MODEL):
        return ModelVersion(reference, reference, scope=LARGE_SCOPE)
    return ModelVersion(reference, reference)


def check_new_name(workspace: Workspace, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidInput(f"A model version's name is 1 to 64 letters, digits, dots or dashes, but got “{name}”.")
    if name in _SHIPPED or (workspace.adapters / name).exists() or recorded_name(workspace, name) or find_plugin(name):
        raise InvalidInput(f"There is already a model version “{name}”. Choose another name.")


def register(workspace: Workspace, version: ModelVersion, folder: Path, patients: set[int]) -> ModelVersion:
    """Add a trained version to the workspace, and return it with its adapter's new folder.

    `folder` is given a card and checksums, and is then moved. `patients` are recorded as those it was trained on.
    """
    (folder / CARD).write_text(to_json(replace(version, adapter=None)), encoding="utf-8")
    (folder / CHECKSUMS).write_text(to_json({file.name: file_hash(file) for file in folder.glob("*.safetensors")}))
    workspace.adapters.mkdir(exist_ok=True)
    with workspace.writing():
        check_new_name(workspace, version.name)
        store.insert_version(workspace, version.name, version.parent, patients)
        return replace(version, adapter=folder.rename(workspace.adapters / version.name))


def trained_versions(workspace: Workspace) -> list[ModelVersion]:
    """The workspace's own versions, oldest first."""
    return [resolve(name, workspace) for name in store.version_names(workspace) if (workspace.adapters / name).is_dir()]


def _read(kind: type[T], path: Path) -> T:
    try:
        return from_json(kind, path.read_bytes())
    except (OSError, InvalidInput) as error:
        raise InvalidInput(f"{path} cannot be read: {error}") from None
