import json

from cxmind_ui.reference import reference
from scripts.pictures import DOCS, follow_tutorial
from tests.support.serving import App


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
