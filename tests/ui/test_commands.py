import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from cxmind.cases.importing import SAMPLE
from cxmind.reasoning.parser import parse_trace
from tests.support.films import dicom, picture, ramp, write
from tests.support.serving import ROOT


def test_import_prints_one_json_document_and_fails_if_a_file_is_refused(cxmind, tmp_path):
    for name, data in {"a.dcm": dicom(), "b.png": picture(), "c.dcm": dicom()[:-9], "notes.txt": "hello"}.items():
        write(tmp_path / "in" / name, data)
    first, second = cxmind("import", tmp_path / "in", "--json"), cxmind("import", tmp_path / "in" / "a.dcm", "--json")
    assert [len(first.json[name]) for name in ("imported", "duplicates", "refused", "ignored")] == [2, 0, 1, 1]
    assert first.failed and not second.failed
    assert second.json["duplicates"][0]["case"] == first.json["imported"][0]["case"]


def test_a_file_name_cannot_steer_the_terminal(cxmind, tmp_path):
    assert "\x1b" not in cxmind("import", write(tmp_path / "\x1b[2J[bold].png", picture())).out


def test_render_writes_the_first_view_at_full_size(cxmind, tmp_path):
    film = write(tmp_path / "film", dicom(ramp(), PhotometricInterpretation="MONOCHROME1"))
    assert not cxmind("render", film, tmp_path / "out.png").failed
    grey = np.asarray(Image.open(tmp_path / "out.png"))
    assert (grey.dtype, grey.shape, grey[0, 0], grey[0, -1]) == (np.uint8, (32, 64), 255, 0)


def test_read_gives_the_real_models_trace(cxmind, real_model, workspace):
    write(workspace.folder / "profiles.toml", "[smolvlm]\nthink_tokens = 12")
    (result,) = cxmind("read", SAMPLE, "--model", real_model, "--json").json
    checkpoints = result["checkpoints"]
    assert [checkpoint.answer for checkpoint in parse_trace(result["text"])] == [c["answer"] for c in checkpoints]
    assert result["final"] == checkpoints[-1]["answer"] and checkpoints[0]["probability"] is None
    for checkpoint in checkpoints[1:-1]:
        assert 0 < checkpoint["probability"] < 1 and {"x1", "y1", "x2", "y2"} <= set(checkpoint["boxes"][0])


def test_read_takes_a_question_and_a_prior(cxmind, tiny, tmp_path):
    film = write(tmp_path / "film.png", picture())
    ran = cxmind("read", film, film, "--question", "Compare with prior", "--prior", SAMPLE, "--model", tiny(), "--json")
    assert [len(result["checkpoints"]) for result in ran.json] == [4, 4]


def test_erase_asks_for_a_patient_and_removes_them(cxmind, workspace, tmp_path):
    cxmind("import", write(tmp_path / "film.png", picture()))
    assert "Erased 1 case" in cxmind("erase", "P1", "--yes").out
    assert workspace.column("SELECT id FROM cases") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("render", "missing.dcm", "out.png"), "missing.dcm: No such file"),
        (("render", SAMPLE, SAMPLE), "is the file to render"),
        (("import", "missing.dcm"), "No such file"),
        (("read", ROOT / "README.md"), "README.md: "),
        (("read", SAMPLE, "--question", "Compare with prior"), "--prior"),
        (("read", SAMPLE, "--model", "nonsense"), "no model “nonsense”"),
        (("export", "out"), "no signed review"),
        (("export", "out", "--workspace", "mistyped"), "no workspace in mistyped"),
        (("train", "nonsense"), "no recipe “nonsense”"),
        (("train", ROOT / "pyproject.toml"), "pyproject.toml: stages"),
        (("train", "corrections"), "nothing to train on"),
        (("train", "corrections", "--name", "../up"), "letters, digits"),
        (("model", "use", "nonsense"), "no model"),
        (("erase", "Jane", "--yes"), "looks like P12"),
        (("erase", "P9", "--yes"), "no patient P9"),
        (("import", SAMPLE, "--workspace", SAMPLE), "cannot be opened"),
    ],
)
def test_bad_input_gets_one_clear_message(cxmind, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    ran = cxmind(*arguments)
    assert ran.failed and message in ran.err and "Traceback" not in ran.err


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import cxmind_ui.cli", {"numpy", "pydantic"}),
        ("from cxmind_ui.cli import *; list(map(load_command, COMMANDS))", {"gradio", "torch", "transformers"}),
        ("import cxmind_ui.server", {"scipy", "torch", "onnxruntime", "openai"}),
    ],
)
def test_nothing_slow_is_imported_before_it_is_needed(code, unwanted):
    printed = subprocess.check_output(
        [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"], cwd=ROOT, text=True
    )
    assert not unwanted & set(printed.split())


@pytest.mark.parametrize("command", ["boxes {}", "study outputs 1 A {}", "study join {}", "findings {} --text a"])
def test_a_huge_file_is_refused_unread(cxmind, tmp_path, command):
    with (huge := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(5 * 10**10)
    assert "larger than the limit of 50 MB" in cxmind(*command.format(huge).split()).err


def test_a_name_that_is_not_valid_text_is_refused(cxmind):
    ran = cxmind("user", "reset", "caf\udce9")
    assert ran.failed and "Retype it" in ran.err
