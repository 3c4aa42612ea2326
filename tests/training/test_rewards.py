"""The rewards, with a test for each bug in CX-Mind's released reward code. The rest of the thirteen are in
test_grpo.py (11) and evaluation/test_evaluate.py (13)."""

from dataclasses import replace

import pytest

from cxmind.reasoning.context import Context
from cxmind.reasoning.parser import parse_trace
from cxmind.reasoning.questions import parse_question
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation.answers import align
from evaluation.metrics import bleu_1
from training.data.examples import Example, Origin, Target, Weights
from training.recipes import RewardSettings
from training.rewards.gate import Gate
from training.rewards.process import steps_reward, think_reward
from training.rewards.reports import Sections, accuracy_reward, coherence_reward
from training.rewards.total import batch_totals, rewards_of

VOCABULARY, SETTINGS = load_vocabulary(), RewardSettings()


def trace(*steps):
    """Each step is an answer, or its reasoning and its answer."""
    pairs = (step if isinstance(step, tuple) else ("words", step) for step in steps)
    return "".join(f"<think>{think}</think> <answer>{answer}</answer>\n" for think, answer in pairs)


def gold(question, text, absent=()):
    asked = parse_question(question)
    written = align(parse_trace(text), asked, VOCABULARY)
    targets = tuple(Target(step, one, Weights(1, bool(one.boxes), 1)) for step, one in written.items())
    return Example("gold", Origin.PUBLISHED, "1", Context(()), asked, targets, absent)


CHOICE_STEPS = (("no fluid", "A) ❌"), ("no air", "B) ❌"), ("a round mass", "C) ✅"), ("so a mass", "C) ✅"))
CHOICE = gold("Which? A) Effusion B) Pneumothorax C) Mass", trace(*CHOICE_STEPS))
OPEN_STEPS = (
    ("a first look", "Differential Diagnoses: [Edema, Effusion, Mass]"),
    ("hazy vessels", "Edema ✅"),
    ("blunt angle", "Effusion ✅"),
    ("nothing round", "Mass ❌"),
    ("fluid overload", "Edema, Effusion"),
)
OPEN = gold("", trace(*OPEN_STEPS), absent=("Nodule",))


def rewards(text, against, **settings):
    return rewards_of(parse_trace(text), against, VOCABULARY, replace(SETTINGS, **settings))


def steps(against, *written):
    return steps_reward(parse_trace(trace(*written)), against, VOCABULARY)


@pytest.mark.parametrize(("steps", "against"), [(CHOICE_STEPS, CHOICE), (OPEN_STEPS, OPEN)], ids=["closed", "open"])
def test_the_gold_trace_earns_everything_on_closed_and_open_questions_alike(steps, against):
    totals, _ = batch_totals([rewards(trace(*steps), against)], Gate(), SETTINGS)
    assert totals == [pytest.approx(0.2 + 0.8 + 1 + 0.2)]


@pytest.mark.parametrize(
    ("answer", "right"), [("Answer: C", 1), ("The answer is C.", 1), ("The answer is B", 0), ("c)", 1)]
)
def test_a_letter_is_not_taken_from_inside_a_word(answer, right):
    assert rewards(trace(answer), CHOICE).final == right


@pytest.mark.parametrize(
    ("answer", "right"), [("No", 1), ("no.", 1), ("No, it is clear", 1), ("Yes", 0), ("Nodule", 0)]
)
def test_yes_and_no_can_be_scored(answer, right):
    assert rewards(trace(answer), gold("Is there fluid?", trace("No"))).final == right


def test_a_long_cut_off_trace_is_scored_at_all():
    assert rewards(trace(*["C) ✅"] * 2000) + "<think>cut", CHOICE).outcome == 0


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        (" " + trace("C)"), 1),
        (trace(("", "C)")), 0),
        (trace(("a", " ")), 0),
        (trace(("a <think> b", "C)")), 0),
        (trace("A) ❌") + "junk" + trace("C)"), 0),
        ("", 0),
    ],
)
def test_the_format_check_is_strict_but_allows_white_space(text, valid):
    assert rewards(text, CHOICE).format == valid


def test_reasoning_is_compared_with_the_gold_on_the_same_finding():
    def think(*middle):
        return think_reward(parse_trace(trace(OPEN_STEPS[0], *middle, OPEN_STEPS[-1])), OPEN, VOCABULARY, 0.3)

    assert think(*OPEN_STEPS[3:0:-1]) == pytest.approx(1)
    assert think(("a first look", "Edema ✅"), ("fluid overload", "Effusion ✅"), OPEN_STEPS[3]) == pytest.approx(3 / 5)


def test_no_bonus_is_paid_on_a_wrong_answer_or_a_bad_format():
    assert rewards(trace("B) ❌"), CHOICE).process == rewards(trace(*CHOICE_STEPS) + "junk", CHOICE).process == 0


