import os

from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role
from cxmind.cases.editing import erase_patient
from cxmind.reasoning.questions import parse_question
from cxmind.review.opening import open_review
from cxmind.review.store.reviews import load_review, reviews_of_case
from tests.support.scripted import add_case


def written(workspace, case_id):
    return sum(len(review.entries) for review in reviews_of_case(workspace, case_id))


def test_waiting_readers_take_turns_before_any_read_ahead(desk, workspace, user):
    other = ensure_user(workspace, "Other", Role.READER)
    mine, ahead, theirs = add_case(workspace, user), add_case(workspace, user), add_case(workspace, other)
    desk.open(mine, run=False)
    open_review(workspace, other, theirs)
    desk.run(6)
    assert [written(workspace, case) for case in (mine, theirs, ahead)] == [3, 3, 0]
    desk.run()
    assert written(workspace, ahead) == 5


def test_the_model_reads_two_cases_ahead_and_no_further(desk, workspace, user):
    cases = [add_case(workspace, user) for _ in range(4)]
    desk.open(cases[0])
    assert [written(workspace, case) for case in cases] == [5, 5, 5, 0]
    assert len(desk.open(cases[1], run=False).answers) == 5


def interrupt(desk, happening):
    """Does the happening in the middle of the model's next text."""
    write = desk.engine.write

    def writing(*arguments):
        desk.engine.write = write
        yield " Begun"
        happening()
        desk.wake.set()
        yield from write(*arguments)

    desk.engine.write = writing
    desk.run(1)


def test_a_correction_drops_the_checkpoint_that_was_being_written(desk):
    desk.open(run=False).run(2)
    interrupt(desk, lambda: desk.do("reject", "Effusion"))
    assert desk.answers[1:] == ["Effusion ❌"] and len(desk.review.first.trace.entries) == 2
    assert len(desk.run().review.first.trace.entries) == 5, "the first reading is finished later, for comparison"


def test_a_new_question_interrupts_the_read_ahead(desk, workspace, user):
    current, ahead = add_case(workspace, user), add_case(workspace, user)
    desk.open(current, run=False).run(5)
    interrupt(desk, lambda: desk.open(current, parse_question("Is it clear?"), run=False))
    assert written(workspace, ahead) == 0 and desk.run(1).answers == ["Yes"]


def test_a_stopped_text_is_kept_as_a_draft(desk):
    desk.open(run=False)
    interrupt(desk, lambda: desk.do("stop"))
    assert desk.review.reading.draft.checkpoint.think == "Begun"


def test_erasing_the_case_in_hand_leaves_the_worker_running(desk, workspace, user):
    desk.open(run=False)
    interrupt(desk, lambda: erase_patient(workspace, user, 1))
    assert len(desk.open().answers) == 5


def test_a_failure_is_recorded_with_its_cause_and_the_case_stays_usable(desk, workspace):
    desk.open(run=False).run(2)
    interrupt(desk, lambda: 1 / 0)
    reading = load_review(workspace, desk.review_id).reading
    assert reading.status == "failed" and "ZeroDivisionError" in reading.error
    desk.do("accept", "Effusion")
    desk.do("resume")
    assert len(desk.run().answers) == 5


def test_the_model_gets_every_image_of_the_case_with_its_caption(desk, workspace, user):
    study = {"PatientID": "7431", "StudyInstanceUID": "1.2", "StudyDate": "20240102"}
    add_case(workspace, user, PatientID="7431", StudyDate="20240101")
    add_case(workspace, user, ViewPosition="LL", **study)
    desk.open(add_case(workspace, user, **study), parse_question("Compare with prior"), run=False).run(4)
    prompt = desk.engine.calls[0][0]
    assert len(prompt.pictures) == 3 and "Image 2: lateral. Image 3: prior PA, 1 day earlier." in prompt.text
    assert "A) improved B) stable C) worsened" in prompt.text and desk.answers[-1] == "A) ✅"


def test_erasing_a_case_that_is_being_read_ahead_leaves_the_worker_running(desk, workspace, user):
    first, _, last = (add_case(workspace, user) for _ in range(3))
    desk.open(first, run=False).run(5)
    interrupt(desk, lambda: erase_patient(workspace, user, 2))
    desk.run()
    assert written(workspace, last) == 5


def test_only_reading_ahead_yields_the_processor(desk, workspace, user):
    priorities, write = [], desk.engine.write
    desk.engine.write = lambda *asked: priorities.append(os.getpriority(os.PRIO_PROCESS, 0)) or write(*asked)
    first, _ = add_case(workspace, user), add_case(workspace, user)
    desk.open(first)
    assert priorities[0] == os.getpriority(os.PRIO_PROCESS, 0) < priorities[-1]
