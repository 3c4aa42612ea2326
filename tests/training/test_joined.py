"""A tower joined to a language model: its stages, its packed conversations and its drawn traces."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from cxmind.accounts.store import local_user
from cxmind.errors import InvalidInput
from cxmind.models.calibration import Calibration, Curve
from cxmind.models.engines.engine import Prompt
from cxmind.models.loading.base import load_base
from cxmind.models.opening import open_reasoner
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.profiles import load_profiles
from cxmind.models.versions import ModelVersion, Tower, resolve
from cxmind.reasoning.boxes import Box, named_side
from cxmind.reasoning.parser import parse_trace
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import file_pictures
from tests.models.test_local import picture
from tests.support.data import write_cxr
from tests.support.films import write
from tests.support.tiny import save_parts
from training.data.conversations import Conversation, Span
from training.data.examples import Detection, StageData
from training.data.samples import films_of
from training.recipes import Calibrating, Questions, Stage, Use
from training.stages.batches import Collator
from training.stages.calibration import calibrated
from training.stages.sft import weighted_losses
from training.starter import tower
from training.starter.distortion import Distortion
from training.starter.varying import Draws

VOCABULARY = load_vocabulary()
RECIPE = """
base = "{language}"
tower = {{ encoder = "{encoder}", side = 56, pooling = 2 }}
profile = "starter"
keep_stages = true
lora = {{ rank = 4, alpha = 8, half = true }}
calibration = {{ path = "cxr", patients = 4, operating_points = true }}
rollouts = {{ group = 2, max_tokens = 4 }}
[[stages]]
name = "tower"
method = "tower"
vision = true
data = [{{ path = "cxr" }}]
max_steps = 40
learning_rate = 1e-2
"""
LANGUAGE_STAGES = """
[[stages]]
name = "instructions"
vary = true
data = [{ path = "cxr", use = "instructions" }]
epochs = 30
learning_rate = 1e-2
micro_batch = 4
[[stages]]
name = "grpo"
method = "grpo"
data = [{ path = "cxr" }]
max_steps = 1
micro_batch = 2
"""


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return save_parts(tmp_path_factory.mktemp("parts"))


@pytest.fixture
def recipe(parts, tmp_path):
    table = write_cxr(tmp_path / "cxr", 8, 8) / "cases.csv"
    table.write_text(table.read_text().replace(",test,", ",val,"))
    return write(tmp_path / "joined.toml", RECIPE.format(encoder=parts[0], language=parts[1]))


def test_packed_conversations_have_the_losses_that_they_have_apart(parts):
    version = ModelVersion("tiny", str(parts[1]), profile="starter", tower=Tower(str(parts[0]), 56, 2))
    base = load_base(version, ModelOptions(precision=Precision.FULL, device="cpu"), None, print)
    one, two = (picture(1),), (picture(2), picture(3))
    talks = [
        Conversation(Prompt(one, "Is it a mass?"), (Span("Yes", 0.3),), 0),
        Conversation(Prompt(two, "And these?"), (Span("Given,", 0), Span(" then learnt", 2)), 1),
        Conversation(Prompt(one, "Is it a mass?"), (Span("No", 0.7),), 0),
        Conversation(Prompt(one, "Is it a nodule?"), (Span("No, it is not", 1),), 1),
    ]
    packed = Collator(base.chat)(talks)
    with torch.no_grad():
        apart = torch.cat([weighted_losses(base.model, Collator(base.chat)([talk])) for talk in talks])
        torch.testing.assert_close(weighted_losses(base.model, packed), apart, atol=1e-4, rtol=0)
    assert len(packed["input_ids"]) == 2


def test_a_box_moves_with_what_it_encloses():
    film, box = np.zeros((200, 200), np.uint8), Box(0.2, 0.55, 0.35, 0.7)
    film[110:140, 40:70] = 255
    for seed in range(10):
        distortion = Distortion.drawn(random.Random(seed), mirror=True)
        rows, columns = np.nonzero(np.array(distortion.picture(Image.fromarray(film))) > 150)
        (moved,) = distortion.move([box])
        assert (columns.mean(), rows.mean()) == pytest.approx(
            (100 * (moved.x1 + moved.x2), 100 * (moved.y1 + moved.y2)), abs=1.5
        )


def test_drawn_traces_are_well_formed_of_every_kind_and_true_to_the_labels_and_the_sides(tmp_path):
    samples = open_data(write_cxr(tmp_path), VOCABULARY).samples
    films = [replace(film, patient="one") for sample in samples for film in films_of(sample, Use.TRACES, VOCABULARY)]
    draws = Draws(StageData(films, file_pictures, VOCABULARY), load_profiles()["starter"], Stage("a", epochs=20), 0)
    asked, corrected = set(), 0
    for index, talks in enumerate(draws[index] for index in range(len(draws))):
        for talk in (talk for talk in talks if talk.answer.startswith("<think>")):
            asked.add(talk.prompt.text.splitlines()[-2].split()[0])
            trace, is_corrected = parse_trace(talk.answer), any(span.text and not span.weight for span in talk.spans)
            corrected += is_corrected
            assert not any(one.flaw for one in trace)
            assert not any(box.lies_opposite(named_side(box.label)) for one in trace for box in one.boxes)
            if "Differential" in talk.answer and not is_corrected:
                assert trace[-1].answer == ("Effusion" if index % 2 else "No Finding")
    assert {"What", "Locate", "Is", "Which", "Write", "How"} <= asked and corrected
    assert (
        [talk.answer for talk in draws[3]]
        == [talk.answer for talk in draws[3]]
        != [talk.answer for talk in draws[3 + len(films)]]
    )


@pytest.mark.slow
def test_the_whole_recipe_gives_a_calibrated_model_that_looks_at_the_film(recipe, cxmind, workspace):
    write(recipe, recipe.read_text() + LANGUAGE_STAGES)
    ran = cxmind("train", recipe, "--name", "v1")
    assert not ran.failed, ran.err
    assert [one["name"] for one in cxmind("model", "list", "--json").json] == ["v1.instructions", "v1"]
    version = resolve("v1", workspace)
    assert (version.calibration.patients, version.calibration.steers, version.scope.views) == (8, True, ("AP", "PA"))
    scored = (
        "evaluate",
        recipe.with_name("cxr"),
        "--split",
        "val",
        "--model",
        "v1",
        "--guided-only",
        "--limit",
        6,
        "--json",
    )
    assert cxmind(*scored).json["macro_auroc"]["value"] == 1 > cxmind(*scored, "--shuffle").json["macro_auroc"]["value"]
    assert open_reasoner(ModelOptions("v1"), workspace, print).profile.name == "starter"


def test_thresholds_are_never_fitted_on_patients_that_were_trained_on(recipe, cxmind, workspace):
    table = recipe.with_name("cxr") / "cases.csv"
    table.write_text(table.read_text().replace(",val,", ",test,"))
    ran = cxmind("train", recipe, "--name", "v1")
    assert not ran.failed and "Calibrating" not in ran.out + ran.err
    stale = Calibration({"Effusion": Curve(bias=9)}, 99, True)
    child = replace(resolve("v1", workspace), calibration=stale)

    def refitted(patients):
        rule = Calibrating(str(table.parent), patients)
        return calibrated(workspace, local_user(workspace), child, rule, (), None, print).calibration

    assert refitted(8).patients == 8 and refitted(8).curves["Effusion"].bias < 9
    assert refitted(9) == replace(stale, patients=0)


def test_an_interrupted_tower_stage_resumes_to_the_same_weights(recipe, cxmind, workspace, monkeypatch):
    assert not cxmind("train", recipe, "--name", "whole").failed
    learn, calls = tower.TowerTrainer._learn, iter(range(10))
    with monkeypatch.context() as patch:
        patch.setattr(tower.TowerTrainer, "_learn", lambda *arguments: (next(calls), learn(*arguments))[1])
        assert cxmind("train", recipe, "--name", "broken").failed
    assert not cxmind("train", recipe, "--name", "broken").failed
    whole, broken = (
        (workspace.adapters / name / "adapter_model.safetensors").read_bytes() for name in ("whole", "broken")
    )
    assert whole == broken


def test_distilling_teaches_the_detectors_candidates_and_probabilities_whatever_the_labels(parts, tmp_path):
    samples = open_data(write_cxr(tmp_path), VOCABULARY).samples
    film = next(film for sample in samples for film in films_of(sample, Use.TRACES, VOCABULARY) if not film.is_normal)
    probabilities = {"Effusion": 0.01, "Mass": 0.3, "Nodule": 0.6, "Atelectasis": 0.05}
    film = replace(film, labelled=replace(film.labelled, absent=("Mass", "Nodule", "Atelectasis")))
    detections = {film.source: {name: Detection(one, None) for name, one in probabilities.items()}}
    profile, stage = (
        load_profiles()["starter"],
        Stage("a", vary=True, distort=False, distil=True, epochs=2, questions=Questions.OPEN),
    )
    first, again = (
        Draws(StageData([film], file_pictures, VOCABULARY, detections), profile, stage, 0)[i] for i in (0, 1)
    )
    assert [one.answer for one in first] == [one.answer for one in again]
    whole, listed, *verdicts = (one for one in first if one.answer.startswith("<think>"))
    assert listed.spans[-1].text == "Differential Diagnoses: [Nodule, Mass, Atelectasis]"
    assert [one.spans[-1].weight for one in verdicts] == pytest.approx([0.6, 0.4, 0.3, 0.7, 0.05, 0.95])

    version = ModelVersion("tiny", str(parts[1]), profile="starter", tower=Tower(str(parts[0]), 56, 2))
    collate = Collator(load_base(version, ModelOptions(device="cpu"), None, print).chat)
    packed = collate([whole, *verdicts])
    assert packed["input_ids"].tolist() == collate([whole])["input_ids"].tolist()
    assert packed["weights"][-6:].tolist() == pytest.approx([0.6, 0.4, 0.3, 0.7, 0.05, 0.95])
    with pytest.raises(InvalidInput, match="cannot be distilled"):
        Draws(StageData([film], file_pictures, VOCABULARY), profile, stage, 0)[0]