def test_the_bonus_needs_every_step_once_and_a_final_answer_that_follows():
    assert steps(CHOICE, "C) ✅") == steps(CHOICE, "A) ❌", "A) ❌", "C) ✅", "C) ✅") == 0
    assert steps(CHOICE, "A) ❌", "B) ❌", "C) ✅", "B) ✅") == 0
    assert steps(OPEN, "[Dragon pox]", "Dragon pox ❌", "Edema, Effusion") == 0
    assert steps(OPEN, "[Edema]", "Edema ✅", "Edema, Effusion") == 0
    assert steps(OPEN, "[Edema, Mass]", "Edema ✅", "Effusion ✅", "Edema, Effusion") == 0
    assert steps(OPEN, "[Edema, Effusion, Nodule]", "Effusion ✅", "Nodule ❌", "Edema ✅", "Edema, Effusion") == 1


def test_the_final_mark_counts():
    assert rewards(trace("C) ❌"), CHOICE).final == 0


@pytest.mark.parametrize(
    "answer", ["Edema, Effusion.", "[Effusion; edema]", "Edema ✅, Effusion ✅", "pulmonary oedema\npleural effusions"]
)
def test_punctuation_marks_and_synonyms_still_match(answer):
    assert rewards(trace(answer), OPEN).final == 1


def test_words_are_split_on_any_white_space():
    assert bleu_1("a  round\nmass.", "a round mass .") == 1


def test_an_unknown_finding_is_not_judged_but_an_absent_or_invented_one_is_wrong():
    assert [rewards(trace(f"Edema, Effusion, {name}"), OPEN).final for name in ("Hernia", "Nodule", "Pox")] == [
        1,
        0.8,
        0.8,
    ]


def test_contradicted_reasoning_is_no_reference():
    masked = replace(CHOICE, targets=tuple(replace(t, weights=Weights(answer=1)) for t in CHOICE.targets))
    assert rewards(trace(*CHOICE_STEPS), masked).process == pytest.approx(0.2)


def test_process_rewards_are_paid_only_when_the_batch_beats_its_moving_average():
    batch = [rewards(trace(*CHOICE_STEPS), CHOICE), rewards(trace("B)"), CHOICE)]
    paid = [batch_totals(batch, Gate(average), SETTINGS) for average in (0.4, 0.5)]
    assert [totals for totals, _ in paid] == [pytest.approx([2.2, 0.2]), pytest.approx([1.0, 0.2])]
    assert [gate.average for _, gate in paid] == [0.42, 0.5]
    assert batch_totals(batch, Gate(0.9), replace(SETTINGS, gate=False))[0][0] == pytest.approx(2.2)
    assert rewards(trace("B)"), CHOICE, format_weight=0.1).outcome == 0.1


def test_adaptive_weights_pay_more_on_a_harder_kind_of_question():
    batch, adaptive = [rewards(trace(*CHOICE_STEPS), CHOICE)], replace(SETTINGS, adaptive=True)
    hard, easy = (batch_totals(batch, Gate(0, {"single_choice": level}), adaptive)[0][0] for level in (0.25, 0.75))
    assert (hard, easy) == pytest.approx((1 + 1.2 * 1.5, 1 + 1.2 * 0.5))


@pytest.mark.parametrize(
    ("boxes", "earned"),
    [("(a [0, 0, 45, 50])", 0.2), ("(a [0, 0, 30, 50])", 0), ("(a [0, 0, 50, 50]) (b [1, 1, 9, 9])", 0)],
)
def test_grounding_needs_the_same_number_of_boxes_and_enough_overlap(boxes, earned):
    located = gold("Locate Mass", trace(("here (a [0, 0, 50, 50])", "Mass ✅")))
    assert rewards(trace((f"see {boxes}", "Mass ✅")), located).outcome == pytest.approx(1 + earned)


REPORT = Sections(
    "There is a likely left pleural effusion. No pneumothorax is seen.", "Possible pneumonia with effusion."
)


def test_report_accuracy_knows_negations_and_hedges():
    denied = replace(REPORT, findings="There is no left pleural effusion. A pneumothorax is seen.")
    certain = replace(REPORT, impression="Pneumonia with effusion.")
    scores = [accuracy_reward(report, REPORT, VOCABULARY) for report in (REPORT, certain, denied, Sections("", "x"))]
    assert scores == sorted(set(scores), reverse=True) and (scores[0], scores[-1]) == (1, 0)


def test_copying_does_not_maximise_coherence():
    copied = f"{REPORT.findings} {REPORT.impression}"
    reasoned = "The blunt angle means effusion, and the opacity above it fits pneumonia. I find no pneumothorax."
    padded = copied + " Let me think about this some more and then some more again, step by step."
    own, *pasted = (coherence_reward(replace(REPORT, thinking=text), VOCABULARY) for text in (reasoned, copied, padded))
    assert own > 0.7 and pasted == [0, 0]
