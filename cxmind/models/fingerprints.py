"""The hash of a version's weights, by which two centres know that they run the same model."""

import hashlib
import re
from pathlib import Path

from cxmind.errors import ModelError
from cxmind.models.loading.files import cached_folder
from cxmind.models.versions import ModelVersion
from cxmind.workspace.contents import file_hash


def weights_hash(version: ModelVersion) -> str:
    """Return a SHA-256 over a version's weight files.

    It is empty if none of them is on this machine, as when only a server has them.
    """
    folders = [version.weights, version.adapter] if version.adapter else []
    for base in filter(None, (version.base, version.tower.encoder if version.tower else "")):
        try:
            folders.append(cached_folder(base))
        except ModelError:
            continue
    hashes = sorted({_hash_of(file) for folder in folders for file in folder.glob("*.safetensors")})
    return hashlib.sha256(" ".join(hashes).encode()).hexdigest() if hashes else ""


def _hash_of(file: Path) -> str:
    """Return a file's SHA-256, without reading the file if the hub's cache links it to one named by that hash."""
    name = file.resolve().name
    return name if re.fullmatch(r"[0-9a-f]{64}", name) else file_hash(file)
