"""Finding a model's files: in a folder, in the hub's cache, or by downloading them."""

import errno
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
from tqdm.auto import tqdm

from cxmind.errors import ModelError

Progress = Callable[[int, int], None]

_PATTERNS = ("*.json", "*.safetensors", "*.txt", "*.jinja", "*.model")


@dataclass(frozen=True)
class ModelFiles:
    """A model's files, on disk or still on the hub: the size of its weights, and the way to fetch them.

    `fetch` returns the folder that holds config.json, and reports the bytes done and in all if it has to download.
    """

    weight_bytes: int
    fetch: Callable[[Progress], Path]


def find_model(base: str) -> ModelFiles:
    """Find a model's files in a folder, in the hub's cache or on the hub, without downloading them yet.

    A model that is on this machine is found without any request.
    """
    if Path(base).is_dir():
        return _on_disk(cached_folder(base))
    repo, subfolder = _repository(base)
    with suppress(ModelError):  # it is not in the cache, or not all of it
        return _on_disk(cached_folder(base))

    files = _from_hub(repo, dry_run=True, tqdm_class=_bar(None))
    sizes = {PurePosixPath(file.filename): file.file_size or 0 for file in files}
    inner = _config_folder([path for path in sizes if path.is_relative_to(subfolder)], base)
    wanted = {path: size for path, size in sizes.items() if path.parent == inner and any(map(path.match, _PATTERNS))}

    def fetch(progress: Progress) -> Path:
        bar = _bar(lambda done: progress(done, sum(wanted.values())))
        return Path(_from_hub(repo, **_files_in(inner), tqdm_class=bar)) / inner

    return ModelFiles(sum(size for path, size in wanted.items() if path.suffix == ".safetensors"), fetch)


def cached_folder(base: str) -> Path:
    """Return a model's local folder or its folder in the hub's cache; raise `ModelError` if it has neither."""
    if Path(base).is_dir():
        return _model_folder(Path(base), base)
    repo, subfolder = _repository(base)
    snapshot = Path(_from_hub(repo, local_files_only=True, allow_patterns=[]))
    folder = _model_folder(snapshot / subfolder, base)
    _from_hub(repo, local_files_only=True, **_files_in(folder.relative_to(snapshot)))
    return folder


def _repository(base: str) -> tuple[str, str]:
    """Split a hub id such as owner/name/subfolder into the repository and the subfolder."""
    owner, _, rest = base.partition("/")
    if not owner:
        raise ModelError(f"The model's folder {base} does not exist. Put it back, or choose another model.")
    name, _, subfolder = rest.partition("/")
    return f"{owner}/{name}", subfolder


def download_progress(done: int, total: int) -> str:
    """
    >>> download_progress(128_000_000, 518_000_000)
    'Downloading the model: 128 of 518 MB'
    """
    return f"Downloading the model: {done // 10**6:,} of {total // 10**6:,} MB"


def _on_disk(folder: Path) -> ModelFiles:
    return ModelFiles(sum(file.stat().st_size for file in folder.glob("*.safetensors")), lambda _: folder)


def _model_folder(root: Path, base: str) -> Path:
    return root / _config_folder([PurePosixPath(path.relative_to(root)) for path in root.rglob("*.*")], base)


def _config_folder(paths: Iterable[PurePosixPath], base: str) -> PurePosixPath:
    """Return the folder, among these paths, that holds config.json beside safetensors weights.

    Training frameworks leave a model several folders down, as in global_step_288/actor/huggingface.
    """
    paths = list(paths)
    weights = {path.parent for path in paths if path.suffix == ".safetensors"}
    folders = sorted(path.parent for path in paths if path.name == "config.json" and path.parent in weights)
    if not folders:
        raise ModelError(
            f"{base} has no config.json with safetensors weights beside it. Name a transformers model; for an adapter, "
            "download it and name its folder."
        )
    if not all(folder.is_relative_to(folders[0]) for folder in folders):
        raise ModelError(f"{base} holds several models: {', '.join(map(str, folders))}. Add one of these to its name.")
    return folders[0]


def _files_in(folder: PurePath) -> dict[str, list[str]]:
    """The hub client's patterns for a model's files in one folder, and in none below it."""
    return {
        "allow_patterns": [(folder / pattern).as_posix() for pattern in _PATTERNS],
        "ignore_patterns": [(folder / "*" / "*").as_posix()],
    }


def _from_hub(repo: str, **arguments: Any) -> Any:
    try:
        return snapshot_download(repo, **arguments)
    except Exception as error:
        raise ModelError(_explained(repo, error)) from None


def _explained(repo: str, error: BaseException) -> str:
    while error.__cause__ and not isinstance(error, HfHubHTTPError):  # the hub's client wraps the telling error
        error = error.__cause__
    if isinstance(error, GatedRepoError):
        return f"{repo} is gated. Accept its terms on its hub page, then set HF_TOKEN to your access token."
    if isinstance(error, HfHubHTTPError):
        status = error.response.status_code
        advice = "Check the name, or set HF_TOKEN if it is private" if status in (401, 403, 404) else "Try again later"
        return f"The hub would not give {repo} (status {status}). {advice}."
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return f"The disk has no room for {repo}. Free some, or point HF_HOME at a larger one."
    why = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return f"{repo} could not be downloaded ({why}). Check the network, or name a folder that holds it."


def _bar(report: Callable[[int], None] | None) -> type[tqdm]:  # type: ignore[type-arg]
    """Return a tqdm class that draws nothing, and passes the bytes downloaded to `report`.

    The hub's client has one bar for bytes received and one for bytes written, so the higher count is passed.
    """
    most = 0

    class Bar(tqdm):  # type: ignore[type-arg]
        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            nonlocal most
            if report and self.unit == "B":
                most = max(most, int(self.n))
                report(most)

        def close(self) -> None:
            self.leave = False
            super().close()

    return Bar
