import json
import shutil
import sqlite3
from dataclasses import replace

import pytest

from cxmind.accounts.store import local_user
from cxmind.cases.editing import erase_patient
from cxmind.cases.search import Filters, search
from cxmind.cases.worklist import get_worklist
from cxmind.errors import Conflict, Forbidden, InvalidInput
from cxmind.models.options import ModelOptions
from cxmind.reasoning.steps import read_candidates
from cxmind.review.opening import open_review
from cxmind.review.store.reviews import visible_revision
from cxmind.serial import to_json
from cxmind.studies import drafting, exchange, rating, running
from cxmind.studies import store as study_store
from cxmind.studies.blinding import Parts
from cxmind.studies.design import Arm, ArmSource
from cxmind.studies.exchange import all_observations
from cxmind.studies.generating import generate
from cxmind.studies.marks import MarkAction
from cxmind.studies.outputs import import_outputs
from cxmind.studies.readiness import readiness
from cxmind.studies.store import get_study, log_of, outputs_of
from cxmind.team.batches import hand_out
from cxmind.workspace.workspace import Workspace
from evaluation.studies.analysis import Analysis
from evaluation.studies.methods import methods
from tests.support.scripted import add_case
from tests.support.studies import ARMS, Trial, add_reader, design, table
from training.data.reviews import gather


def ready(trial):
    return readiness(trial.workspace, trial.do(get_study))


def test_the_readiness_list_says_what_blocks_the_launch(workspace, user):
    empty = drafting.create_study(workspace, user, design(arms=(), consent=""))
    assert len(readiness(workspace, get_study(workspace, user, empty)).blockers) == 4
    trial = Trial(workspace, user)
    assert ready(trial).blockers == ()
    trial.do(drafting.add_cases, [add_case(workspace, user)])
    trial.do(drafting.set_design, design(title="Is QUOKKA better?"))
    with pytest.raises(Conflict, match=r"would see “Quokka”.*no output for 1 case"):
        trial.launch()


def test_launching_freezes_and_hashes_the_protocol(workspace, user):
    trial = Trial(workspace, user).launch()
    study = trial.do(get_study)
    assert study.design.hash == design().hash != design(seed=1).hash and len(study.cases_hash) == 64
    for function, argument in (
        (drafting.set_design, design(seed=1)),
        (drafting.remove_cases, [1]),
        (drafting.set_readers, []),
    ):
        with pytest.raises(Conflict, match="only while it is draft"):
            trial.do(function, argument)


def test_arms_are_reduced_to_the_parts_that_they_share(workspace, user):
    trial = Trial(workspace, user, design("preference"))
    both = trial.do(rating.preview, 1, is_revealed=False).outputs
    assert all(len(cards) == 2 and cards[0].boxes and "Survey" not in cards[0].think for cards in both)
    trial.do(
        import_outputs, "Numbat", table([("case", "output"), *((case, "**Clear**\nlungs.") for case in trial.cases)])
    )
    assert "Not every arm has reasoning and boxes" in ready(trial).warnings[0]
    shown = trial.launch().show(trial.readers[0])
    assert {(card.think, card.answer, card.boxes) for cards in shown.outputs for card in cards} == {
        ("", "Effusion", ()),
        ("", "Clear lungs.", ()),
    }
    assert not any(arm in to_json(shown) for arm in ARMS)


def test_a_reader_cannot_open_a_study_case_elsewhere_until_the_unblinding(workspace, user):
    trial, other = Trial(workspace, user), add_case(workspace, user)
    reader, case = trial.readers[0], trial.cases[0]
    hand_out(workspace, user, [case, other], [reader.id])
    trial.do(drafting.set_readers, [])
    review = open_review(workspace, reader, case)
    trial.do(drafting.set_readers, [one.id for one in trial.readers])
    trial.launch()
    assert visible_revision(workspace, reader, review) is None and get_worklist(workspace, reader, None).total == 1
    with pytest.raises(Forbidden, match="blinded study"):
        open_review(workspace, reader, case)
    assert [match.case.id for match in search(workspace, reader, Filters()).matches] == [other]
    assert rating.image_to_see(workspace, reader, trial.cases[1])[0].case_id == trial.cases[1]
    with pytest.raises(Forbidden):
        rating.image_to_see(workspace, add_reader(workspace, user, "Outsider"), trial.cases[1])
    trial.do(running.close)
    with pytest.raises(Conflict, match="is closed"):
        trial.do(all_observations)
    trial.do(running.unblind)
    assert open_review(workspace, reader, case) and log_of(workspace, trial.id)[-1].action == "Unblinded"


def test_a_changed_rating_keeps_its_history_and_a_retry_is_stored_once(workspace, user):
    trial = Trial(workspace, user).launch()
    reader = trial.readers[0]
    for score in (2, None):
        trial.mark(reader, 1, score=score, seconds=3)
    rating.save_mark(workspace, reader, trial.id, 1, trial.mark(reader, 1, score=5, seconds=4))
    with pytest.raises(InvalidInput, match="from 1 to 5"):
        trial.mark(reader, 1, score=6)
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        workspace.execute("DELETE FROM marks")
    assert trial.show(reader).scores == {0: 5} and trial.show(trial.readers[1]).scores == {}
    trial.do(running.close)
    with pytest.raises(Conflict, match="no longer open"):
        trial.mark(reader, 1, score=1)
    trial.do(running.unblind)
    (rated,) = (one for one in trial.do(all_observations)[1] if one.score)
    assert (rated.score, rated.earlier_scores, rated.item_seconds) == (5, (2, None), 10)


