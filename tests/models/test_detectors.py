import csv
from importlib.metadata import EntryPoint

import pytest
import torch
from PIL import Image
from transformers import (
    AutoImageProcessor,
    AutoModelForImageClassification,
    YolosConfig,
    YolosForObjectDetection,
    YolosImageProcessor,
)

from cxmind.errors import ModelError
from cxmind.models import plugins
from cxmind.models.calibration import Calibration, Curve
from cxmind.models.detectors.detector import Detector
from cxmind.models.model import Detections
from cxmind.models.opening import open_model, served, with_calibration
from cxmind.models.options import ModelOptions
from cxmind.models.paired import Paired
from cxmind.models.tracing import read_whole, request_for
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.questions import parse_question
from cxmind.reasoning.vocabulary import load_vocabulary
from tests.support.scripted import Desk, scripted_model

RESNET = "timm/resnet18.a1_in1k"
BLANK = Image.new("L", (64, 64))


class Scripted(Detector):
    def predict(self, film):
        return Detections({"pleural_effusion": 0.7, "mass": 0.2}, {"pleural_effusion": (Box(0.6, 0.6, 0.9, 0.9, ""),)})


def open_scripted(argument, options, vocabulary):
    return Scripted(f"ours:{argument}", ["pleural_effusion", "mass", "unicorn"], vocabulary)


def read(model, question="", film=BLANK):
    return read_whole(model, request_for(load_vocabulary(), film, parse_question(question))).checkpoints


def test_another_package_adds_a_model_through_an_entry_point(monkeypatch, workspace, user):
    point = EntryPoint("ours", "tests.models.test_detectors:open_scripted", plugins.GROUP)
    monkeypatch.setattr(plugins, "_installed", lambda: {"ours": point})
    model = open_model(ModelOptions("ours:big"), workspace, print)
    assert "“unicorn”" in model.about.notes[-1] and read(model, "Is there an effusion?")[0].answer == "Yes"
    desk = Desk(workspace, user, model=model).open()
    assert desk.answers[1:] == ["Effusion ✅", "Mass ❌", "Effusion"] and desk.entry("Effusion").checkpoint.boxes
    desk.do("reject", "Mass")
    assert desk.run().answers[-1] == "Effusion, Mass"


def test_pairing_and_calibration_wrap_any_model_and_leave_a_reasoners_words_its_own():
    alone = read(scripted_model())[1]
    pair = served(Paired(scripted_model(), open_scripted("", None, load_vocabulary())))
    paired = read(pair)[1]
    assert (paired.think, paired.probability, paired.boxes[0].x1, paired.authors.boxes) == (
        alone.think,
        0.7,
        0.6,
        "detector",
    )
    strict = with_calibration(pair, Calibration({"Effusion": Curve(operating_point=0.9)}, 30, True))
    step = read(strict)[1]
    assert (step.answer, step.is_calibrated, step.authors.reasoning) == ("Effusion ❌", True, "model")


def test_a_classifier_with_no_finding_among_its_labels_is_refused_by_name():
    with pytest.raises(ModelError, match=r"None of the labels .* “tench"):
        open_model(ModelOptions(RESNET), None, print)


def test_torchxrayvision_runs_without_its_untrained_heads(tmp_path, monkeypatch):
    """Its published weights are replaced by random ones, in the place where it would download them to."""
    from torchxrayvision import models

    monkeypatch.setenv("HOME", str(tmp_path))
    name = "densenet121-res224-rsna"
    (folder := tmp_path / ".torchxrayvision" / "models_data").mkdir(parents=True)
    torch.save(models.DenseNet(), folder / models.model_urls[name]["weights_url"].rpartition("/")[2])
    model = open_model(ModelOptions(f"xrv:{name}"), None, print)
    assert sorted(model.about.version.scope.findings) == ["Lung Opacity", "Pneumonia"]
    assert all(0 <= step.probability <= 1 for step in read(model)[1:-1])


def rows_of(shared, name):
    with (shared / "cxr" / name).open() as table:
        return list(csv.DictReader(table))


def tuned(network, batch, steps, rate):
    optimiser = torch.optim.AdamW(network.parameters(), rate)
    for _ in range(steps):
        network.train()(**batch).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return network


@pytest.mark.slow
def test_a_tuned_resnet_18_calls_what_it_was_taught(shared, tmp_path):
    torch.manual_seed(0)
    rows = [row for row in rows_of(shared, "cases.csv") if row["split"] == "train"]
    rows = [row for row in rows if "Effusion" in row["findings"]][:8] + [
        row for row in rows if row["findings"] == "No Finding"
    ][:8]
    films = [Image.open(shared / "cxr" / row["image"]).convert("RGB") for row in rows]
    labels = {"num_labels": 2, "problem_type": "multi_label_classification"}
    network = AutoModelForImageClassification.from_pretrained(RESNET, **labels, ignore_mismatched_sizes=True)
    network.config.id2label = {0: "Pleural_Effusion", 1: "Unicorn"}
    processor = AutoImageProcessor.from_pretrained(RESNET)
    batch = {**processor(films, return_tensors="pt"), "labels": torch.tensor([[1.0, 0]] * 8 + [[0, 0]] * 8)}
    tuned(network, batch, 15, 5e-4)
    torch.optim.swa_utils.update_bn([batch["pixel_values"]], network)  # the running statistics lag so few steps
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    model = open_model(ModelOptions(str(tmp_path)), None, print)
    assert [read(model, film=film)[-1].answer for film in films] == ["Effusion"] * 8 + ["No Finding"] * 8


@pytest.mark.slow
def test_a_tuned_detector_puts_its_box_where_it_was_taught(shared, tmp_path):
    torch.manual_seed(0)
    train = {row["image"] for row in rows_of(shared, "cases.csv") if row["split"] == "train"}
    rows = [row for row in rows_of(shared, "boxes.csv") if row["finding"] == "Cardiomegaly" and row["image"] in train][
        :4
    ]
    films = [Image.open(shared / "cxr" / row["image"]).convert("RGB") for row in rows]
    corners = [
        torch.tensor([float(row[part]) for part in ("x", "y", "width", "height")]) / films[0].width for row in rows
    ]
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 96}
    config = YolosConfig(**sizes, image_size=[64, 64], num_detection_tokens=2, id2label={0: "Cardiomegaly"})
    processor = YolosImageProcessor(size={"shortest_edge": 64, "longest_edge": 64})
    labels = [
        {"class_labels": torch.tensor([0]), "boxes": torch.cat([one[:2] + one[2:] / 2, one[2:]])[None]}
        for one in corners
    ]
    batch = {"pixel_values": processor(films, return_tensors="pt")["pixel_values"], "labels": labels}
    tuned(YolosForObjectDetection(config), batch, 300, 1e-3).save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    (step,) = read(open_model(ModelOptions(str(tmp_path)), None, print), "Locate cardiomegaly", films[0])
    x, y, width, height = corners[0].tolist()
    assert step.verdict == "present" and step.boxes[0].overlap(Box(x, y, x + width, y + height, "")) > 0.6
