"""Correcting a patient, and who may see or change their films."""

import pytest

from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role
from cxmind.cases.editing import black_out, erase_patient
from cxmind.cases.patients import get_patient, move_case
from cxmind.cases.records import Split
from cxmind.cases.search import Filters, matching
from cxmind.cases.store.cases import get_image, load_case, load_image
from cxmind.cases.table import CaseRow
from cxmind.errors import Forbidden
from cxmind.models.versions import ModelVersion, register
from cxmind.reasoning.boxes import Box
from cxmind.review.report import report_html
from cxmind.studies.store import log_of
from cxmind.team.batches import hand_out
from tests.support.scripted import add_case
from tests.support.studies import Trial

STRIP = Box(0, 0, 1, 0.2)


@pytest.fixture
def films(workspace, user):
    """One patient's three cases, oldest first."""
    return [load_case(workspace, add_case(workspace, user, CaseRow(patient="7", order=n))) for n in range(3)]


def test_a_case_that_moves_takes_its_new_patients_split_and_stops_hanging(desk, workspace, user, films, cxmind):
    other = load_case(workspace, add_case(workspace, user, CaseRow(split=Split.TEST)))
    desk.open(films[1].id).accept_rest().do("sign")
    assert len(desk.review.reading.context.images) == 2
    assert not cxmind("patient", "link", films[0].id, f"P{other.patient_id}").failed
    assert load_case(workspace, films[0].id).split == "test" and len(desk.review.reading.context.images) == 1
    assert matching(workspace, user, Filters("test")) == [films[0].id, other.id]
    assert "moved from P1 (train) to P2 (test)" in cxmind("patient", "show", "P1").out
    erase_patient(workspace, user, other.patient_id)
    assert "Effusion" in report_html(workspace, user, desk.review)


def test_a_patient_who_has_been_used_is_corrected_only_after_a_warning(workspace, user, cxmind, tmp_path):
    trial = Trial(workspace, user).launch()
    (tmp_path / "adapter").mkdir()
    register(workspace, ModelVersion("v1", "base"), tmp_path / "adapter", {1})
    warned = cxmind("patient", "split", "P1", "test")
    assert warned.failed and "v1 was trained on P1" in warned.err and "“A trial”" in warned.err
    assert load_case(workspace, 1).split == "train"
    assert not cxmind("patient", "split", "p1", "test", "--yes").failed
    assert "from train to test" in log_of(workspace, trial.id)[-1].action
    move_case(workspace, user, 1, 2, confirmed=True)
    merged = get_patient(workspace, user, 2)
    assert (merged.cases, merged.models, len(merged.corrections)) == ((1, 2), ("v1",), 3)


def test_a_reader_sees_priors_but_blacks_out_only_what_they_may_open(workspace, user, films):
    reader = ensure_user(workspace, "Reader", Role.READER)
    hand_out(workspace, user, [films[1].id], [reader.id])
    prior, own, later = (case.images[0].id for case in films)
    assert get_image(workspace, reader, prior).id == prior
    with pytest.raises(Forbidden):
        get_image(workspace, reader, later)
    for image in (prior, later):
        with pytest.raises(Forbidden):
            black_out(workspace, reader, image, STRIP)
    black_out(workspace, reader, own, STRIP)
    assert load_image(workspace, own).content != films[1].images[0].content


def test_a_launched_studys_film_changes_only_by_a_coordinators_logged_act(workspace, user):
    trial, reader = Trial(workspace, user).launch(), ensure_user(workspace, "Outsider", Role.READER)
    hand_out(workspace, user, [1], [reader.id])
    with pytest.raises(Forbidden, match="launched study"):
        black_out(workspace, reader, 1, STRIP)
    black_out(workspace, user, 1, STRIP)
    assert log_of(workspace, trial.id)[-1].action == "Blacked out part of a film of case 0001"
