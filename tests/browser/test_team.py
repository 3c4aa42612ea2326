"""A coordinator's day: a batch, a difference, results, the PACS and a reader study's analysis."""

import io
import random
import zipfile

import httpx
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect

from cxmind.accounts.store import local_user
from cxmind.cases.records import Split
from cxmind.cases.table import CaseRow
from cxmind.studies.design import Hypothesis
from cxmind.studies.drafting import create_study
from cxmind.team.batches import hand_out
from cxmind.workspace.workspace import Workspace
from tests.support.browsing import click, drop, fill, join, shoot
from tests.support.films import dicom, noise, picture
from tests.support.real_servers import orthanc
from tests.support.scripted import Desk, add_case
from tests.support.serving import tiny_app
from tests.support.studies import Trial, add_reader, design


@pytest.fixture(scope="module")
def app(tiny, tmp_path_factory):
    """Case 1 is disputed, and an aided study has ended."""
    workspace = Workspace(tmp_path_factory.mktemp("team") / "workspace")
    user, rng = local_user(workspace), random.Random(0)
    cases = [add_case(workspace, user, CaseRow(label=f"film-{n}", split=Split.TRAIN)) for n in range(4)]
    ada, ben = (Desk(workspace, add_reader(workspace, user, name)) for name in ("Ada", "Ben"))
    hand_out(workspace, user, cases[:3], [ada.user.id, ben.user.id])
    for case in cases[:2]:
        ada.open(case).accept_rest().do("sign")
    ben.open(cases[0]).do("reject", "Effusion")
    ben.run().accept_rest().do("sign")
    ben.open(cases[1]).do("skip", note="Rotated")

    def score(shown, slot):
        is_right = rng.random() < (0.95 if slot.phase == "aided" else 0.7)
        return 1 + 3 * ((shown.context.images[0].image_id % 2 == 0) == is_right) + rng.randint(0, 1)

    Trial(workspace, user, design("aided", hypothesis=Hypothesis()), cases=16).launch().finish(score)
    create_study(workspace, user, design("aided", title="The next"))
    with tiny_app(workspace.folder, tiny(), "--accounts") as running:
        yield running


@pytest.fixture(scope="module")
def cookies(app, browser):
    with browser.new_context() as context:
        join(context.new_page(), f"{app.url}#join={app.first_link()}", "Lead")
        return context.cookies()


@pytest.fixture
def lead(app, page, cookies):
    page.context.add_cookies(cookies)
    page.goto(app.url)
    return page


def downloaded(page, button):
    with page.expect_download() as download:
        click(page, button)
    return download.value.path().read_bytes()


def test_a_disputed_film_is_two_clicks_away_and_is_settled_there(lead):
    click(lead, "Team")
    expect(lead.get_by_text("Skipped: Rotated")).to_be_visible()
    shoot(lead, "team")
    lead.get_by_role("link", name="0001").click()
    expect(lead.get_by_role("row", name="Effusion").first).to_contain_text("absent")
    click(lead, "+ Comment")
    fill(lead, Comment="Is <b>this</b> fluid?")
    click(lead, "Send")
    expect(lead.get_by_text("Is <b>this</b> fluid?")).to_be_visible()
    shoot(lead, "reads")
    click(lead, "Settle…")
    lead.get_by_label("It is").select_option("present")
    click(lead, "Settle")
    lead.reload()
    expect(lead.get_by_role("button", name="present", exact=True)).to_be_visible()
    click(lead, "Team")
    expect(lead.get_by_text("Readers differ on")).to_be_hidden()


def test_a_batch_is_made_from_a_filter_and_results_leave(lead):
    click(lead, "Cases")
    lead.get_by_role("searchbox").fill("4,")
    expect(lead.get_by_role("row", name="film-0")).to_be_hidden()
    lead.get_by_role("button", name="Assign").click()
    fill(lead, Name="June")
    lead.get_by_role("dialog").get_by_label("Ada").check()
    shoot(lead, "assign")
    click(lead, "Assign 1 case")
    expect(lead.get_by_role("dialog")).to_be_hidden()
    lead.get_by_role("searchbox").fill("")
    expect(lead.get_by_role("row", name="film-0")).to_be_visible()
    shoot(lead, "grid")
    click(lead, "Team")
    expect(lead.get_by_role("article").filter(has_text="June")).to_contain_text("0 of 1 signed")
    assert b"with a model in view" in downloaded(lead, "Report")
    click(lead, "Export…")
    lead.get_by_role("dialog").get_by_label("As").first.select_option("pdf")
    shoot(lead, "export")
    assert len(zipfile.ZipFile(io.BytesIO(downloaded(lead, "Export"))).namelist()) == 3
    click(lead, "Models")
    expect(lead.get_by_text("Learning at signing").first).to_be_visible()
    shoot(lead, "payoff")


def test_the_workspace_is_checked_and_text_in_a_film_is_blacked_out(lead, app):
    click(lead, "System")
    click(lead, "Check now")
    expect(lead.get_by_text("Everything is whole.")).to_be_visible()
    shoot(lead, "system")
    film = Image.linear_gradient("L").resize((800, 800)).point(lambda grey: grey // 2)
    ImageDraw.Draw(film).text((30, 30), "ROE JANE 01.02.1961", 255, ImageFont.load_default(24))
    click(lead, "Cases")
    drop(lead, {"named.png": picture(np.asarray(film))})
    lead.keyboard.press("Escape")
    lead.goto(f"{app.url}#Cases/21")
    click(lead, "Text in the film")
    expect(lead.get_by_role("dialog").get_by_role("combobox")).to_have_value("cover")
    lead.get_by_role("dialog").get_by_role("combobox").select_option("black out")
    shoot(lead, "text")
    click(lead, "Apply")
    click(lead, "Go on")
    expect(lead.get_by_role("dialog")).to_have_count(0)


def test_an_aided_study_shows_its_curves_and_the_next_is_sized(lead):
    click(lead, "Studies")
    lead.get_by_text("A trial").first.click()
    expect(lead.get_by_text("Over-reliance by reader")).to_be_visible()
    for figure in lead.locator(".studies img").all():
        expect(figure).not_to_have_js_property("naturalWidth", 0)
    shoot(lead, "aided-results")
    lead.get_by_text("The next").click()
    click(lead, "Size…")
    expect(lead.get_by_role("dialog").get_by_role("cell", name="Cases")).to_be_visible()
    shoot(lead, "sizing")


@pytest.mark.slow
def test_a_film_is_found_in_the_pacs_and_fetched(lead, tmp_path):
    with orthanc(tmp_path / "orthanc", "reader", "a password") as url:
        film = dicom(noise(99), PatientID="ID7", AccessionNumber="A7", SeriesInstanceUID="1.2.7", StudyDate="20240601")
        httpx.post(f"{url}/instances", content=film, auth=("reader", "a password"), trust_env=False).raise_for_status()
        click(lead, "System")
        click(lead, "Set…")
        fill(lead, DICOMweb=f"{url}/dicom-web", User="reader", Password="a password")
        click(lead, "Save")
        click(lead, "Cases")
        click(lead, "From the PACS")
        fill(lead, Accession="A7")
        click(lead, "Search")
        click(lead, "Preview")
        expect(lead.get_by_role("dialog").locator("img")).to_be_visible()
        shoot(lead, "pacs")
        click(lead, "Fetch the ticked studies")
        expect(lead.get_by_text("Done:")).to_contain_text("1 imported")
