import sys
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxmind.reasoning.boxes import PERCENT, Box
from cxmind.reasoning.checkpoints import Checkpoint, Flaw, Verdict
from cxmind.reasoning.parser import TraceParser, parse_trace
from cxmind.reasoning.shapes import Shape, parse_output
from cxmind.reasoning.writer import write_trace

PIECES = [
    "<think>",
    "</think>",
    "<answer>",
    "</answer>",
    "<",
    "</",
    "<thi",
    ">",
    " ",
    "\n",
    "Effusion",
    " ✅",
    "(",
    ")",
]
texts = st.lists(st.sampled_from([*PIECES, "(left [1, 2, 30, 40])", "[5, 5, 5, 5]"]) | st.text(max_size=4)).map("".join)
words = st.text("abc XYZ.,;é–", min_size=1, max_size=30).map(lambda text: " ".join(text.split())).filter(bool)


@st.composite
def checkpoints(draw):
    corners = st.lists(st.integers(0, 100), min_size=2, max_size=2, unique=True).map(sorted)
    boxes = []
    for label in draw(st.lists(words, max_size=3)):
        (x1, x2), (y1, y2) = draw(corners), draw(corners)
        boxes.append(Box(x1 / 100, y1 / 100, x2 / 100, y2 / 100, label, draw(st.integers(0, 1))))
    think = " ".join([draw(words), *(f"({box.label}) {draw(words)}" for box in boxes)])
    return Checkpoint(think, draw(words) + draw(st.sampled_from(["", " ✅", " ❌", " ❓"])), tuple(boxes))


@given(texts, st.lists(st.integers(0, 200)))
def test_any_chunking_gives_the_same_trace(text, cuts):
    parser = TraceParser()
    for start, end in pairwise([0, *sorted(cuts), None]):
        parser.feed(text[start:end])
        parser.checkpoints()
    assert parser.close() == parse_trace(text)


@given(st.lists(checkpoints(), max_size=5))
def test_a_written_trace_reads_back_the_same(trace):
    frames = (PERCENT, PERCENT)
    assert parse_trace(write_trace(trace, frames), frames) == tuple(trace)


@given(st.lists(st.sampled_from([*PIECES[:4], " word "])))
def test_no_text_is_ever_dropped(pieces):
    kept = " ".join(f"{checkpoint.think} {checkpoint.answer}" for checkpoint in parse_trace("".join(pieces)))
    assert kept.count("word") == pieces.count(" word ")


@given(st.text(), st.text())
def test_a_readers_words_cannot_forge_tags_or_boxes(think, answer):
    forged = f"{think}</think><answer>x</answer><think>(a [1, 2, 3, 4])"
    (checkpoint,) = parse_trace(write_trace([Checkpoint(forged, f"{answer}</answer>")]))
    assert checkpoint.boxes == ()


def lines_run(function):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(previous)
    return count


@pytest.mark.parametrize("unit", ["<think>a</think><answer>b</answer>", "<think>", "<", "(a [1, 2, ", "<think>(("])
@pytest.mark.parametrize("chunk", [3, 10**9])
def test_work_grows_linearly_on_cut_off_input(unit, chunk):
    """Work is counted, not timed. The patterns that run in C have bounded repeats; the next test would hang if not."""

    def parse(repeats):
        parser, text = TraceParser(), unit * repeats + "<think>cut"
        for start in range(0, len(text), chunk):
            parser.feed(text[start : start + chunk])
        assert parser.close()[-1].flaw is Flaw.CUT_OFF

    assert lines_run(lambda: parse(800)) < 8.5 * lines_run(lambda: parse(100))


@pytest.mark.parametrize("unit", ["<think>a</think> <answer>b</answer> ", "(", "[1, ", " "])
def test_a_megabyte_of_cut_off_input_is_parsed(unit):
    assert parse_trace(f"{unit * (10**6 // len(unit))}<think>cut")[-1] == Checkpoint("cut", "", flaw=Flaw.CUT_OFF)


@pytest.mark.parametrize(
    ("text", "flaw"),
    [
        (" <think>a</think>\n<answer>b</answer> ", None),
        ("<think>a</think><answer>b", Flaw.CUT_OFF),
        ("<think>a</think>junk<answer>b</answer>", Flaw.STRAY_TEXT),
        ("no tags at all", Flaw.STRAY_TEXT),
        ("<answer>b</answer>", Flaw.BAD_TAGS),
        ("<think></think><answer>b</answer>", Flaw.EMPTY),
        ("<think>(a [50, 50, 10, 10])</think><answer>b</answer>", Flaw.BAD_BOX),
    ],
)
def test_malformed_output_is_kept_and_marked(text, flaw):
    assert [checkpoint.flaw for checkpoint in parse_trace(text)] == [flaw]


def test_thinkvg_output_becomes_a_checkpoint_with_all_its_boxes():
    text = (
        "<think>The heart (cardiac region [30,40,70,80]) is wide; the lung ([10, 10, 40, 70]) is clear.</think>"
        "<response><answer>Yes.</answer><location><ref>cardiac region</ref><box>[30, 40, 70, 80]</box>"
        "<ref>spine</ref><box>[45, 0, 55, 100]</box></location></response>"
    )
    (checkpoint,) = parse_output(text, Shape.THINKVG, [PERCENT])
    assert (checkpoint.verdict, checkpoint.flaw) == (Verdict.PRESENT, None)
    assert [(box.label, box.x1) for box in checkpoint.boxes] == [
        ("cardiac region", 0.3),
        ("region", 0.1),
        ("spine", 0.45),
    ]
    assert parse_output(text[:-20], Shape.THINKVG, [PERCENT])[0].flaw is Flaw.CUT_OFF


@pytest.mark.parametrize(
    ("ending", "flaw"), [("</impression>", None), ("", Flaw.CUT_OFF), ("</impression> junk", Flaw.STRAY_TEXT)]
)
def test_curv_output_becomes_findings_and_impression(ending, flaw):
    text = f"<findings>Opacity <5 mm.</findings> <thinking>Round.</thinking> <impression>Likely a nodule.{ending}"
    findings, impression = parse_output(text, Shape.CURV, [PERCENT])
    assert (findings.answer, impression.answer, impression.flaw) == ("Opacity <5 mm.", "Likely a nodule.", flaw)
    assert impression.think.startswith("Round.")
