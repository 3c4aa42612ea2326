"""A read-out on a joined tower: its stage, its mirror image, and what a reader's boxes teach it."""

import pytest
import torch

from cxmind.models.model import Request
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.starter.readout import Readout, load_readout, save_readout
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import file_pictures
from evaluation.metrics import iou, matched_iou
from tests.support.data import write_cxr
from tests.support.films import write
from tests.support.tiny import save_parts
from training.data.examples import ACCEPTED, OWN, Example, Origin, Target, Weights
from training.recipes import Stage
from training.starter.readout_stage import fit_heads

NAMES = ("Effusion", "left lung", "right lung")
RECIPE = """
base = "{1}"
tower = {{ encoder = "{0}", side = 112, pooling = 2 }}
profile = "starter"
[[stages]]
name = "readout"
method = "readout"
mirror = true
data = [{{ path = "cxr" }}]
max_steps = 150
learning_rate = 3e-3
"""


def test_the_stage_gives_a_version_that_boxes_the_finding_where_it_lies(tmp_path, cxmind, workspace):
    folder = write_cxr(tmp_path / "cxr", 8, 2)
    ran = cxmind("train", write(tmp_path / "own.toml", RECIPE.format(*save_parts(tmp_path))), "--name", "v1")
    assert not ran.failed, ran.err
    model = open_model(ModelOptions("v1"), workspace, print)
    film = next(
        one for one in open_data(folder, load_vocabulary()).samples if one.truth.labels and one.truth.labels.present
    )
    found = model.detect(Request(load_vocabulary(), film.context, tuple(file_pictures(film.context)), film.question))
    assert matched_iou(found.boxes["Effusion"][:1], [box for box in film.truth.boxes if box.label == "Effusion"]) > 0.5
    assert load_readout(model.about.version.readout_file).mirrors


def test_a_mirrored_film_gets_the_mirrored_boxes_and_the_same_probabilities(tmp_path):
    torch.manual_seed(0)
    save_readout(Readout(8, 6, NAMES, mirrors=True), tmp_path / "readout")
    readout, views = load_readout(tmp_path / "readout"), torch.randn(2, 37, 8)
    one, other = readout.detect(views), readout.detect(views.flip(0))
    assert one.probabilities == pytest.approx(other.probabilities)
    for name, twin in (("Effusion", "Effusion"), ("left lung", "right lung")):
        box, mirrored = one.boxes[name][0], other.boxes[twin][0]
        assert iou(box, Box(1 - mirrored.x2, mirrored.y1, 1 - mirrored.x1, mirrored.y2)) > 0.99


@pytest.mark.parametrize(("weight", "is_learnt"), [(OWN, True), (ACCEPTED, False)])
def test_it_learns_both_boxes_that_a_reader_drew_and_none_that_was_only_accepted(weight, is_learnt):
    torch.manual_seed(0)
    readout, patches, step = Readout(8, 8, NAMES), torch.randn(1, 1, 65, 8), Step(StepKind.FINDING, "Effusion")
    drawn = Box(0.05, 0.6, 0.35, 0.9), Box(0.65, 0.6, 0.95, 0.9)
    target = Target(step, Checkpoint("", step.answer(Verdict.PRESENT), drawn), Weights(0, weight, OWN))
    review = Example("review 1", Origin.REVIEWED, "P1", Context(()), Question(), (target,))
    fit_heads(readout, patches, [review], Stage("boxes", max_steps=150, learning_rate=3e-3), 0, lambda _: None)
    assert (matched_iou(readout.detect(patches[0].float()).boxes["Effusion"], drawn) > 0.7) is is_learnt
