"""From corrections, through SFT and GRPO, to a promoted model that the next reading uses."""

import csv

import pytest
from playwright.sync_api import expect

from cxmind.models.versions import resolve
from cxmind.review.store.reviews import load_review
from cxmind.workspace.workspace import Workspace
from tests.support.browsing import accept_all_and_sign, click, drop, open_case, shoot
from tests.support.data import film
from tests.support.films import write
from tests.support.serving import App, tiny_app

RECIPE = """
description = "A quick one"
rollouts = { group = 2, max_tokens = 8 }
stages = [
  { name = "cold-start", max_steps = 12, batch = 2, learning_rate = 3e-3 },
  { name = "grpo-closed", method = "grpo", questions = "closed", max_steps = 2, batch = 2 },
  { name = "grpo-open", method = "grpo", questions = "open", max_steps = 2, batch = 2 },
]
"""
TABLE = b"image,split,findings\n1.png,train,\n2.png,val,Effusion\n3.png,val,No Finding\n"


@pytest.fixture
def corrected(page, tiny, tmp_path):
    """Leaves the page in an app with one signed review, and gives the finding that was corrected in it."""
    home = tmp_path / "workspace"
    write(home / "recipes" / "quick.toml", RECIPE)
    with tiny_app(home, tiny()) as app:
        page.goto(app.ready().url)
        drop(page, {"cases.csv": TABLE} | {f"{number}.png": film(number, number % 2) for number in (1, 2, 3)})
        page.keyboard.press("Escape")
        expect(page.locator(".facts h2")).to_contain_text("0002")
        expect(page.locator(".card.whole").last).to_contain_text("Final answer")
        finding = page.locator(".card h3").nth(1).inner_text()
        for key in ("Enter", "x"):
            page.keyboard.press(key)
        expect(page.locator(".saved")).to_have_text("Saved ✓")
        expect(page.locator(".card.whole").last).to_contain_text("Final answer")
        accept_all_and_sign(page)
        expect(page.locator(".room .worklist header")).to_contain_text("1/4")
        yield finding


def test_the_loop_closes_without_a_terminal(page, corrected, tmp_path):
    page.get_by_role("button", name="Models").click()
    page.get_by_label("Recipe").select_option("quick")
    page.get_by_role("button", name="Start training").click()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Resume").click()

    page.get_by_role("button", name="Read", exact=True).click()
    page.locator(".worklist li button").first.click()
    expect(page.locator(".facts h2")).to_contain_text("0001")
    expect(page.locator(".card.whole").last).to_contain_text("Final answer")
    page.get_by_role("button", name="Models").click()
    expect(page.locator(".version header .tag")).not_to_have_text("running", timeout=400_000)
    expect(page.locator(".curve figcaption")).to_contain_text(
        ["cold-start loss", "grpo-closed reward", "grpo-open reward"]
    )
    expect(page.locator(".trial")).to_contain_text("2 imported references")

    name = page.locator(".version h2").last.inner_text()
    page.get_by_role("button", name="Promote").click()
    expect(page.get_by_role("dialog")).to_contain_text("the recipe asks for 20")
    page.get_by_label("Override this").check()
    page.get_by_role("button", name="Promote anyway").click()
    expect(page.locator(".lamp.ready")).to_have_text(name, timeout=120_000)
    page.get_by_role("button", name="Read", exact=True).click()
    page.locator(".worklist li button").last.click()
    expect(page.locator(".facts h2")).to_contain_text("0004")
    expect(page.locator(".card.whole").last).to_contain_text("Final answer")
    workspace = Workspace(tmp_path / "workspace")
    review = load_review(workspace, workspace.value("SELECT current_review FROM users"))
    assert {entry.model_version for entry in review.entries.values()} == {name}

    page.get_by_role("button", name="Models").click()
    page.get_by_role("button", name="Roll back to tiny").click()
    expect(page.locator(".lamp.ready")).to_have_text("tiny", timeout=120_000)


@pytest.mark.slow
def test_the_starter_learns_from_real_films_at_signing_and_by_retraining(page, starter, shared, tmp_path):
    with (shared / "cxr" / "cases.csv").open() as table:
        by_patient = list({row["patient"]: row for row in csv.DictReader(table)}.values())
    rows = [
        row
        for split, count in (("train", 6), ("val", 3))
        for row in [r for r in by_patient if r["split"] == split][:count]
    ]
    lines = (f"{index}.jpg,{row['split']},{row['findings']}" for index, row in enumerate(rows))
    films = {f"{index}.jpg": (shared / "cxr" / row["image"]).read_bytes() for index, row in enumerate(rows)}
    with App(tmp_path / "workspace") as app:
        page.goto(app.ready().url)
        drop(page, {"cases.csv": "\n".join(["image,split,findings", *lines]).encode()} | films)
        page.keyboard.press("Escape")
        click(page, "Models")
        click(page, "Turn on")
        click(page, "Read")
        for number in range(2, 8):
            open_case(page.locator(".worklist li button").nth(number - 1))
            expect(page.locator(".facts h2")).to_contain_text(f"000{number}")
            expect(page.locator(".card.whole").last).to_contain_text("Final answer", timeout=120_000)
            for key in ("Enter", "x"):
                page.keyboard.press(key)
            expect(page.locator(".card").nth(1)).to_contain_text("Changed")
            expect(page.locator(".card:not(.whole)")).to_have_count(0, timeout=120_000)
            shoot(page, f"real-{number}")
            accept_all_and_sign(page)
            expect(page.get_by_text("Signed. Reopen")).to_be_visible()

        click(page, "Models")
        expect(page.get_by_text("It can serve after 8 more signed cases")).to_be_visible(timeout=60_000)
        click(page, "Start training")
        expect(page.locator(".trial")).to_contain_text("3 imported references", timeout=600_000)
        shoot(page, "real-trained")
        name = page.locator(".version h2").last.inner_text()
        click(page, "Promote")
        page.get_by_label("Override this").check()
        click(page, "Promote anyway")
        expect(page.locator(".lamp.ready")).to_have_text(name, timeout=120_000)
        click(page, "Read")
        open_case(page.locator(".worklist li button").last)
        expect(page.locator(".card.whole").last).to_contain_text("Final answer", timeout=120_000)
    workspace = Workspace(app.home)
    review = load_review(workspace, workspace.value("SELECT current_review FROM users"))
    assert {entry.model_version for entry in review.entries.values()} == {name}
    assert resolve(name, workspace).readout and len(resolve(name, workspace).reviews) == 6
