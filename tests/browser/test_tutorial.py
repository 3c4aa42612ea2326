import json
from itertools import combinations

from playwright.sync_api import expect

from cxmind_ui.reference import reference
from scripts.pictures import DOCS, follow_tutorial
from tests.support.browsing import shoot
from tests.support.serving import App, until


def test_the_tutorial_can_be_followed_to_its_end(page, starter, tmp_path):
    with App(tmp_path / "workspace") as app:
        follow_tutorial(page, app, tmp_path)
    row = json.loads((tmp_path / "corrections" / "messages.jsonl").read_text())
    assert (
        row["messages"][-1]["content"].startswith("<think>") and (tmp_path / "corrections" / row["images"][0]).exists()
    )
    assert "reject" in (tmp_path / "findings" / "findings.csv").read_text()


def test_the_page_on_the_commands_is_up_to_date():
    assert (DOCS / "commands.md").read_text() == reference(), "Run: python -m cxmind_ui.reference > docs/commands.md"


def test_a_reading_fits_the_screen_shows_its_heat_map_and_is_signed_in_three_keys(page, starter, tmp_path):
    with App(tmp_path / "workspace") as app:
        page.goto(app.ready().url)
        expect(page.locator(".card.whole").last).to_contain_text("Final answer", timeout=120_000)
        expect(page.locator(".card").last).to_be_in_viewport(ratio=1)
        expect(page.get_by_label("Hint")).to_contain_text("1 of 4")
        page.keyboard.press("ArrowDown")
        labels = [one.bounding_box() for one in page.locator(".mark .name").all() if one.is_visible()]
        assert labels and not any(overlap(one, other) for one, other in combinations(labels, 2))
        before = page.locator(".pane").screenshot()
        page.keyboard.press("g")
        expect(page.get_by_role("button", name="Heat map")).to_have_attribute("aria-pressed", "true")
        assert page.locator(".pane").screenshot() != before
        shoot(page, "heat")
        for key in ("Shift+A", "o", "Shift+N"):
            page.keyboard.press(key)
        expect(page.get_by_text("Signed. Reopen")).to_be_visible()
        until(lambda: not app.api.get("session").json()["preferences"]["shows_hint"], 10)  # a reload would cancel it
        page.reload()
        expect(page.locator(".card.whole").last).to_be_visible()
        assert not app.api.get("session").json()["preferences"]["shows_hint"]


def overlap(one, other):
    return all(
        one[start] < other[start] + other[size] and other[start] < one[start] + one[size]
        for start, size in (("x", "width"), ("y", "height"))
    )
