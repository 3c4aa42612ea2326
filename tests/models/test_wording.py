"""Wording does not change the diagnosis."""

import pytest

from cxmind.cases.importing import SAMPLE
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.tracing import read_whole, request_for
from cxmind.reasoning.checkpoints import Flaw, Verdict
from cxmind.reasoning.questions import parse_question
from cxmind.reasoning.vocabulary import load_vocabulary
from tests.support.scripted import ScriptedEngine, scripted_model

VOCABULARY = load_vocabulary()
ANYWHERE = ("Locate the {}", "Where is the {}?", "Is there a {}?", "Any signs of {} on this X-ray?", "Can you see {}?")
PLACED = (
    "Locate the left {}",
    "Where is the right apical {}?",
    "Is there a right-sided {}?",
    "Is there {} in the left lower zone?",
    "Does the film show bilateral {}?",
)


def answer(model, film, text):
    return read_whole(model, request_for(VOCABULARY, film, parse_question(text))).checkpoints


@pytest.fixture(scope="module")
def model(starter):
    return open_model(ModelOptions(device="cpu"), None, print)


def check_paraphrases(model, film, name, wordings):
    plain, *others = (answer(model, film, text.format(name))[0] for text in wordings)
    for other, text in zip(others, wordings[1:], strict=True):
        allowed = {plain.verdict, *([Verdict.UNSURE] if text in PLACED and plain.verdict is Verdict.PRESENT else [])}
        assert other.verdict in allowed and other.probability == pytest.approx(plain.probability, abs=0.01), text
    assert plain.think.count("closest match") == (plain.verdict is Verdict.ABSENT)
    return plain.verdict


def test_the_starter_gives_one_figure_however_it_is_asked(model):
    check_paraphrases(model, render(read_file(SAMPLE)), "pneumothorax", (ANYWHERE[0], ANYWHERE[3], *PLACED[::3]))


@pytest.mark.slow
def test_it_does_so_for_every_wording_on_real_films(model, shared):
    films = sorted(next(shared.glob("cxr/**/00000002_000.jpg")).parent.glob("*.jpg"))[:3]
    names = ("pneumothorax", "pleural effusion", "lung opacity")
    found = {
        check_paraphrases(model, render(read_file(film)), name, ANYWHERE + PLACED) for film in films for name in names
    }
    assert found == {Verdict.PRESENT, Verdict.ABSENT}


@pytest.mark.parametrize(
    "text",
    [
        "What is the most striking abnormality?",
        "Is there a fracture?",
        "Is there no pneumothorax?",
        "Locate the liver",
        "Is the effusion large?",
        "How old is the patient? A) young B) old",
        "Which is not present? A) Mass B) Edema",
    ],
)
def test_the_starter_says_when_it_was_not_trained_for_a_question(model, text):
    checkpoints = answer(model, render(read_file(SAMPLE)), text)
    assert {(one.flaw, one.probability) for one in checkpoints} == {(Flaw.DECLINED, None)}


def test_with_any_model_a_place_is_no_likelier_than_anywhere():
    engine = ScriptedEngine()
    engine.affirm = lambda _, questions: [0.99 if "left" in question else 0.05 for question in questions]
    found = [
        answer(scripted_model(engine), render(read_file(SAMPLE)), text.format("mass"))[0] for text in ANYWHERE + PLACED
    ]
    assert {one.probability for one in found} == {0.05}
