"""Learning at signing, and corrections that carry."""

from copy import copy

import numpy as np
import pytest

from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role
from cxmind.cases.editing import erase_patient
from cxmind.cases.records import Split
from cxmind.cases.store.worklist import assign
from cxmind.cases.table import CaseRow
from cxmind.models.adapting import ScoredCase, adapt
from cxmind.models.calibration import Calibration, Curve, sigmoid
from cxmind.review.learning import learn, learning_status, set_learning
from cxmind.review.store.scored_cases import latest_scored_cases
from tests.support.scripted import Desk, ScriptedEngine, add_case, scripted_model, scripted_pair
from training.data.reviews import gather


def steered_desk(workspace, user, curves):
    """The scripted engine gives an effusion 0.8, and all else 0.1."""
    model = scripted_model(ScriptedEngine())
    return Desk(workspace, user, model.engine, scripted_pair(Calibration(curves, 30, True), model.engine))


@pytest.fixture
def desk(workspace, user):
    return steered_desk(workspace, user, dict.fromkeys(("Effusion", "Atelectasis", "Mass"), Curve()))


def teach(desk, count, split=Split.TRAIN):
    """This reader always sees atelectasis."""
    for _ in range(count):
        desk.open(add_case(desk.workspace, desk.user, CaseRow(split=split)))
        if desk.entry("Atelectasis").checkpoint.verdict == "absent":
            desk.do("reject", "Atelectasis")
        desk.accept_rest().do("sign")
        learn(desk.workspace)


def test_signed_reviews_change_the_next_case_until_it_is_turned_off_or_they_are_erased(desk, workspace, user):
    set_learning(workspace, user, is_on=True)
    teach(desk, 2, Split.TEST)
    assert learning_status(workspace).cases == 0
    teach(desk, 4)
    assert not learning_status(workspace).is_serving, "it has not yet been tried on enough cases"
    on_screen = desk.open().review
    teach(desk, 12)
    status = learning_status(workspace)
    assert status.is_serving and status.score > status.parents_score
    assert desk.open().review.reading.model_version == status.name and "Atelectasis ✅" in desk.answers
    assert desk.open(on_screen.case_id).review.reading == on_screen.reading
    erase_patient(workspace, user, 3)
    learn(workspace)
    assert learning_status(workspace).cases == 15 and workspace.value("SELECT count(*) FROM adaptations") == 1
    set_learning(workspace, user, is_on=False)
    assert desk.open().review.reading.model_version == "scripted" and "Atelectasis ❌" in desk.answers


def test_a_reader_who_accepts_what_a_colleague_corrects_teaches_nothing_until_they_take_care(
    desk, workspace, user, cxmind
):
    other = copy(desk)
    other.user = ensure_user(workspace, "Hasty", Role.READER)

    def both_read(count, *rejected):
        set_learning(workspace, user, is_on=False)
        for _ in range(count):
            desk.open(add_case(workspace, user, CaseRow(split=Split.TRAIN))).do("reject", "Effusion")
            desk.accept_rest().do("sign")
            with workspace.writing():
                assign(workspace, other.user, desk.case_id)
            other.open(desk.case_id)
            for name in rejected:
                other.do("reject", name)
            other.accept_rest().do("sign")
        set_learning(workspace, user, is_on=True)
        first = latest_scored_cases(workspace, "scripted", 99)[1]
        return (
            first.support.get("Effusion"),
            learning_status(workspace).excluded_readers,
            gather(workspace, user).left_out.always_accepted,
        )

    assert both_read(19) == (None, (), 0), "a tie, which waits for a ruling"
    assert both_read(1) == (0, ("Hasty",), 20)
    assert "Nothing is learnt from Hasty" in cxmind("model", "learning").out
    assert both_read(2, "Effusion") == (None, (), 0)


def test_an_adaptation_is_reproducible_and_finds_a_bias_that_its_parent_has():
    rng = np.random.default_rng(0)
    scored_cases = [
        ScoredCase({"Mass": sigmoid(one - 2)}, {"Mass": float(rng.random() < sigmoid(one))})
        for one in rng.normal(0, 2, 400)
    ]
    learnt = adapt(None, scored_cases)
    assert learnt == adapt(None, scored_cases) and learnt.may_serve
    assert learnt.calibration.curves["Mass"].bias == pytest.approx(2, abs=0.4)


def test_a_correction_carries_to_a_related_finding_and_leaves_the_others_as_they_were(workspace, user):
    curves = {"Effusion": Curve(), "Atelectasis": Curve(bias=2.5, related={"Effusion": 2}), "Mass": Curve()}
    desk = steered_desk(workspace, user, curves).open()
    mass = desk.entry("Mass")
    assert "Atelectasis ✅" in desk.answers
    desk.do("reject", "Effusion")
    carried = desk.run().entry("Atelectasis").checkpoint
    assert carried.verdict == "absent" and carried.carried == "Down from 0.58, since you called effusion absent"
    assert desk.entry("Mass") == mass


def test_each_part_of_a_checkpoint_names_its_author(desk):
    authors = desk.open().entry("Effusion").checkpoint.authors
    assert (authors.reasoning, authors.boxes, authors.answer, len(authors.by_rule)) == ("model", "model", "rule", 1)
    desk.do("correct", "Effusion", think="A meniscus.")
    desk.do("reject", "Mass")
    assert (
        desk.entry("Effusion").checkpoint.authors.reasoning == desk.entry("Mass").checkpoint.authors.answer == "reader"
    )
