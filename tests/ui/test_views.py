from cxmind.accounts.store import set_preferences
from cxmind.accounts.users import Preferences
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.findings import Finding
from cxmind_ui.views import review_view


def test_a_reading_made_ahead_is_still_given_out_one_checkpoint_at_a_time(desk, workspace, user):
    desk.open().do("accept", "differential")
    set_preferences(workspace, user, Preferences(pause_at_each=True))
    view = review_view(workspace, user, desk.review)
    assert [bool(card.think) for card in view.cards] == [True, True, False, False, False] and view.activity == "paused"


def test_a_box_on_the_other_side_from_its_finding_is_flagged(desk, workspace, user):
    desk.open().do("add", finding=Finding("Mass", "left"), boxes=(Box(0.1, 0.4, 0.3, 0.6),))
    desk.do("add", finding=Finding("Edema", "right"), boxes=(Box(0.1, 0.4, 0.3, 0.6),))
    assert [card.wrong_side for card in review_view(workspace, user, desk.review).cards[4:6]] == [True, False]
