import pytest

from cxmind.accounts.store import ensure_user, set_preferences
from cxmind.accounts.users import Preferences, Role
from cxmind.cases.records import Reference, Split
from cxmind.cases.search import PAGE, Filters, centres_to_offer, matching, readers_to_offer, search
from cxmind.cases.store.worklist import assign
from cxmind.cases.table import CaseRow
from cxmind.cases.worklist import get_worklist, resume_case
from cxmind.reasoning.context import Notes
from cxmind.team.batches import hand_out
from tests.support.scripted import Desk, add_case


@pytest.fixture
def found(workspace, user):
    return lambda who=user, **filters: [match.case.id for match in search(workspace, who, Filters(**filters)).matches]


def test_words_and_filters_narrow_the_list(desk, workspace, user, found):
    north = add_case(workspace, user, CaseRow(centre="North", notes=Notes(history="Coughing blood")))
    south = add_case(workspace, user, CaseRow(centre="South", reference=Reference(("Nodule",))))
    desk.open(north).do("reject", "Nodule")
    desk.accept_rest().do("sign")
    assert found() == [north, south] and found(finding="lung nodule") == [north]
    assert found(text="cough") == found(status="signed") == found(finding="Effusion") == [north]
    assert found(reader=user.name) == found(disagreement="with the model") == [north]
    assert found(centre="South") == found(status="unread") == found(text="0002") == [south]
    assert found(text='" OR * NEAR( ; DROP TABLE cases') == []


def test_cases_are_found_by_a_list_of_numbers_or_by_split(workspace, user, found):
    add_case(workspace, user, CaseRow(label="0002", split=Split.VAL))
    for _ in range(20):
        add_case(workspace, user, CaseRow(split=Split.TRAIN))
    assert found(text="2, 0020;99") == found(text="20 2") == [2, 20]
    assert found(text=", ".join(map(str, range(2, 3000)))) == list(range(2, 22))
    assert found(text="val") == [1]


def test_a_colleagues_review_is_hidden_until_one_has_signed(desk, workspace, found):
    colleague = ensure_user(workspace, "Colleague", Role.READER)
    desk.open().accept_rest().do("sign")
    assign(workspace, colleague, desk.case_id)
    second = Desk(workspace, colleague).open(desk.case_id)
    assert found(colleague) == [desk.case_id] and found(colleague, finding="Effusion") == []
    second.do("reject", "Effusion")
    second.do("sign")
    assert found(colleague, disagreement="between readers") == found(disagreement="between readers") == [desk.case_id]


def test_pages_follow_on(workspace, user, found):
    cases = [add_case(workspace, user) for _ in range(PAGE + 2)]
    assert found() + found(after=cases[PAGE - 1]) == cases


def test_the_worklist_counts_progress_and_reopens_at_the_unfinished_case(desk, workspace, user):
    first, second, third = (add_case(workspace, user) for _ in range(3))
    desk.open(second).do("accept", "Effusion")
    assert resume_case(workspace, user) == second
    desk.do("sign")
    desk.open(third).do("skip", note="Not a chest")
    worklist = get_worklist(workspace, user, third)
    assert (worklist.finished, worklist.total, resume_case(workspace, user)) == (2, 3, first)
    assert [item.status for item in worklist.items] == ["unread", "signed", "skipped"]


def test_the_least_certain_case_comes_first_but_never_for_a_read_first_reader(desk, workspace, user):
    current, sure, doubtful = (add_case(workspace, user) for _ in range(3))
    desk.engine.affirm = lambda pictures, questions: [0.45 if pictures[0].key[0] == "3" else 0.02] * len(questions)
    set_preferences(workspace, user, Preferences(uncertain_first=True))
    desk.open(current)
    assert get_worklist(workspace, user, current).upcoming == (doubtful, sure)
    set_preferences(workspace, user, Preferences(uncertain_first=True, read_first=True))
    assert get_worklist(workspace, user, current).upcoming == (sure, doubtful)


def test_a_patient_a_label_and_the_normal_cases_are_found_exactly(workspace, user, found):
    add_case(workspace, user, CaseRow(label="film-b", notes=Notes(history="3 d of cough"), reference=Reference(())))
    for label in ("film-d", *[""] * 10):
        add_case(workspace, user, CaseRow(label=label, reference=Reference(("Mass",))))
    assert found(text="P1") == found(finding="no finding", hidden_references=True) == [1]
    assert found(text="film d", finding="Normal", hidden_references=True) == [1]
    assert found(text="Film-D") == [2]


def test_a_reader_is_offered_only_their_own_centres_and_name(workspace, user):
    reader = ensure_user(workspace, "Reader", Role.READER)
    own, _ = (add_case(workspace, user, CaseRow(centre=centre)) for centre in ("North", "South"))
    hand_out(workspace, user, [own], [reader.id])
    assert (centres_to_offer(workspace, reader), readers_to_offer(workspace, reader)) == (["North"], ["Reader"])
    assert centres_to_offer(workspace, user) == ["North", "South"]


@pytest.mark.parametrize("view", ["", "PA"])
def test_each_order_is_the_same_with_a_filter_and_without(desk, workspace, user, view):
    for patient in "abab":
        add_case(workspace, user, CaseRow(patient=patient))
    for case in (2, 4):
        desk.open(case).accept_rest().do("sign")
    for order, expected in {"newest": [4, 3, 2, 1], "patient": [1, 3, 2, 4], "signed": [4, 2, 1, 3]}.items():
        assert matching(workspace, user, Filters(view=view, order=order)) == expected


def test_a_reference_is_not_matched_until_it_may_be_seen(desk, workspace, user, found):
    case = add_case(workspace, user, CaseRow(reference=Reference(("Fracture",), "A broken clavicle.")))
    searches = ({"text": "clavicle"}, {"text": "fracture"}, {"finding": "Fracture"})
    assert [found(**one) for one in searches] == [[], [], []]
    desk.open(case).accept_rest().do("sign")
    assert [found(**one) for one in searches] == [[case]] * 3


def test_a_chinese_word_is_found_inside_a_note(workspace, user, found):
    case = add_case(workspace, user, CaseRow(notes=Notes(history="患者咳嗽三天")))
    assert (found(text="咳嗽"), found(text="发热")) == ([case], [])
