from dataclasses import replace

import pytest
from PIL import Image

from cxmind.models.tracing import read_whole, request_for
from cxmind.reasoning.checkpoints import Checkpoint, Flaw
from cxmind.reasoning.questions import parse_question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.vocabulary import load_vocabulary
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


def asked(question):
    return request_for(load_vocabulary(), Image.new("L", (1000, 500)), parse_question(question))


def whole(engine, question, profile="smolvlm"):
    return read_whole(scripted_model(engine, profile), asked(question))


def drafts_of(engine, step=EFFUSION, question="Locate effusion", profile="smolvlm", written=None):
    request = replace(asked(question), step=step, written=written or {}, spoken=written or {})
    return [steps[step] for steps in scripted_model(engine, profile).write(request)]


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
    assert [checkpoint.answer for checkpoint in whole(ScriptedEngine(), question).checkpoints] == answers


def test_a_box_appears_as_soon_as_it_is_written_and_before_the_verdict():
    drafts = list(drafts_of(Saying(" At (left base [999", " is fluid.</think>")))
    first_with_box = next(draft for draft in drafts if draft.boxes)
    assert (first_with_box.think, first_with_box.answer) == ("At (left base)", "")
    assert drafts[-1].think == "At (left base) is fluid." and drafts[-1].probability == 0.8
    assert not any("[" in draft.think or "<" in draft.think for draft in drafts)


def test_a_less_than_sign_is_text_and_endless_text_is_marked_as_shortened():
    *_, checkpoint = drafts_of(Saying(" Nodule <5 mm " + "and on " * 99))
    assert checkpoint.think.startswith("Nodule <5 mm and on") and "…" in checkpoint.think


def test_a_probability_is_asked_of_the_images_alone_and_once_for_all_candidates():
    engine, batches = ScriptedEngine(), []
    engine.affirm = lambda pictures, questions: batches.append(questions) or [0.3] * len(questions)
    effusion = whole(engine, "").checkpoints[1]
    assert [len(batch) for batch in batches] == [3] and "think" not in batches[0][0]
    assert effusion.disagrees_with_probability


@pytest.mark.parametrize(
    ("profile", "located", "corners"),
    [
        ("cx-mind", "252.0, 126.0, 504.0, 378.0]", (0.25, 0.25, 0.5, 0.75)),
        ("qwen3-vl", '250, 250, 500, 750], "label": "x"}', (0.25, 0.25, 0.5, 0.75)),
    ],
)
def test_a_model_that_reasons_without_boxes_is_asked_to_locate_in_its_own_frame(profile, located, corners):
    engine = Saying(" Fluid.</think>", located)
    *_, checkpoint = drafts_of(engine, profile=profile)
    (box,) = checkpoint.boxes
    assert (box.x1, box.y1, box.x2, box.y2) == pytest.approx(corners)
    assert engine.calls[1][0].pictures == engine.calls[0][0].pictures and "the effusion" in engine.calls[1][0].text


def test_no_box_is_invented_for_a_model_that_gives_none_or_for_an_absent_finding():
    *_, declined = drafts_of(Saying(" Fluid.<a", "I cannot."), profile="cx-mind")
    *_, absent = drafts_of(Saying(" None.<a"), Step(StepKind.FINDING, "Mass"), "Locate mass", "cx-mind")
    assert declined.boxes == absent.boxes == ()


def test_an_engine_that_cannot_be_held_to_a_choice_leaves_a_marked_gap():
    engine = ScriptedEngine()
    engine.choose = lambda *_: None
    *_, checkpoint = drafts_of(engine)
    assert (checkpoint.boxes, checkpoint.verdict, checkpoint.flaw) == ((), None, Flaw.NO_VERDICT)


def test_curv_writes_its_own_sections_and_continues_from_corrected_findings():
    engine = Saying("Opacity.</findings> junk", "Round.</thinking> <impression>A mass.</impression>")
    *_, findings = drafts_of(engine, Step(StepKind.FINDINGS), "report", "curv")
    *_, impression = drafts_of(
        engine, Step(StepKind.IMPRESSION), "report", "curv", {Step(StepKind.FINDINGS): Checkpoint("", "Two opacities.")}
    )
    assert (findings.answer, impression.think, impression.answer) == ("Opacity.", "Round.", "A mass.")
    assert engine.calls[1][1] == "<findings>Two opacities.</findings> <thinking>"


def test_thinkvg_answers_in_its_own_shape_on_its_letterboxed_canvas():
    said = "Wide.</think><response><answer>No.</answer>"
    said += "<location><ref>heart</ref><box>[84, 84, 168, 168]</box></location></response>"
    (checkpoint,) = whole(Saying(said), "Is it normal?", "thinkvg").checkpoints
    (box,) = checkpoint.boxes
    assert checkpoint.verdict == "absent" and (box.x1, box.y1, box.x2, box.y2) == (0.25, 0, 0.5, 0.5)


def test_a_long_text_ends_with_its_sentence_and_not_at_an_abbreviation():
    *_, checkpoint = drafts_of(Saying(" There is fluid at the bases, e.g. here. And more"))
    assert checkpoint.think.startswith("There is fluid at the bases, e.g. here. (")