def test_the_aid_is_withheld_until_the_unaided_read_is_committed_and_that_is_then_fixed(workspace, user):
    trial = Trial(workspace, user, design("aided")).launch()
    reader = trial.readers[0]
    trial.mark(reader, 1, slot=0, score=1)
    for early in ({"action": MarkAction.REVEAL}, {"slot": 2, "score": 1}):
        with pytest.raises(Conflict, match="unaided"):
            trial.mark(reader, 1, **early)
    trial.mark(reader, 1, slot=1, score=None)
    assert trial.show(reader).outputs == ()
    trial.mark(reader, 1, MarkAction.REVEAL)
    assert trial.show(reader).outputs
    with pytest.raises(Conflict, match="no longer be changed"):
        trial.mark(reader, 1, slot=0, score=5)


def test_readers_are_added_replaced_and_withdrawn(workspace, user):
    trial = Trial(workspace, user, design("preference")).launch()
    one, two, _ = trial.readers
    for reader in (one, two):
        trial.rate(reader, lambda *_: 2, most=1)
    substitute, extra = (add_reader(workspace, user, name) for name in ("Substitute", "Extra"))
    trial.do(running.add_reader, substitute.id, one.id)
    trial.do(running.add_reader, extra.id)
    trial.do(running.withdraw, two.id, keep_ratings=False)
    loads = {p.reader.name: (p.items, p.reader.standing) for p in study_store.progress_of(workspace, trial.id)}
    assert (loads["Substitute"], loads["Extra"], loads[one.name]) == ((3, "active"), (4, "active"), (4, "withdrawn"))
    with pytest.raises(Conflict, match="consent"):
        trial.show(extra)
    trial.do(running.close)
    trial.do(running.unblind)
    assert sum(one.score is not None for one in trial.do(all_observations)[1]) == 1


def test_a_study_patient_never_enters_training_and_erasing_one_marks_the_study(desk, workspace, user):
    trial = Trial(workspace, user).launch()
    desk.open(trial.cases[0]).accept_rest().do("sign")
    assert (gather(workspace, user).examples, gather(workspace, user).left_out.held_out) == ((), 1)
    for position in trial.show(trial.readers[0]).positions:
        trial.mark(trial.readers[0], position, MarkAction.COMMENT, comment=f"note {position}")
    erase_patient(workspace, user, 1)
    assert trial.do(get_study).used_erased_patient and len(trial.show(trial.readers[0]).positions) == 6
    assert workspace.value("SELECT count(*) FROM marks") == 6


def test_a_models_outputs_are_generated_once_and_its_training_patients_are_pointed_out(workspace, user, tiny):
    trial, said = Trial(workspace, user, cases=2), []
    plan = design(arms=(*design().arms, Arm("Bilby", ArmSource.MODEL, str(tiny()))))
    trial.do(drafting.set_design, plan)
    for _ in range(2):
        trial.do(generate, ModelOptions(), said.append)
    assert said == ["Bilby: 1 of 2", "Bilby: 2 of 2"]
    first, *tests, last = outputs_of(workspace, trial.id)[1, "Bilby"].checkpoints
    assert len(tests) == len(read_candidates(first.answer))  # of which random weights may list none
    assert first.answer.startswith("Differential Diagnoses") and last.think.startswith("Summary")
    workspace.execute("INSERT INTO model_versions VALUES (?, 0, '')", str(tiny()))
    workspace.execute("INSERT INTO model_patients VALUES (2, ?)", str(tiny()))
    assert "“Bilby” was trained on the patients of 1 case: 0002." in ready(trial).warnings
    study = replace(trial.do(get_study), parts=Parts(False, False, False))
    assert "“Bilby” had been trained on the patients of 1 case." in methods(workspace, study, Analysis(plan, []))
    trial.do(drafting.set_design, replace(plan, arms=plan.arms[:2]))
    assert len(outputs_of(workspace, trial.id)) == 4


def test_a_centre_whose_model_has_other_weights_cannot_generate_that_arm(workspace, user, tiny, tmp_path):
    model = shutil.copytree(tiny(), tmp_path / "bilby-weights")
    lead = Trial(workspace, user, cases=2)
    lead.do(drafting.set_design, design(arms=(*design().arms, Arm("Bilby", ArmSource.MODEL, str(model)))))
    lead.do(generate, ModelOptions(), print)
    protocol, far = lead.launch().do(exchange.protocol_of), Workspace(tmp_path / "far")
    assert len(protocol["design"]["arms"][2]["weights"]) == 64
    other = Trial(
        far, local_user(far), cases=2, study=exchange.join_study(far, local_user(far), json.dumps(protocol).encode())
    )
    weights = (model / "model.safetensors").read_bytes()
    (model / "model.safetensors").write_bytes(weights[:-4] + bytes([weights[-4] ^ 1]) + weights[-3:])
    with pytest.raises(Conflict, match="weights that the protocol names"):
        other.do(generate, ModelOptions(), print)
    (model / "model.safetensors").write_bytes(weights)
    other.do(generate, ModelOptions(), print)
    assert other.launch().do(get_study).design.hash == protocol["design_hash"]


def test_no_arms_markup_or_echoed_prompt_reaches_a_reader(workspace, user):
    trial = Trial(workspace, user, design("preference"))
    said = "user\nWhat is it?\nassistant\n<unused94>thought\n**Fluid** lies at the base.<unused95>Effusion"
    trial.do(import_outputs, "Numbat", table([("case", "output"), *((case, said) for case in trial.cases)]))
    shown = str(trial.do(rating.preview, 1, is_revealed=False).outputs)
    assert "Fluid lies at the base." in shown and not any(
        word in shown for word in ("unused", "assistant", "*", "thought")
    )
