import json
import re

import pytest

from cxmind.reasoning.checkpoints import Flaw
from cxmind.reasoning.outputs.answers import question_in
from cxmind.reasoning.outputs.forms import AmbiguousFrame, BoxFrame, Form
from cxmind.reasoning.outputs.reading import read_output
from cxmind.reasoning.outputs.writing import write_output
from cxmind.reasoning.vocabulary import load_vocabulary

SIZE = (2000, 1000)
YES_NO = "Is there an effusion? Options:\nA) Yes\nB) No"
MARKUP = re.compile(r"[<>*#`]|\\boxed|\bassistant\b|Enclose the|bbox_2d|box_2d|&#")


def read(text, prompt="", frame=None):
    return read_output(text, question_in(prompt), load_vocabulary(), SIZE, Form(frame=frame, prompt=prompt))


def answers(parsed):
    return [one.answer for _, one in parsed.steps if one.answer]


SHAPES = {
    "CX-Mind": (
        "<think>The base is dense.</think> <answer>Differential Diagnoses: [Pleural Effusion, Edema]</answer>\n"
        "<think>Considering Pleural Effusion, the angle is lost.</think> <answer>Pleural Effusion ✅</answer>\n"
        "<think>Considering Edema, the vessels are crisp.</think> <answer>Edema ❌</answer>\n"
        "<think>Summary: fluid on the left.</think> <answer>Pleural Effusion</answer>",
        "",
        ["Differential Diagnoses: [Effusion, Edema]", "Effusion ✅", "Edema ❌", "Pleural Effusion"],
    ),
    "NV-Reason": (
        "<think>The film is adequate.\n\nThere is a left pleural effusion.\n\nNo pneumothorax.</think>"
        "<answer> Pleural Effusion </answer>",
        "",
        ["Effusion ✅", "Pneumothorax ❌", "Pleural Effusion"],
    ),
    "ChestX-Reasoner": (
        f"system\nHelp.\nuser\n{YES_NO}\n<think></think><answer></answer>\nassistant\n"
        "<think> The angles are sharp. </think> <answer> B </answer>",
        YES_NO,
        ["No"],
    ),
    "CheXOne": ("The angle is lost.\n\n$$\\boxed{A}$$", YES_NO, ["Yes"]),
    "GPT-4o": ("### Steps\n1. **Angles:** lost.\n\n**Final Answer:** ✅ **A) Yes**", YES_NO, ["Yes"]),
    "CheXagent": ("B) No", YES_NO, ["No"]),
    "MedGemma": ("<unused94>thought\nThe angle is lost.<unused95>Yes, there is.", YES_NO, ["Yes"]),
    "Qwen thinking": ("The angles are **sharp**.</think>\n\nThe answer is B.", YES_NO, ["No"]),
    "CURV": (
        "<findings>Fluid.</findings> <thinking>It layers.</thinking> <impression>Effusion.</impression>",
        "Write a report.",
        ["Fluid.", "Effusion."],
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_gives_steps_without_markup_and_is_written_back_in_that_shape(name):
    text, prompt, expected = SHAPES[name]
    parsed = read(text, prompt)
    assert answers(parsed) == expected
    assert not MARKUP.search(" ".join(one.think for _, one in parsed.steps))
    again = read(write_output(parsed.steps, question_in(prompt), parsed.form, parsed.form.frame_of(*SIZE)), prompt)
    assert (answers(again), again.form.layout) == (expected, parsed.form.layout)


@pytest.mark.parametrize(
    ("text", "frame", "corners"),
    [
        ("<|ref|>effusion<|/ref|><|box|>(50,60),(75,80)<|/box|>", None, (0.5, 0.6, 0.75, 0.8)),
        ("An effusion lies at [0.5, 0.6, 0.75, 0.8].", None, (0.5, 0.6, 0.75, 0.8)),
        ('```json\n[{"bbox_2d": [500, 600, 750, 800], "label": "effusion"}]\n```', "thousand", (0.5, 0.6, 0.75, 0.8)),
        ('[{"bbox_2d": [994, 504, 1491, 756], "label": "effusion"}]', "resized", (0.5, 0.5, 0.75, 0.75)),
        (
            'Final Answer: ```json[{"box_2d": [550, 500, 650, 750], "label": "effusion"}]```',
            None,
            (0.5, 0.6, 0.75, 0.8),
        ),
        ("<obj>There is an effusion.<box><x49><y59><x99><y79></box></obj>", "maira", (0.4975, 0.595, 0.7475, 0.795)),
        (
            "<think>An effusion [168, 168, 252, 210] is seen.</think><response><answer>Effusion</answer></response>",
            "thinkvg",
            (0.5, 0.5, 0.75, 0.75),
        ),
    ],
)
def test_a_box_lands_on_the_right_pixels_of_a_wide_film(text, frame, corners):
    parsed = read(text, frame=frame and BoxFrame(frame))
    (box,) = {box for step, one in parsed.steps for box in one.boxes if step.subject == "Effusion"}
    assert (box.x1, box.y1, box.x2, box.y2) == pytest.approx(corners, abs=1e-3)
    assert not MARKUP.search(" ".join(one.think for _, one in parsed.steps))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. Check for air bronchograms. This is a sign of consolidation.\n2. Look at the heart.", []),
        ("Both lungs should be examined for masses.", []),
        ("Assess the lungs. In this film there is a mass.", ["Mass ✅"]),
        (
            "There is an opacity, which could indicate effusion or edema.",
            ["Lung Opacity ✅", "Effusion ❓", "Edema ❓"],
        ),
        ("There is no lucency, which could indicate pneumothorax.", []),
    ],
)
def test_a_step_gets_only_the_verdict_that_its_words_give_on_this_film(text, expected):
    assert sorted(
        answers(read(f"<think>{text}</think><answer>B</answer>", "Is it normal? A) Yes B) No"))[:-1]
    ) == sorted(expected)


def test_a_frame_is_never_guessed():
    with pytest.raises(AmbiguousFrame):
        read('[{"bbox_2d": [500, 600, 750, 800], "label": "effusion"}]')


@pytest.mark.parametrize(
    "text",
    [
        "I cannot view images. Ask a radiologist.",
        "Look at the bases.\n- If they are hazy, the answer is A) Yes.\n- If not, ask again.",
        'You can decide if the answer is "Yes" or "No."',
        "It might be an effusion, or it might not.",
        "Options:\nA) Yes\nB) No",
    ],
)
def test_an_output_that_states_no_answer_is_marked(text):
    final = read(text, YES_NO).final
    assert (final.verdict, final.flaw) == (None, Flaw.NO_VERDICT)


def test_real_outputs_show_no_markup_and_a_tagged_answer_is_always_the_one_read(shared):
    tagged = 0
    for file in (shared / "model_outputs").glob("*/*.json"):
        for row in (row for row in json.loads(file.read_text())[:60] if row["pred"].strip()):
            parsed = read(row["pred"], row["question"])
            assert not MARKUP.search(" ".join(f"{one.think} {one.answer}" for _, one in parsed.steps)), row["pred"]
            if letter := re.search(r"<answer>\s*([AB])\b[^<]*</answer>\s*$", row["pred"]):
                assert parsed.final.answer == {"A": "Yes", "B": "No"}[letter[1]]
                tagged += 1
    assert tagged > 100
