"""Three readers at two centres, from their invitations to the export."""

import csv
import io
import zipfile

import pytest
from playwright.sync_api import expect

from cxmind.accounts.store import local_user
from cxmind.cases.table import CaseRow
from cxmind.workspace.workspace import Workspace
from tests.support.browsing import click, fill, join, shoot
from tests.support.scripted import add_case
from tests.support.serving import tiny_app
from tests.support.studies import ARMS, READERS, table


@pytest.fixture
def app(tiny, tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    for number in range(3):
        add_case(workspace, local_user(workspace), CaseRow(label=f"film-{number}"))
    with tiny_app(workspace.folder, tiny(), "--accounts") as running:
        yield running


def invite(page):
    links = []
    click(page, "People")
    for name, (centre, years) in READERS.items():
        click(page, "+ Invite")
        fill(page, Name=name, Centre=centre, Years=years)
        click(page, "Make the link")
        links.append(page.get_by_role("textbox", name="Link").input_value())
        page.keyboard.press("Escape")
    shoot(page, "people")
    return links


def design(page, model):
    click(page, "Studies")
    click(page, "+ New study")
    fill(page, Title="Two readings compared")
    click(page, "Create")
    expect(page.get_by_role("button", name="Launch")).to_be_disabled()
    click(page, "+ Add cases")
    page.get_by_label("Numbers").fill("1, 2")
    expect(page.get_by_role("dialog").get_by_role("status")).to_have_text("2 cases: 0001, 0002")
    page.get_by_label("Numbers").fill("")
    click(page, "Add")
    click(page, "+ Add arm")
    fill(page, Name="Bilby", **{"hub id or folder": model})
    click(page, "Save")
    click(page, "Generate outputs")
    click(page, "+ Add arm")
    fill(page, Name="Quokka")
    page.get_by_role("dialog").get_by_label("Source").select_option("imported")
    click(page, "Save")
    with page.expect_file_chooser() as chooser:
        click(page, "Import table")
    rows = [("case", "output"), *((f"film-{number}", ARMS["Quokka"]) for number in range(3))]
    chooser.value.set_files({"name": "outputs.csv", "mimeType": "text/csv", "buffer": table(rows)})
    for name in READERS:
        page.get_by_label(name).check()
    shoot(page, "draft")
    page.get_by_label("Consent text").fill("I agree to rate.")
    page.get_by_label("Guidelines").click()
    expect(page.get_by_text("Ready to launch")).to_be_visible(timeout=240_000)
    click(page, "Preview as a reader")
    expect(page.locator(".rating .tag")).to_have_text("preview")
    click(page, "Leave")
    click(page, "Launch")
    click(page, "Launch")
    expect(page.get_by_role("heading", name="Progress")).to_be_visible()


def rate(page, link, comment):
    """Returns all that the server sent to this browser, but its own static files."""
    finished = []
    page.on("requestfinished", finished.append)
    join(page, link)
    click(page, "Begin")
    page.get_by_label("I have read this").check()
    click(page, "Start")
    for item in range(1, 8):
        expect(page.get_by_role("heading", name=f"{item} of 7")).to_be_visible()
        page.keyboard.type("4545x" if "Fine" in page.locator(".outputs").inner_text() else "21")
        if item == 2:
            shoot(page, "rating")
            page.get_by_label("Comment").fill(comment)
            page.keyboard.press("Escape")
            expect(page.locator(".saved")).to_have_text("Saved ✓")
            sent = received(finished)
            page.reload()
            finished.clear()  # the bodies of the old page's answers have gone with it
            expect(page.locator(".scoring h2")).to_be_visible()
            if page.locator(".scoring h2").inner_text() != "2 of 7":
                page.keyboard.press("ArrowLeft")
            expect(page.get_by_label("Comment")).to_have_value(comment)
        if "Fine" not in page.locator(".outputs").inner_text():
            page.keyboard.type("212")
        page.keyboard.press("n")
    expect(page.get_by_text("You have rated everything")).to_be_visible()
    return sent + received(finished)


def received(finished):
    answers = [
        request.response() for request in finished if "/static/" not in request.url and "/assets/" not in request.url
    ]
    finished.clear()
    return "".join(f"{answer.url}{answer.headers}{answer.body().decode(errors='ignore')}" for answer in answers)


def test_a_study_from_invitation_to_export(app, page, browser, tiny):
    join(page, f"{app.url}#join={app.first_link()}", "Coordinator")
    links = invite(page)
    design(page, str(tiny()))
    for number, link in enumerate(links):
        with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
            traffic = rate(own := context.new_page(), link, f"=remark{number}")
            assert "Fine words" in traffic and f"remark{number}" in traffic and '"state":"ready"' in traffic
            secrets = ("Bilby", "Quokka", "arm", "tiny", "repeat", *(f"remark{other}" for other in range(number)))
            assert [word for word in secrets if f'"{word}' in traffic or (word[0] in "BQ" and word in traffic)] == []
            assert str(tiny()) not in traffic and all(f"remark{other}" not in traffic for other in range(number))
            assert own.evaluate("Object.keys({...sessionStorage, ...localStorage}).join()") == ""

    click(page, "Studies")
    expect(page.get_by_text("14/14")).to_be_visible()
    shoot(page, "progress")
    for label in ("Close the study", "Unblind the study"):
        click(page, label)
        page.get_by_role("dialog").get_by_role("button", name=label).click()
    expect(page.get_by_role("cell", name="Quokka − Bilby").first).to_be_visible()
    page.wait_for_function(
        "[...document.querySelectorAll('.figures img')].filter(one => one.naturalWidth).length === 2"
    )
    shoot(page, "results")
    with page.expect_download() as download:
        click(page, "Download everything")
    text = zipfile.ZipFile(download.value.path()).read("ratings.csv").decode("utf-8-sig")
    rows = [row for row in csv.DictReader(io.StringIO(text)) if row["purpose"] == "main"]
    assert len(rows) == 3 * 6 * 5 and {row["centre"] for row in rows} == {"North", "South"}
    assert {row["score"] for row in rows if row["arm"] == "Quokka"} == {"4", "5", ""}
    assert {row["score"] for row in rows if row["arm"] == "Bilby"} == {"1", "2"} and "'=remark0" in text
