"""From two models' real outputs to their errors, a chosen batch and a token, as a group's lead would go."""

import zipfile

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browsing import click, fill, shoot
from tests.support.serving import App


@pytest.fixture
def app(shared, cxmind, workspace, tmp_path):
    """Twelve real films. The last three have no reference. The scores and boxes are made up."""
    films = sorted((shared / "cxr/images").iterdir())[:12]
    truths = ["Effusion", "Mass", "No Finding"] * 3 + [""] * 3
    rows = (
        f"{film},{truth},{'AB'[place % 2]},{30 + 4 * place}\n"
        for place, (film, truth) in enumerate(zip(films, truths, strict=True))
    )
    (tmp_path / "cases.csv").write_text("image,findings,centre,age\n" + "".join(rows))
    assert not cxmind("import", tmp_path / "cases.csv").failed
    for model, step in (("v1", 2), ("v2", 3)):
        boxes = (
            f"{film.name},{'Mass' if place % step else 'Effusion'},{0.35 + place / 20},{40 * step},200,260,380\n"
            for place, film in enumerate(films)
        )
        (tmp_path / "boxes.csv").write_text("image,finding,score,x1,y1,x2,y2\n" + "".join(boxes))
        ran = cxmind("outputs", "import", tmp_path / "boxes.csv", "--model", model, "--frame", "pixels")
        assert not ran.failed, ran.err
    with App(workspace.folder) as running:
        yield running


def test_a_lead_sees_the_errors_compares_versions_chooses_a_batch_and_makes_a_token(page, app):
    page.goto(f"{app.url}#Errors")
    expect(page.get_by_text("On 9 cases")).to_be_visible()
    shoot(page, "errors")
    page.get_by_role("button", name="Mass: false").click()
    expect(page.locator(".exhibits article")).to_have_count(2)
    page.wait_for_function("[...document.querySelectorAll('.exhibits img')].every(one => one.naturalWidth)")
    shoot(page, "errors-gallery")
    page.keyboard.press("Escape")

    page.locator(".errors").get_by_label("Model").first.select_option("v2")
    page.locator(".errors").get_by_label("Against").select_option("v1")
    page.get_by_role("button", name="All findings: fixed").click()
    expect(page.locator(".exhibits article").first.locator("figure")).to_have_count(2)
    shoot(page, "errors-side-by-side")
    page.keyboard.press("Escape")
    shoot(page, "errors-compared")
    with page.expect_download() as saved:
        click(page, "Download the report")
    assert "figures/findings.svg" in zipfile.ZipFile(saved.value.path()).namelist()
    page.get_by_role("button", name="Make a batch of the 2 cases").click()
    click(page, "Assign 2 cases")
    expect(page.get_by_text("Assigned 2 cases")).to_be_visible()

    click(page, "This site's counts…")
    fill(page, **{"site's name": "North"})
    with page.expect_download() as saved:
        click(page, "Download")
    click(page, "Pool sites…")
    page.get_by_label("Each site's counts").set_input_files([saved.value.path()] * 2)
    with page.expect_download() as pooled:
        page.get_by_role("dialog").get_by_role("button", name="Download the report").click()
    assert b"1 site (North)" in zipfile.ZipFile(pooled.value.path()).read("methods.txt")

    click(page, "Cases")
    page.locator("select[name=number]").select_option(label="Score of v1")
    page.get_by_label("Order").select_option("highest")
    expect(page.locator(".results tbody tr").first).to_contain_text("0004")
    shoot(page, "cases-by-score")
    click(page, "Assign")
    fill(page, Name="Hard ones")
    page.get_by_role("dialog").get_by_label("Films").select_option("uncertainty")
    shoot(page, "choose-films")
    click(page, "Assign 3 cases")
    expect(page.get_by_text("Assigned 3 cases")).to_be_visible()

    click(page, "Settings")
    click(page, "API tokens…")
    fill(page, Name="nightly")
    click(page, "Make a token")
    bearer = {"Authorization": f"Bearer {page.get_by_label('The new token').input_value()}"}
    shoot(page, "tokens")
    assert len(httpx.get(f"{app.url}api/v1/batches", headers=bearer, trust_env=False).json()) == 2
    click(page, "Revoke")
    expect(page.get_by_role("cell", name="revoked")).to_be_visible()
    page.goto(f"{app.url}api/v1/docs")
    shoot(page, "api-docs")
    page.goto(f"{app.url}?view=api")
    expect(page.get_by_text("continue_reading").locator("visible=true").first).to_be_visible()
    shoot(page, "api-gradio")
