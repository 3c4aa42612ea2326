import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from cxmind.accounts.store import ensure_user, set_preferences
from cxmind.accounts.users import Preferences, Role
from cxmind.cases.store.worklist import is_revealed
from cxmind.errors import Conflict, Forbidden, InvalidInput
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import parse_question
from cxmind.review.acting import perform
from cxmind.review.acts import Act, Action, Edit, Measurement
from cxmind.review.opening import get_review
from cxmind.review.report import report_html, report_text
from cxmind.workspace.workspace import Workspace


def test_a_retried_act_is_recorded_once_even_when_the_tries_race(desk, workspace, user):
    act = Act("retried-key", Action.REJECT, (desk.open().entry("Effusion").id,))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: perform(workspace, user, desk.review_id, act), range(8)))
    (row,) = workspace.rows("SELECT * FROM decisions")
    assert (row["key"], row["user_id"], row["model_version"]) == ("retried-key", user.id, "scripted")
    with pytest.raises(Conflict, match="different act"):
        perform(workspace, user, desk.review_id, replace(act, action=Action.ACCEPT))


@pytest.mark.parametrize("sql", ["UPDATE decisions SET action = 'x'", "DELETE FROM decisions", "DELETE FROM reviews"])
def test_the_database_itself_refuses_to_rewrite_a_decision(desk, workspace, sql):
    desk.open().do("accept", "Effusion")
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        workspace.execute(sql)


def test_signing_stops_the_stream_and_reopening_keeps_the_history(desk, workspace, user):
    desk.open(run=False).run(2).do("sign")
    assert len(desk.run().answers) == 2
    with pytest.raises(Conflict, match="Reopen"):
        desk.do("accept", "Effusion")
    desk.do("reopen")
    review = get_review(Workspace(workspace.folder), user, desk.run().review_id)
    assert len(review.entries) == 5 and [done.act.action for done in review.history] == ["sign", "reopen"]


def test_stop_and_resume(desk):
    desk.open(run=False).run(1).do("stop")
    assert len(desk.run().answers) == 1
    desk.do("resume")
    assert len(desk.run().answers) == 5


def test_the_model_can_pause_at_each_checkpoint(desk, workspace, user):
    set_preferences(workspace, user, Preferences(pause_at_each=True))
    assert len(desk.open().answers) == 1
    desk.do("accept", "differential")
    assert len(desk.run().answers) == 2


def test_a_read_first_reader_must_commit_before_anything_is_revealed(desk, workspace, user):
    set_preferences(workspace, user, Preferences(read_first=True))
    assert not is_revealed(workspace, user.id, desk.open().case_id)
    with pytest.raises(Conflict, match="own read first"):
        desk.do("accept", "Effusion")
    desk.do("first_read", findings=(Edit(finding=Finding("Mass")),))
    assert is_revealed(workspace, desk.review.user_id, desk.review.case_id)
    with pytest.raises(Conflict, match="not a first read"):
        desk.do("first_read", nothing_else=True)


def test_a_skip_needs_a_reason_and_a_comparison_a_prior(desk):
    with pytest.raises(InvalidInput, match="why"):
        desk.open().do("skip")
    with pytest.raises(InvalidInput, match="no earlier study"):
        desk.open(question=parse_question("Compare with prior"))


def test_another_readers_review_is_closed(desk, workspace):
    with pytest.raises(Forbidden):
        get_review(workspace, ensure_user(workspace, "Other", Role.ADMINISTRATOR), desk.open().review_id)


def test_a_workspace_from_a_newer_version_is_refused(workspace):
    workspace.db["_sqlite_migrations"].insert({"migration_set": "cxmind", "name": "later", "applied_at": "2099"})
    with pytest.raises(InvalidInput, match="newer version"):
        Workspace(workspace.folder)


def test_the_report_claims_only_what_was_reviewed(desk, workspace, user):
    desk.open().do("reject", "Nodule")
    argued = desk.entry("Nodule").checkpoint.think
    desk.run().do("sign")
    text = report_text(workspace, user, desk.review)
    assert "2. Effusion: Present [not reviewed]" in text and "3. Nodule: Present [rejected, missed finding]" in text
    assert "Conclusion: Nodule. Not reviewed: Effusion, Pneumothorax." in text
    assert "Not assessed: Atelectasis" in text and "not a medical device" in text and argued not in text


def test_an_unreviewed_case_is_never_reported_as_normal(desk, workspace, user):
    desk.open(run=False).do("sign")
    assert "No Finding" not in report_text(workspace, user, desk.review)


def test_the_page_report_has_the_film_and_keeps_a_readers_words_as_text(desk, workspace, user):
    desk.open().do("correct", "Effusion", think="<script>alert(1)</script>")
    with pytest.raises(Conflict, match="Sign"):
        report_html(workspace, user, desk.review)
    desk.accept_rest().do("sign", nothing_else=True)
    page = report_html(workspace, user, desk.review)
    assert "<script>" not in page and "&lt;script&gt;" in page and "not listed above" in page
    assert page.count("data:image/jpeg") == 1 and page.count('class="box') == 1


def test_a_first_reads_findings_reach_the_report_with_their_sides(desk, workspace, user):
    set_preferences(workspace, user, Preferences(read_first=True))
    own = (Finding("Mass", "left"), Finding("Scoliosis"), Finding("Nodule"))
    desk.open().do("first_read", findings=tuple(Edit(finding=finding) for finding in own))
    assert desk.run().entry("Nodule") in desk.review.undecided, "the model's own view of it is there to be judged"
    desk.accept_rest().do("sign")
    assert "Conclusion: Effusion; Mass (left); Scoliosis." in report_text(workspace, user, desk.review)


def test_a_measurement_is_stored_at_once_and_undone_in_its_turn(desk):
    line = Measurement("length", 0, 0, 0, 1, 0)
    desk.open().do("measure", measurements=(line,))
    desk.do("accept", "Effusion")
    desk.do("undo")
    assert desk.review.measurements == (line,) and desk.review.standing == []
    desk.do("undo")
    assert desk.review.measurements == ()
