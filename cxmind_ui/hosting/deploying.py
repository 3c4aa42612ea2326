"""Uploading the app to a Hugging Face Space.

It uses the Hub's API, which accepts binary files that a git push would be refused for.
"""

import re
from pathlib import Path
from typing import Literal

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware, Volume, get_token
from huggingface_hub.errors import HfHubHTTPError

from cxmind.assets import ASSETS
from cxmind.errors import InvalidInput
from cxmind_ui.hosting.settings import BUCKET, BUCKET_FOLDER

_ROOT = ASSETS.parent
_FILES = ("README.md", "LICENSE", "app.py", "requirements.txt")
_FOLDERS = ("assets", "cxmind", "cxmind_ui", "docs", "evaluation", "training")
# By suffix, so that a film, a database or a secret that lies among the sources is never sent.
_SUFFIXES = (".css", ".html", ".jinja", ".js", ".json", ".md", ".py", ".sql", ".svg", ".toml", ".typ", ".yaml")
_BINARIES = (
    "assets/starter*/*.safetensors",
    "assets/parents/*/*.safetensors",
    "docs/pictures/*.png",
    "docs/pictures/*.gif",
)


Visibility = Literal["private", "protected", "public"]
WHO_CAN_OPEN: dict[Visibility, str] = {
    "private": "only its owner and their organisation can open it, so invited readers need --protected",
    "protected": "anybody can reach its sign-in page, and its files are hidden. This suits invited readers",
    "public": "anybody can reach it and read its files. This suits a demo",
}


def space_files(name: str) -> dict[str, Path]:
    """Return the local files to upload to a Space, by their paths in its repository."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII):
        raise InvalidInput(f"A Space is named OWNER/NAME, but got “{name}”.")
    if not all((_ROOT / file).is_file() for file in _FILES):
        raise InvalidInput("Deploying needs the project's own folder. Clone it, and run `cxmind deploy` from there.")
    sources = (path for folder in _FOLDERS for path in (_ROOT / folder).rglob("*") if path.suffix in _SUFFIXES)
    paths = {*(_ROOT / file for file in _FILES), *sources, *(path for one in _BINARIES for path in _ROOT.glob(one))}
    return {path.relative_to(_ROOT).as_posix(): path for path in sorted(paths)}


def deploy(name: str, *, visibility: Visibility, is_demo: bool, hardware: str | None) -> str:
    """Upload the app to a Space, which is created if need be, and return its address.

    The Space is also marked as a demo or, if it has no durable storage yet, given a private bucket. An existing Space
    keeps its visibility and other settings, but files in the app's folders that are no longer part of the upload are
    deleted from it.
    """
    files, api = space_files(name), HfApi()
    machine = next((one for one in SpaceHardware if one.value == hardware), None)
    if hardware and not machine:
        raise InvalidInput(
            f"There is no hardware “{hardware}”. Choose from {', '.join(h.value for h in SpaceHardware)}."
        )
    if not get_token():
        raise InvalidInput("Deploying needs a Hugging Face token that may write. Set HF_TOKEN, or run `hf auth login`.")
    try:
        address = api.create_repo(
            name, repo_type="space", space_sdk="gradio", visibility=visibility, exist_ok=True, space_hardware=machine
        )
        if is_demo:
            api.add_space_variable(name, "CXMIND_DEMO", "1")
        else:
            _attach_bucket(api, name)
        gone = (path for path in api.list_repo_files(name, repo_type="space") if path not in files)
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(path, file) for path, file in files.items()),
            *(CommitOperationDelete(path) for path in gone if path.partition("/")[0] in _FOLDERS),
        ]
        api.create_commit(name, operations, commit_message="Deploy CX-Mind Review", repo_type="space")
    except HfHubHTTPError as error:
        plan = "A free account hosts Gradio only on ZeroGPU (--hardware zero-a10g), and --protected needs a paid plan."
        reason = error.server_message or "check the token."
        raise InvalidInput(f"The hub refused (status {error.response.status_code}): {reason} {plan}") from None
    except InvalidInput:
        raise
    except Exception as error:  # the hub's client raises its transport's own errors
        raise InvalidInput(
            f"The upload did not finish ({type(error).__name__}). Check the network, and run it again."
        ) from None
    return str(address)


def _attach_bucket(api: HfApi, name: str) -> None:
    """Give the Space a private bucket for its durable copy, unless it is a demo or already has a place for one."""
    if api.get_space_variables(name).keys() & {"CXMIND_DEMO", "CXMIND_DURABLE"}:
        return
    runtime = api.space_info(name).runtime
    volumes = (runtime and runtime.volumes) or []
    if not (mounted := next((one for one in volumes if one.mount_path == BUCKET.as_posix()), None)):
        api.create_bucket(bucket := f"{name}-data", private=True, exist_ok=True)
        if not api.bucket_info(bucket).private:
            raise InvalidInput(f"The bucket {bucket} is public, and would hold patient data. Make it private.")
        api.set_space_volumes(name, [*volumes, Volume(type="bucket", source=bucket, mount_path=BUCKET.as_posix())])
    elif mounted.type != "bucket" or mounted.read_only:
        raise InvalidInput(f"The Space has {mounted.source} at {BUCKET}, where its bucket belongs. Mount it elsewhere.")
    # With the folder named, the server waits for the bucket, and never starts without it.
    api.add_space_variable(name, "CXMIND_DURABLE", BUCKET_FOLDER.as_posix())
