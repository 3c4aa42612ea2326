import pytest

from cxmind.cases.records import Reference
from cxmind.cases.search import Filters, matching
from cxmind.cases.store.cases import load_case
from cxmind.cases.table import CaseRow
from cxmind.errors import Conflict, InvalidInput
from cxmind.reasoning.vocabulary import LISTS, load_vocabulary, read_vocabulary
from cxmind.review.describing import not_assessed
from cxmind.review.findings_list import change_list, list_text
from cxmind.review.standard import standard_of
from tests.support.scripted import add_case


def test_a_renamed_finding_keeps_its_code_its_relations_and_its_old_reviews(cxmind, desk, workspace, user):
    case_id = add_case(workspace, user, CaseRow(reference=Reference(("Effusion",))))
    desk.open(case_id).accept_rest().do("sign")
    assert "Effusion to Pleural Effusion" in cxmind("vocabulary", "chexpert").out
    vocabulary = load_vocabulary(workspace.folder)
    assert vocabulary.term("Pleural Effusion").snomed == load_vocabulary().term("Effusion").snomed != ""
    assert "Pleural Effusion" in vocabulary.related("Cardiomegaly")
    assert (
        desk.answers[1] == "Pleural Effusion ✅"
        and desk.answers[-1] == "Pleural Effusion"
        and not desk.review.undecided
    )
    assert "Pleural Effusion" not in not_assessed(desk.review, vocabulary)
    assert matching(workspace, user, Filters(finding="Pleural effusion")) == [case_id]
    standard = standard_of(workspace, load_case(workspace, case_id))
    assert standard["Pleural Effusion"].is_present and "Effusion" not in standard
    cxmind("vocabulary", "default")
    assert desk.answers[1] == "Effusion ✅"


@pytest.mark.parametrize(("name", "count"), [("nih", 14), ("chexpert", 13), ("vindr", 21)])
def test_the_published_lists_are_shipped(name, count):
    assert len(read_vocabulary(LISTS[name]).findings) >= count


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[findings", "Expected"), ('[findings.A]\nparent = "B"', "“B”"), ('[findings.A]\nphrases = ["("]', "regular")],
)
def test_a_bad_list_is_refused_and_the_old_one_stays(workspace, user, text, cause):
    before = list_text(workspace)
    with pytest.raises(InvalidInput, match=cause):
        change_list(workspace, user, text)
    assert list_text(workspace) == before


def test_a_stale_editor_cannot_undo_a_colleagues_change(workspace, user):
    seen = list_text(workspace)
    change_list(workspace, user, "[findings]\nMass = []", seen=seen)
    with pytest.raises(Conflict):
        change_list(workspace, user, "[findings]\nNodule = []", seen=seen)
