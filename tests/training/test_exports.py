import json
import os
import runpy
import site
import subprocess
import sys

import pytest
from pyarrow import parquet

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


def test_the_outside_trainers_rewards_pay_for_the_readers_answer(desk, cxmind, tmp_path):
    desk.open().do("reject", "Nodule")
    desk.accept_rest().do("sign", nothing_else=True)
    for kind in ("messages", "easyr1", "verl"):
        assert not cxmind("export", tmp_path / kind, "--format", kind, "--profile", "qwen2_5-vl").failed
    right = json.loads((tmp_path / "messages/messages.jsonl").read_text().splitlines()[0])["messages"][-1]["content"]
    (row,) = parquet.read_table(next((tmp_path / "verl").glob("*.parquet"))).to_pylist()
    reward = runpy.run_path(str(tmp_path / "verl/reward.py"))
    texts = (right, "<think>Clear.</think><answer>No Finding</answer>", "")
    scores = [reward["verl"]("cxmind", text, row["reward_model"]["ground_truth"]) for text in texts]
    assert [one["accuracy"] for one in scores] == [1, 0, 0] and scores[0]["score"] > scores[1]["score"] > 0
    gold = json.loads((tmp_path / "easyr1/easyr1.jsonl").read_text())["gold"]
    assert reward["easyr1"]([{"response": right, "ground_truth": gold}])[0]["overall"] == scores[0]["score"]
    assert row["images"][0]["bytes"].startswith(b"\x89PNG")


def environment_with(packages, folder):
    """A trainer pins other libraries than ours, so it gets an environment of its own, on top of this one."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    write(next((folder / "lib").glob("*/site-packages")) / "ours.pth", site.getsitepackages()[0])
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", "--no-compile", *packages.split()], check=True)
    return os.environ | {
        "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
        "HF_HUB_OFFLINE": "1",
        "MODELSCOPE_CACHE": str(folder),
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("packages", "kind", "command"),
    [
        (
            "llamafactory kernels<0.12",  # its transformers cannot import our newer kernels
            "messages",
            "llamafactory-cli train messages.llamafactory.yaml model_name_or_path={} max_steps=2 use_cpu=true",
        ),
        (
            "ms-swift qwen_vl_utils",
            "swift",
            "sh swift.swift.sh {} --model_type qwen2_5_vl --template qwen2_5_vl --max_steps 2 --use_cpu true",
        ),
    ],
    ids=["LLaMA-Factory", "ms-swift"],
)
def test_a_real_trainer_takes_two_steps_on_an_export_as_it_is(desk, cxmind, tiny, tmp_path, packages, kind, command):
    for _ in range(2):
        desk.open().accept_rest().do("sign")
    assert not cxmind("export", tmp_path / "out", "--format", kind, "--profile", "qwen2_5-vl").failed
    environment, words = environment_with(packages, tmp_path / "venv"), command.format(tiny("qwen2_5-vl")).split()
    ran = subprocess.run(words, cwd=tmp_path / "out", env=environment, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, (ran.stdout + ran.stderr)[-4000:]
    assert json.loads(next(tmp_path.glob("out/trained/**/trainer_state.json")).read_text())["global_step"] == 2
