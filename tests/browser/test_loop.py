"""The whole loop, with the real model on a real film."""

import math

import pytest
from playwright.sync_api import expect

from cxmind.accounts.store import local_user
from cxmind.cases.hanging import pictures_of
from cxmind.models.model import Request
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.store.reviews import load_review
from cxmind.workspace.workspace import Workspace
from tests.support.browsing import accept_all_and_sign, centre, drag
from tests.support.serving import App

WATCH = """() => {
  window.states = new Set();
  new MutationObserver(() => states.add(JSON.stringify({
    whole: document.querySelectorAll(".card.whole").length,
    text: document.querySelector(".writing")?.textContent ?? "",
    boxes: document.querySelectorAll(".mark").length,
  }))).observe(document.querySelector("#cx"), { subtree: true, childList: true });
}"""


def belief(workspace, review, step, model):
    """The model's log-odds that the step's finding is present."""
    context = review.reading.context
    pictures = pictures_of(workspace, local_user(workspace), context)
    request = Request(load_vocabulary(), context, tuple(pictures), review.question)
    probability = open_model(ModelOptions(model), workspace, print).scores(request)[step.subject].probability
    return math.log(max(probability, 1e-30) / max(1 - probability, 1e-30))


@pytest.mark.slow
def test_read_correct_sign_restart_and_train(page, real_model, tmp_path, cxmind):
    with App(tmp_path / "loop", "--model", real_model) as app:
        page.set_default_timeout(300_000)
        page.goto(app.url)
        expect(page.locator(".readout")).to_contain_text("PA · W")
        page.evaluate(WATCH)
        page.locator(".card.whole").first.wait_for()
        page.keyboard.press("c")  # this general model finds no candidate of its own
        page.get_by_label("Candidates, separated by commas").fill("Effusion, Mass, Cardiomegaly")
        page.locator(".editor").get_by_role("button", name="Save").click()
        finding = page.locator(".card").nth(1)
        finding.and_(page.locator(".whole", has_text="Effusion")).locator("h3").click()
        if "absent" in finding.locator("header").inner_text().lower():
            page.keyboard.press("x")
            expect(finding).to_contain_text("Changed")
        assert page.locator(".card:not(.whole)").count() > 0, "the stream is still running"
        finding.locator("h3").click()
        x, y = centre(page.locator(".mark.own .name"))
        drag(page, (x, y), (x + (200 if x < 570 else -200), y + (200 if y < 420 else -200)))

        expect(page.locator(".card").last).to_contain_text("Final answer")
        expect(page.locator(".card:not(.whole)")).to_have_count(0, timeout=300_000)
        states = page.evaluate("[...states].map(JSON.parse)")
        assert len({state["whole"] for state in states}) >= 3 and len({state["text"] for state in states}) >= 4
        assert len({state["boxes"] for state in states}) >= 2
        accept_all_and_sign(page)
        expect(page.get_by_text("Signed. Reopen")).to_be_visible()
        expect(page.locator(".saved")).to_have_text("Saved ✓")
        shown = page.locator(".card header").all_inner_texts()
        outline = page.locator(".mark[data-owner] .outline").first.bounding_box()

        app.kill()
        app.start()
        page.reload()
        expect(page.get_by_text("Signed. Reopen")).to_be_visible()
        assert page.locator(".card header").all_inner_texts() == shown
        expect(page.locator(".room .worklist header")).to_contain_text("1/1")
        page.locator(".mark").first.wait_for(state="attached")
        assert any(abs(box.bounding_box()["x"] - outline["x"]) < 3 for box in page.locator(".outline").all())

    workspace = Workspace(app.home)
    review = load_review(workspace, 1)
    step, *later = list(review.entries)[1:]
    corrected = review.entries[step].checkpoint
    assert [decision.action for decision in review.standing].count("correct") == 2
    assert step.subject == "Effusion" and corrected.authors.boxes == "reader"
    assert not {review.entries[step].id for step in later} & {entry.id for entry in review.first.trace.linked}

    ran = cxmind("train", "cold-start", "--name", "v1", "--workspace", app.home)
    assert not ran.failed, ran.err
    change = belief(workspace, review, step, "v1") - belief(workspace, review, step, real_model)
    assert corrected.verdict == "present" and change > 0.5
