import json
import os
import site
import subprocess
import sys

import pytest

from cxmind.models.profiles import load_profiles
from cxmind.reasoning.shapes import parse_output
from tests.support.films import write


@pytest.mark.parametrize("family", ["curv", "thinkvg"])
def test_an_export_has_its_familys_system_prompt_and_answer_shape(desk, cxmind, tmp_path, family):
    desk.open().accept_rest().do("sign")
    cxmind("export", tmp_path / "out.jsonl", "--format", "messages", "--profile", family)
    profile, (*before, _, answer) = (
        load_profiles()[family],
        json.loads((tmp_path / "out.jsonl").read_text())["messages"],
    )
    assert [turn["content"] for turn in before] == [profile.system] * bool(profile.system)
    parsed = parse_output(answer["content"], profile.output, [profile.frame_of(40, 48)])
    assert "Differential" not in answer["content"] and parsed[-1].answer == "Effusion"
    assert not any(checkpoint.flaw for checkpoint in parsed)


@pytest.mark.slow
def test_ms_swift_loads_each_familys_export(desk, cxmind, tmp_path):
    """It pins older libraries than ours, so it gets an environment of its own, on top of this one."""
    desk.open().accept_rest().do("sign")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    write(next((tmp_path / "venv/lib").glob("*/site-packages")) / "ours.pth", site.getsitepackages()[0])
    python = tmp_path / "venv/bin/python"
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", "ms-swift"], check=True)
    files = [tmp_path / "out" / f"{family}.jsonl" for family in ("cx-mind", "curv", "thinkvg", "qwen3-vl")]
    for file in files:
        assert not cxmind("export", file, "--format", "swift", "--profile", file.stem).failed
    load = (
        "import sys; from swift.dataset import load_dataset; from swift.template.vision_utils import load_image\n"
        "for file in sys.argv[1:]:\n"
        "    (row,) = load_dataset([file], strict=True)[0]\n"
        "    print('loaded', row['messages'][0]['role'], load_image(row['images'][0]['path']).mode)"
    )
    settings = {
        "ROOT_IMAGE_DIR": str(tmp_path / "out"),
        "MODELSCOPE_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": "1",
    }
    ran = subprocess.run(
        [python, "-c", load, *files], env=os.environ | settings, capture_output=True, text=True, check=False
    )
    assert [line.split()[1] for line in ran.stdout.splitlines() if line.startswith("loaded")] == [
        "user",
        "system",
        "user",
        "user",
    ], ran.stderr
