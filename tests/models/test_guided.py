import pytest
from PIL import Image

from cxmind.models.tracing import guide_for, read_guided
from cxmind.reasoning.checkpoints import Checkpoint, Flaw
from cxmind.reasoning.findings import load_vocabulary
from cxmind.reasoning.questions import parse_question
from cxmind.reasoning.steps import Step, StepKind
from tests.support.scripted import ScriptedEngine, scripted_model

EFFUSION = Step(StepKind.FINDING, "Effusion")


class Saying(ScriptedEngine):
    """Writes these texts in turn, a character at a time."""

    def __init__(self, *texts):
        super().__init__()
        self.script = list(texts)

    def write(self, prompt, prefix, limits):
        self.calls.append((prompt, prefix))
        yield from self.script.pop(0)[: limits.tokens]


def guide(engine, question="Locate effusion", profile="smolvlm", size=(1000, 500)):
    return guide_for(scripted_model(engine, profile), load_vocabulary(), Image.new("L", size), parse_question(question))


@pytest.mark.parametrize(
    ("question", "answers"),
    [
        (
            "",
            [
                "Differential Diagnoses: [Effusion, Nodule, Pneumothorax]",
                "Effusion ✅",
                "Nodule ❌",
                "Pneumothorax ❌",
                "Effusion",
            ],
        ),
        ("Is there an effusion?", ["Yes"]),
        ("Locate the Nodule", ["Nodule ❌"]),
        ("Which? A) x B) y", ["A) ✅", "B) ❌", "A) ✅"]),
        ("What is that?", ["Text 2 may show it.", "Text 4 may show it."]),
        ("report", ["Text 2 may show it.", "Text 4 may show it."]),
    ],
)
def test_each_kind_of_question_has_its_steps(question, answers):
    assert [checkpoint.answer for checkpoint in read_guided(guide(ScriptedEngine(), question)).checkpoints] == answers


def test_a_box_appears_as_soon_as_it_is_written_and_before_the_verdict():
    drafts = list(guide(Saying(" At (left base [999", " is fluid.</think>")).write(EFFUSION, [], {}))
    first_with_box = next(draft for draft in drafts if draft.boxes)
    assert (first_with_box.think, first_with_box.answer) == ("At (left base)", "")
    assert drafts[-1].think == "At (left base) is fluid." and drafts[-1].probability == 0.8
    assert not any("[" in draft.think or "<" in draft.think for draft in drafts)


def test_a_less_than_sign_is_text_and_endless_text_is_marked_as_shortened():
    *_, checkpoint = guide(Saying(" Nodule <5 mm " + "and on " * 99)).write(EFFUSION, [], {})
    assert checkpoint.think.startswith("Nodule <5 mm and on") and "…" in checkpoint.think


def test_a_probability_is_asked_of_the_images_alone_and_once_for_all_candidates():
    engine, batches = ScriptedEngine(), []
    engine.affirm = lambda pictures, questions: batches.append(questions) or [0.3] * len(questions)
    effusion = read_guided(guide(engine, "")).checkpoints[1]
    assert [len(batch) for batch in batches] == [3] and "think" not in batches[0][0]
    assert effusion.disagrees_with_probability


@pytest.mark.parametrize(
    ("profile", "located", "corners"),
    [
        ("cx-mind", "252.0, 126.0, 504.0, 378.0]", (0.25, 0.25, 0.5, 0.75)),
        ("qwen3-vl", '250, 250, 500, 750], "label": "x"}', (0.25, 0.25, 0.5, 0.75)),
        ("medgemma", "375, 250, 625, 500]", (0.25, 0.25, 0.5, 0.75)),
    ],
)
def test_a_model_that_reasons_without_boxes_is_asked_to_locate_in_its_own_frame(profile, located, corners):
    engine = Saying(" Fluid.</think>", located)
    *_, checkpoint = guide(engine, profile=profile).write(EFFUSION, [], {})
    (box,) = checkpoint.boxes
    assert (box.x1, box.y1, box.x2, box.y2) == pytest.approx(corners)
    assert engine.calls[1][0].pictures == engine.calls[0][0].pictures and "the effusion" in engine.calls[1][0].text


def test_no_box_is_invented_for_a_model_that_gives_none_or_for_an_absent_finding():
    *_, declined = guide(Saying(" Fluid.<a", "I cannot."), profile="cx-mind").write(EFFUSION, [], {})
    *_, absent = guide(Saying(" None.<a"), profile="cx-mind").write(Step(StepKind.FINDING, "Mass"), [], {})
    assert declined.boxes == absent.boxes == ()


def test_an_engine_that_cannot_be_held_to_a_choice_leaves_a_marked_gap():
    engine = ScriptedEngine()
    engine.choose = lambda *_: None
    *_, checkpoint = guide(engine).write(EFFUSION, [], {})
    assert (checkpoint.boxes, checkpoint.verdict, checkpoint.flaw) == ((), None, Flaw.NO_VERDICT)


def test_curv_writes_its_own_sections_and_continues_from_corrected_findings():
    engine = Saying("Opacity.</findings> junk", "Round.</thinking> <impression>A mass.</impression>")
    report = guide(engine, "report", "curv")
    *_, findings = report.write(Step(StepKind.FINDINGS), [], {})
    *_, impression = report.write(Step(StepKind.IMPRESSION), [Checkpoint("", "Two opacities.")], {})
    assert (findings.answer, impression.think, impression.answer) == ("Opacity.", "Round.", "A mass.")
    assert engine.calls[1][1] == "<findings>Two opacities.</findings> <thinking>"


def test_thinkvg_answers_in_its_own_shape_on_its_letterboxed_canvas():
    said = "Wide.</think><response><answer>No.</answer>"
    said += "<location><ref>heart</ref><box>[84, 84, 168, 168]</box></location></response>"
    (checkpoint,) = read_guided(guide(Saying(said), "Is it normal?", "thinkvg")).checkpoints
    (box,) = checkpoint.boxes
    assert checkpoint.verdict == "absent" and (box.x1, box.y1, box.x2, box.y2) == (0.25, 0, 0.5, 0.5)


def test_a_long_text_ends_with_its_sentence_and_not_at_an_abbreviation():
    *_, checkpoint = guide(Saying(" There is fluid at the bases, e.g. here. And more")).write(EFFUSION, [], {})
    assert checkpoint.think.startswith("There is fluid at the bases, e.g. here. (")
