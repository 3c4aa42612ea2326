"""Operating points, and the model that ships."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from cxmind.assets import ASSETS
from cxmind.cases.importing import SAMPLE, add_sample
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render
from cxmind.models.calibration import Calibration, Curve
from cxmind.models.fitting import fit_curves
from cxmind.models.model import Detections
from cxmind.models.opening import open_model, with_calibration
from cxmind.models.options import ModelOptions
from cxmind.models.starter.detector import StarterDetector
from cxmind.models.tracing import read_whole, request_for
from cxmind.reasoning.boxes import named_side
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.mentions import affirmed
from cxmind.reasoning.questions import Question, QuestionKind, parse_question
from cxmind.reasoning.stances import held_to_verdicts
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.vocabulary import load_vocabulary
from tests.models.test_local import picture
from tests.support.scripted import Desk, ScriptedEngine, scripted_model, scripted_pair

VOCABULARY = load_vocabulary()
# The scripted engine gives an effusion 0.8, and all else 0.1.
CURVES = {
    "Effusion": Curve(operating_point=0.9),
    "Mass": Curve(bias=1.5, operating_point=0.3),
    "Edema": Curve(),
    "Hernia": Curve(bias=-3),
}


def steered(question, patients=30):
    model = scripted_pair(Calibration(CURVES, patients, True))
    return read_whole(model, request_for(VOCABULARY, picture(1).load(), parse_question(question)))


def test_operating_points_choose_the_candidates_the_hedges_and_the_verdicts():
    trace = steered("")
    assert trace.checkpoints[0].answer.endswith("[Mass, Effusion, Edema]") and trace.final == "Mass"
    mass, effusion = trace.checkpoints[1:3]
    assert mass.think.startswith("Mass: Present, possibly") and mass.probability == pytest.approx(0.332, abs=1e-3)
    assert effusion.think.startswith("Effusion: Absent, probably") and mass.is_calibrated
    assert not (mass.disagrees_with_probability or effusion.disagrees_with_probability)
    assert not steered("", patients=0).checkpoints[1].is_calibrated


def test_other_questions_about_a_finding_agree_with_the_diagnosis():
    assert [steered(f"Is there a {name}?").final for name in ("lung mass", "pleural effusion")] == ["Yes", "No"]
    assert steered("Which? A) Edema B) Effusion").final == "B) ✅"
    assert steered("Select all. A) Edema B) Effusion").final == "None of the options"
    assert "Flagged: possible mass." in steered("Report").text


def by_itself(curves):
    engine = ScriptedEngine(("Edema", "Effusion"), ("Effusion",))
    return scripted_pair(Calibration(curves, 30, False), engine, "starter")


def test_a_starter_that_writes_its_own_verdicts_keeps_them_against_its_operating_points_in_every_question():
    def ask(question):
        return read_whole(by_itself(CURVES), request_for(VOCABULARY, picture(1).load(), parse_question(question)))

    listed, edema, effusion, summary = ask("").checkpoints
    assert listed.answer.endswith("[Edema, Effusion]") and summary.answer == "Effusion"
    assert {one.authors.answer for one in (listed, edema, effusion)} == {"model"}
    assert effusion.think.startswith("Effusion: Present, probably") and effusion.disagrees_with_probability
    assert [ask(f"Is there a {name}?").final for name in ("lung mass", "pleural effusion")] == ["No", "Yes"]
    assert ask("Which? A) Mass B) Effusion").final == "B) ✅"
    assert "Flagged: probable effusion." in ask("Report").text


def test_a_finding_that_it_has_not_listed_is_called_by_rule_if_it_is_likelier_than_not():
    model = by_itself(CURVES | {"Hernia": Curve(bias=3)})
    steps = read_whole(model, request_for(VOCABULARY, picture(1).load(), Question())).checkpoints
    assert [one.answer for one in steps[1:-1]] == ["Edema ❌", "Effusion ✅", "Hernia ✅"]
    assert steps[-2].authors.answer == "rule"
    asked = request_for(VOCABULARY, picture(1).load(), parse_question("Is there a hernia?"))
    assert read_whole(model, asked).final == "Yes"


def test_without_its_calibration_no_rule_hedges_its_verdicts_or_adds_a_finding():
    model = with_calibration(by_itself(CURVES | {"Hernia": Curve(bias=3)}), None)
    diagnosis, asked = (
        read_whole(model, request_for(VOCABULARY, picture(1).load(), parse_question(text)))
        for text in ("", "Locate the hernia")
    )
    assert diagnosis.final == "Effusion" and asked.checkpoints[0].verdict is Verdict.ABSENT
    assert not any(one.authors.by_rule for one in diagnosis.checkpoints)


def test_editing_its_list_keeps_out_only_what_the_reader_struck(workspace, user):
    desk = Desk(workspace, user, model=by_itself({"Edema": Curve(), "Effusion": Curve(), "Hernia": Curve(bias=3)}))
    desk.open(run=False).run(1).do("correct", "differential", candidates=("Edema",))
    assert desk.run().entry("summary").checkpoint.answer == "Hernia"


def test_a_correction_that_carries_a_finding_past_its_operating_point_still_decides_it(workspace, user):
    curves = {"Edema": Curve(), "Effusion": Curve(related={"Edema": -4}), "Hernia": Curve(related={"Edema": 4})}
    desk = Desk(workspace, user, model=by_itself(curves)).open()
    assert desk.entry("summary").checkpoint.answer == "Effusion"
    desk.do("reject", "Edema")
    assert desk.run().entry("summary").checkpoint.answer == "Edema, Hernia"
    assert {desk.entry(name).checkpoint.authors.answer for name in ("Effusion", "Hernia")} == {"rule"}


def test_the_read_out_has_its_cards_share_of_a_logit():
    model, request = scripted_model(), request_for(VOCABULARY, picture(1).load(), Question())
    for share, expected in ((0, 0.8), (0.5, 0.5), (1, 0.2)):
        reasoner = replace(model, version=replace(model.version, readout_share=share))
        detector = StarterDetector(reasoner, lambda _: Detections({"Effusion": 0.2}))
        assert detector.scores(request, ["Effusion"])["Effusion"].raw == pytest.approx(expected)


def test_fitting_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(-1, 1.5, 3000)
    targets = [{"Mass": float(rng.random() < 1 / (1 + np.exp(-one)))} for one in logits]
    curve = fit_curves([{"Mass": 1 / (1 + np.exp(-2 * one - 1))} for one in logits], targets)["Mass"]
    assert (curve.slope, curve.bias) == pytest.approx((0.5, -0.5), abs=0.08) and 0.25 < curve.operating_point < 0.4


def test_a_few_cases_move_a_findings_bias_less_the_more_cases_it_was_trained_on():
    raw, shares = [{"Mass": 0.4, "Nodule": 0.4}] * 30, [{"Mass": 0.6, "Nodule": 0.2}] * 30
    few, many = (fit_curves(raw, shares, count)["Mass"].apply(0.4) for count in (0, 2000))
    assert 0.52 < few < 0.6 and 0.4 < many < 0.42


@pytest.fixture(scope="module")
def model(starter):
    return open_model(ModelOptions(device="cpu"), None, print)


def test_the_starter_is_the_default_is_small_and_says_what_it_is(model):
    assert model.about.version.name == "starter-4" and "well below a radiologist" in model.about.notes[0]
    assert sum(path.stat().st_size for path in (ASSETS / "starter-4").iterdir()) < 30 * 10**6


def test_it_outlines_each_lung_on_its_own_side_and_writes_the_format_unaided(model):
    film = render(read_file(SAMPLE))
    for side in ("left", "right"):
        (box,) = (
            read_whole(model, request_for(VOCABULARY, film, parse_question(f"Locate the {side} lung")))
            .checkpoints[0]
            .boxes
        )
        assert named_side(box.label) == side and (box.x1 + box.x2 > 1) == (side == "left") and box.y2 - box.y1 > 0.3
    trace = model.read_freely(request_for(VOCABULARY, film, parse_question(""))).checkpoints
    assert (
        len(trace) >= 4
        and not any(one.flaw for one in trace)
        and all(bool(one.boxes) == (one.verdict is Verdict.PRESENT) for one in trace[1:-1])
    )


def test_its_summary_follows_a_readers_corrections(model, workspace, user):
    add_sample(workspace, user)
    desk = Desk(workspace, user, model=model).open(1)
    tested = {step.subject: entry.checkpoint for step, entry in desk.review.entries.items() if step.has_verdict}
    present = [name for name, one in tested.items() if one.verdict is Verdict.PRESENT]
    assert present[-1].lower() in desk.entry("summary").checkpoint.think and tested[present[-1]].is_calibrated
    desk.do("reject", present[-1])
    desk.do("add", finding=Finding("Fracture"))
    summary, standing = desk.run().entry("summary").checkpoint, [*present[:-1], "Fracture"]
    assert summary.answer == ", ".join(standing) and affirmed(summary.think, VOCABULARY) == set(standing)


@pytest.mark.parametrize(
    ("think", "verdicts", "held"),
    [
        (" Mass remains, and no nodule.", "✅❌", " Mass remains, and no nodule."),
        (" What remains is mass and nodule.", "✅❌", " The checks leave mass."),
        (" None holds.", "✅❓", " The checks leave mass. Still open: nodule."),
        (" What remains is mass.", "❌❌", " No candidate holds."),
    ],
)
def test_a_summary_is_the_models_own_only_if_it_agrees_with_the_verdicts(think, verdicts, held):
    pairs = zip(("Mass", "Nodule"), verdicts, strict=True)
    written = {Step(StepKind.FINDING, name): Checkpoint("", f"{name} {mark}") for name, mark in pairs}
    assert held_to_verdicts(think, Question(), written, load_vocabulary()) == held
    choice = Question(QuestionKind.MULTIPLE_CHOICE, "Which?", ("Mass", "Nodule"))
    options = {
        Step(StepKind.OPTION, letter): Checkpoint("", f"{letter} {mark}")
        for letter, mark in zip(choice.lettered, verdicts, strict=True)
    }
    assert held_to_verdicts(think, choice, options, load_vocabulary()) == held


def test_each_sentence_about_a_place_agrees_with_its_box(model):
    trace = read_whole(model, request_for(VOCABULARY, render(read_file(SAMPLE)), parse_question(""))).checkpoints
    for step in trace[1:-1]:
        assert step.boxes and all(f"({box.label})" in step.think for box in step.boxes)
        assert not any(box.lies_opposite(named_side(box.label)) for box in step.boxes)
        assert step.authors.answer == "model" and step.authors.by_rule[-1] in step.think


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda film: film.rotate(180), "upside down"),
        (lambda film: film.rotate(90, expand=True), "on its side"),
        (ImageOps.invert, "inverted"),
        (lambda film: Image.effect_noise((512, 512), 60), "This film"),
    ],
)
def test_a_film_that_it_does_not_know_is_not_diagnosed(model, change, said):
    trace = read_whole(model, request_for(VOCABULARY, change(render(read_file(SAMPLE))), parse_question("")))
    assert said in trace.checkpoints[0].think and "No Finding" not in trace.final and "✅" not in trace.text


@pytest.mark.parametrize("name", ["starter", "starter-2", "starter-3"])
def test_an_earlier_starter_still_reads(starter, name):
    first = open_model(ModelOptions(name, device="cpu"), None, print)
    (step,) = read_whole(
        first, request_for(VOCABULARY, render(read_file(SAMPLE)), parse_question("Locate mass"))
    ).checkpoints
    assert first.about.version.readout == (name != "starter") and step.boxes and step.is_calibrated
