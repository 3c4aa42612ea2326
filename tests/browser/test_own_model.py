import json

import psutil
from playwright.sync_api import expect

from tests.support.browsing import accept_all_and_sign, click, open_case, shoot
from tests.support.serving import App, until


def bring(page, file):
    click(page, "Models")
    with page.expect_file_chooser() as chooser:
        click(page, "Import outputs")
    chooser.value.set_files(file)
    click(page, "Preview")


def test_two_models_real_outputs_are_imported_corrected_signed_and_exported(page, shared, cxmind, workspace, tmp_path):
    folder = shared / "model_outputs"
    assert not cxmind("import", folder / "films", folder / "films.csv").failed
    assert not cxmind(
        "outputs", "import", folder / "pneumonia" / "chestx-reasoner.json", "--model", "ChestX-Reasoner"
    ).failed
    cards, cases = page.locator("article.card"), page.locator(".worklist li button")

    def correct_and_sign(place, name):
        open_case(cases.nth(place))
        expect(page.get_by_text(f"Recorded output of {name}")).to_be_visible()
        count = cards.count()
        cards.last.click()
        page.keyboard.press("x")
        expect(cards.last).to_contain_text("Changed")
        expect(cards).to_have_count(count)
        shoot(page, f"own-{name}-{place}")
        accept_all_and_sign(page)
        expect(cases.nth(place).get_by_label("signed")).to_be_visible()

    with App(workspace.folder) as app:
        page.goto(app.url)
        bring(page, folder / "pneumonia" / "gpt-4o.json")
        expect(page.get_by_text("14 new outputs of gpt-4o")).to_be_visible()
        shoot(page, "own-preview")
        click(page, "Import 14 outputs")
        expect(page.locator(".recorded tr")).to_have_count(2)
        shoot(page, "own-models")
        click(page, "Read")
        for place in (1, 2):
            correct_and_sign(place, "ChestX-Reasoner")
        page.get_by_title("Choose a batch or a model").click()
        page.get_by_label("Whose readings").select_option("gpt-4o")
        expect(page.locator(".worklist").get_by_label("signed")).to_have_count(0)
        for place in (1, 2):
            correct_and_sign(place, "gpt-4o")
        app.ready()
        loaded = (
            one.path
            for process in (app.process, *app.process.children())
            for one in psutil.Process(process.pid).memory_maps()
        )
        assert not any("libtorch" in path for path in loaded)
    with App(workspace.folder) as app:
        page.goto(app.url)
        expect(page.locator(".worklist").get_by_label("signed")).to_have_count(2)
    assert not cxmind("export", tmp_path / "out", "--format", "messages").failed
    rows = [json.loads(line) for line in (tmp_path / "out" / "messages.jsonl").read_text().splitlines()]
    said = {(row["model"], row["messages"][-1]["content"].startswith("<think>")) for row in rows}
    assert said == {("ChestX-Reasoner", True), ("gpt-4o", False)}


def test_the_page_asks_for_an_ambiguous_frame_and_the_list_of_findings_is_chosen_there(
    page, cxmind, workspace, shared, tmp_path
):
    film = next((shared / "model_outputs" / "films").iterdir())
    for name, text in {"first": "Mass", "boxed": "There is an effusion [600, 600, 900, 850]. No pneumothorax."}.items():
        (tmp_path / f"{name}.jsonl").write_text(json.dumps({"image": film.name, "response": text}))
    cxmind("import", film)
    cxmind("outputs", "import", tmp_path / "first.jsonl", "--model", "first")
    with App(workspace.folder) as app:
        page.goto(app.url)
        bring(page, tmp_path / "boxed.jsonl")
        expect(page.get_by_text("could be in several frames")).to_be_visible()
        page.get_by_label("The boxes' frame").select_option("thousand")
        shoot(page, "own-frame")
        click(page, "Preview")
        click(page, "Import 1 output")
        click(page, "Serve")
        until(lambda: app.model()["name"] == "boxed")
        click(page, "Choose or edit the list")
        page.get_by_label("Start from").select_option("chexpert")
        shoot(page, "own-list")
        click(page, "Check")
        expect(page.get_by_text("Effusion to Pleural Effusion")).to_be_visible()
        with page.expect_navigation():
            click(page, "Use it")
        click(page, "Read")
        expect(page.locator("article.card h3").first).to_have_text("Pleural Effusion")
        shoot(page, "own-boxed")
