import json
import shutil

import pytest

from cxmind.models import opening
from evaluation import predicting
from tests.support.data import write_cxr
from tests.support.films import picture, write
from tests.support.scripted import scripted_model


@pytest.fixture(autouse=True)
def short_texts(workspace):
    write(workspace.folder / "profiles.toml", "[smolvlm]\nthink_tokens = 4")


def test_a_run_gives_json_and_a_report_and_resumes_where_it_was_killed(cxmind, tiny, tmp_path, monkeypatch):
    arguments = ("evaluate", write_cxr(tmp_path / "cxr"), "--model", tiny(), "--out", tmp_path / "out", "--json")
    first = cxmind(*arguments).json
    for name in ("macro_auroc", "micro_f1", "finding_box_miou", "anatomy_box_miou", "format_valid"):
        assert first[name]["low"] <= first[name]["value"] <= first[name]["high"]
    assert first["anatomy_box_miou"]["baseline"] == pytest.approx(1) and set(first["breakdown"]["view"]) == {"AP", "PA"}
    assert json.loads((tmp_path / "out" / "scores.json").read_text()) == first
    report = (tmp_path / "out" / "report.html").read_text()
    assert (
        all(part in report for part in ("Reliability plot", "The worst failures", "data:image/jpeg"))
        and "http:" not in report
    )

    journal = tmp_path / "out" / "predictions.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])
    made, read = [], predicting.read_whole
    monkeypatch.setattr(predicting, "read_whole", lambda *given: made.append(1) or read(*given))
    assert cxmind(*arguments).json == first and len(made) == 1


def test_two_models_are_compared_and_an_unreadable_film_is_reported(cxmind, tiny, tmp_path):
    data = write_cxr(tmp_path / "cxr", 0, 4)
    write(data / "images" / "0.png", (data / "images" / "0.png").read_bytes()[:200])
    other = shutil.copytree(tiny(), tmp_path / "twin")
    ran = cxmind("evaluate", data, "--model", tiny(), "--against", other, "--guided-only", "--out", tmp_path / "out")
    assert "Against twin" in ran.out and "Findings that got worse: none" in ran.out and "0.png" in ran.err
    assert "Against twin" in (tmp_path / "out" / "report.html").read_text()


def test_every_line_is_scored_and_by_its_final_answer_alone(cxmind, tmp_path, monkeypatch):
    write(tmp_path / "a.png", picture())
    turns = [
        {"role": "user", "content": "<image>Which? A) x B) y"},
        {"role": "assistant", "content": "<think>Other words.</think><answer>A)</answer>"},
    ]
    rows = (json.dumps({"messages": turns, "images": ["a.png"], "split": "test", "patient": n}) for n in range(1, 61))
    monkeypatch.setattr(opening, "local_reasoner", lambda *_: scripted_model())
    accuracy = cxmind("evaluate", write(tmp_path / "rows.jsonl", "\n".join(rows)), "--json").json["closed_accuracy"]
    assert (accuracy["value"], accuracy["cases"]) == (1, 60)


def test_a_missing_split_is_named(cxmind, tmp_path):
    assert (
        "no usable film in the val split. Its splits are: test, train"
        in cxmind("evaluate", write_cxr(tmp_path), "--split", "val").err
    )
