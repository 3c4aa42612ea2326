"""Finding a model, its profile and its device, and what is said when that fails."""

import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import torch
from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils import filter_repo_objects

from cxmind.errors import CxMindError, InvalidInput, ModelError
from cxmind.models import opening
from cxmind.models.loading import files, hardware
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.profiles import find_profile, load_profiles
from cxmind.models.versions import LARGE_MODEL, STARTER
from tests.support.scripted import scripted_model

GB = 10**9


def opened(reference, workspace=None, **options):
    return opening.open_reasoner(ModelOptions(str(reference), **options), workspace, print)


def test_a_checkpoint_is_found_several_folders_down_and_named_for_its_family(tiny, tmp_path):
    shutil.copytree(tiny("qwen2_5-vl"), tmp_path / "CX-Mind" / "global_step_288" / "actor" / "huggingface")
    assert opened(tmp_path / "CX-Mind").profile.name == "cx-mind"
    shutil.copytree(tiny("qwen2_5-vl"), tmp_path / "CX-Mind" / "global_step_186")
    with pytest.raises(ModelError, match="several models: global_step_186, global_step_288/actor/huggingface"):
        opened(tmp_path / "CX-Mind")


def test_only_the_models_own_folder_is_downloaded_from_a_hub_repository(monkeypatch):
    names = [
        "README.md",
        "open/config.json",
        "open/m.safetensors",
        "open/optimizer.pt",
        "open/onnx/options.json",
        "closed/config.json",
        "closed/m.safetensors",
    ]
    asked = []

    def hub(repo, dry_run=False, local_files_only=False, allow_patterns=None, ignore_patterns=None, **_):
        if local_files_only:
            raise LocalEntryNotFoundError("not cached")
        asked.append(
            (repo, [*filter_repo_objects(names, allow_patterns=allow_patterns, ignore_patterns=ignore_patterns)])
        )
        return [SimpleNamespace(filename=name, file_size=5) for name in names] if dry_run else "/cache"

    monkeypatch.setattr(files, "snapshot_download", hub)
    found = files.find_model("owner/repo/open")
    assert (found.weight_bytes, str(found.fetch(print))) == (5, "/cache/open")
    assert asked[-1] == ("owner/repo", ["open/config.json", "open/m.safetensors"])


def refusal(kind):
    return kind("no", response=httpx.Response(403, request=httpx.Request("GET", "http://127.0.0.1/")))


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (refusal(GatedRepoError), "gated. Accept its terms"),
        (refusal(RepositoryNotFoundError), "Check the name"),
        (LocalEntryNotFoundError("offline"), "Check the network"),
    ],
)
def test_a_model_that_cannot_be_had_says_the_remedy(monkeypatch, error, remedy):
    def hub(*_, **__):
        raise error

    monkeypatch.setattr(files, "snapshot_download", hub)
    with pytest.raises(ModelError, match=remedy):
        opened("owner/repo")


def test_a_cached_model_needs_no_request_unless_its_download_was_interrupted(real_model, monkeypatch, tmp_path):
    cached = files.find_model(real_model).fetch(print).parents[1]
    copy = shutil.copytree(cached, tmp_path / cached.name, copy_function=lambda old, new: Path(new).symlink_to(old))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    folder = files.find_model(real_model).fetch(print)
    assert folder.is_relative_to(copy) and (folder / "config.json").exists()
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ModelError, match="could not be downloaded"):
        files.find_model(real_model)


def test_bad_names_folders_and_settings_are_named(tiny, tmp_path):
    (shutil.copytree(tiny(), tmp_path / "broken") / "model.safetensors").write_bytes(b"junk")
    (tmp_path / "empty").mkdir()
    for attempt, message in [
        (lambda: opened("nonsense"), "no model “nonsense”"),
        (lambda: opened(tmp_path / "empty"), "no config.json"),
        (lambda: opened(tmp_path / "broken"), "could not be loaded"),
        (lambda: opened(tiny(), device="tpu"), "no device “tpu”"),
        (lambda: opened(tiny(), profile="x"), "no profile “x”"),
        (lambda: ModelOptions.from_environment(precision="3bit"), "precision: .*4bit"),
    ]:
        with pytest.raises(CxMindError, match=message):
            attempt()


@pytest.fixture
def gpu(monkeypatch):
    """Pretends that there is a CUDA device with this much free memory. Nothing is loaded on it."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    return lambda free: monkeypatch.setattr(hardware, "free_bytes", lambda _: free)


@pytest.mark.parametrize(("free", "precision"), [(40, Precision.HALF), (12, Precision.INT4)])
def test_the_best_precision_that_fits_is_chosen(gpu, free, precision):
    gpu(free * GB)
    assert hardware.place("m", hardware.LARGE_MODEL_BYTES, ModelOptions()).precision is precision


def test_the_default_is_cx_mind_where_it_fits_and_a_fallback_is_never_silent(gpu, monkeypatch):
    monkeypatch.setattr(
        opening,
        "local_reasoner",
        lambda version, options, home, progress, notes=(): replace(scripted_model(name=version.name), notes=notes),
    )
    gpu(40 * GB)
    large = opening.open_model(ModelOptions(), None, print).about
    assert (large.version.name, large.notes) == (LARGE_MODEL, ())
    gpu(4 * GB)
    small = opening.open_model(ModelOptions(), None, print).about
    name, (note,) = small.version.name, small.notes
    assert name == STARTER and "stands in for CX-Mind" in note and "4.0 GB free" in note and "--server" in note


def test_a_user_can_override_a_profile_or_add_a_family(tmp_path):
    (tmp_path / "profiles.toml").write_text('[medgemma]\nframe = 1\n[mine]\nnames = ["smolvlm-mine"]\nframe = 224')
    profiles = load_profiles(tmp_path)
    assert (profiles["medgemma"].frame, profiles["medgemma"].y_first) == (1, True)
    assert find_profile(profiles, None, "me/SmolVLM-mine", "idefics3").frame == 224
    (tmp_path / "profiles.toml").write_text("[medgemma]\nfrmae = 1")
    with pytest.raises(InvalidInput, match=r"profiles.toml, \[medgemma\]: frmae"):
        load_profiles(tmp_path)
