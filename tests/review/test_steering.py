"""What a correction means."""

import pytest

from cxmind.errors import Conflict, InvalidInput
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import parse_question
from cxmind.review.acts import Reason

BOX = Box(0.6, 0.6, 0.9, 0.9, "left base")


def test_a_flipped_verdict_re_steers_the_rest_from_the_corrected_prefix(desk):
    first = desk.open().review.reading
    argued = desk.entry("Effusion").checkpoint.think
    desk.do("reject", "Effusion")
    assert desk.answers[1:] == ["Effusion ❌", "Nodule ❌", "Pneumothorax ❌"]

    assert desk.run().answers[1:] == ["Effusion ❌", "Nodule ❌", "Pneumothorax ❌", "No Finding"]
    prefix = desk.engine.calls[-1][1]
    assert "Effusion ❌" in prefix and argued.split(" (")[0] not in prefix
    assert desk.entry("Effusion").contradicted and desk.entry("Effusion").checkpoint.probability is None
    assert desk.entry("Nodule") in first.trace.linked and desk.entry("summary") not in first.trace.linked
    assert desk.review.first == first


def test_decided_later_checkpoints_are_kept_and_follow_their_finding(desk):
    desk.open().do("accept", "Pneumothorax")
    kept = desk.entry("Pneumothorax")
    desk.do("correct", "differential", candidates=("ptx", "Mass"))
    assert desk.run().answers[1:3] == ["Pneumothorax ❌", "Mass ❌"]
    assert desk.entry("Pneumothorax") == kept and desk.review.decision_on(kept).action == "accept"


def test_the_final_answer_agrees_with_the_verdicts_even_after_it_was_accepted(desk):
    desk.open().accept_rest().do("unsure", "Nodule")
    desk.do("add", finding=Finding("rib fracture", "left"), boxes=(BOX,))
    assert desk.run().answers[-2:] == ["Fracture (left) ✅", "Effusion, Fracture, Nodule ❓"]
    assert desk.review.undecided == [desk.entry("summary")]
    with pytest.raises(InvalidInput, match="follows the verdicts"):
        desk.do("correct", "summary", answer="Mass")


def test_a_decision_on_a_replaced_checkpoint_is_refused(desk):
    stale = desk.open().entry("summary")
    desk.do("reject", "Effusion")
    desk.run().entry = lambda _: stale
    with pytest.raises(Conflict, match="replaced"):
        desk.do("accept", "summary")


def test_undo_restores_the_parent_reading_and_keeps_the_record(desk):
    desk.open().do("accept", "differential")
    parent = desk.review.reading
    desk.do("reject", "Effusion")
    desk.run().do("undo")
    assert desk.review.reading == parent
    desk.do("undo")
    assert desk.review.standing == []
    assert [decision.action for decision in desk.review.decisions] == ["accept", "reject", "undo", "undo"]
    with pytest.raises(Conflict, match="nothing to undo"):
        desk.do("undo")


@pytest.mark.parametrize(
    ("action", "name", "edit", "reason"),
    [
        ("reject", "Effusion", {}, "false finding"),
        ("reject", "Nodule", {}, "missed finding"),
        ("correct", "Effusion", {"boxes": (BOX,)}, "wrong place"),
        ("correct", "Effusion", {"finding": Finding("Effusion", severity="severe")}, "wrong severity"),
        ("correct", "Effusion", {"think": "A meniscus."}, "faulty reasoning"),
    ],
)
def test_the_reason_is_inferred_and_can_be_changed(desk, action, name, edit, reason):
    desk.open().do(action, name, **edit)
    assert desk.review.decision_on(desk.entry(name)).reason == reason
    desk.do("explain", name, reason=Reason.FAULTY_REASONING, matters=True)
    decision = desk.review.decision_on(desk.entry(name))
    assert (decision.action, decision.reason, decision.matters) == (action, "faulty reasoning", True)


def test_a_box_beside_the_models_own_is_a_missed_lesion(desk):
    desk.open().do("correct", "Effusion", boxes=(*desk.entry("Effusion").checkpoint.boxes, BOX))
    assert desk.review.decision_on(desk.entry("Effusion")).reason == "missed finding"


def test_rewritten_reasoning_is_not_contradicted(desk):
    desk.open().do("correct", "Effusion", verdict=Verdict.ABSENT, think="Sharp angles.")
    assert not desk.entry("Effusion").contradicted
    assert "Effusion: Sharp angles." in desk.run().engine.calls[-1][1]


def test_rejecting_free_text_strikes_it_from_what_the_model_reads(desk):
    desk.open(question=parse_question("report")).do("reject", "findings")
    assert desk.run().engine.calls[-2][1] == "<think>Summary:"


def test_a_single_choice_keeps_one_answer_and_a_multiple_choice_several(desk):
    desk.open(question=parse_question("Which? A) PA B) AP C) Lateral"))
    assert desk.answers == ["A) ✅", "B) ❌", "C) ❌", "A) ✅"]
    desk.do("reject", "C)")
    assert desk.run().answers == ["A) ❌", "B) ❌", "C) ✅", "C) ✅"]
    assert desk.open(question=parse_question("Select all. A) x B) y C) z")).answers[-1] == "A) ✅, B) ✅"


def test_accept_all_is_stored_as_such_and_only_for_what_was_on_screen(desk):
    desk.open().do("accept_all", "differential", "Effusion")
    assert [decision.action for decision in desk.review.standing] == ["accept_all"] * 2
    assert len(desk.review.undecided) == 3


def test_a_box_on_an_image_that_the_case_lacks_is_refused(desk):
    with pytest.raises(InvalidInput, match="image that this reading does not have"):
        desk.open().do("correct", "Effusion", boxes=(Box(0, 0, 1, 1, image=1),))


def test_a_second_lesion_joins_the_first_and_a_typed_side_is_understood(desk):
    other = Box(0.1, 0.1, 0.2, 0.2, "right apex")
    desk.open().do("add", finding=Finding("right lung nodule"), think="Spiculated.", boxes=(other,))
    desk.do("add", finding=Finding("Nodule", "left"), think="A smaller one.", boxes=(BOX,))
    nodule = desk.entry("Nodule").checkpoint
    assert (nodule.answer, nodule.think, nodule.boxes) == (
        "Nodule (bilateral) ✅",
        "Spiculated. A smaller one.",
        (other, BOX),
    )
    with pytest.raises(InvalidInput, match="mark it absent"):
        desk.do("add", finding=Finding("no pneumothorax"))
