"""The reading room, on a tiny model."""

import itertools
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from cxmind.accounts.store import local_user
from cxmind.cases.editing import erase_patient
from cxmind.cases.store.cases import load_case
from cxmind.imaging.reading import read_radiograph
from cxmind.imaging.rendering import render
from cxmind.review.store.reviews import load_review
from cxmind.workspace.workspace import Workspace
from tests.imaging.test_dicom import lut
from tests.support.browsing import accept_all_and_sign, centre, drag, drop, open_case
from tests.support.films import dicom, noise, ramp
from tests.support.serving import App, tiny_app, until

HOSTILE = '<img src=x onerror="throw 1"> ${alert(1)} {{7*7}}'
seeds = itertools.count(100)


@pytest.fixture(scope="module")
def app(tiny, tmp_path_factory):
    home = tmp_path_factory.mktemp("room") / "workspace"
    with tiny_app(home, tiny()) as running:
        yield running.ready()


@pytest.fixture
def read(app, page):
    """Imports films through the page and opens the first one's case."""

    def bring(*films, finished=True, **preferences):
        if page.url == "about:blank":
            app.api.post("preferences", json=preferences)
            page.goto(app.url)
        drop(
            page, {f"{index}.dcm": data for index, data in enumerate(films or [dicom(noise(next(seeds), (400, 400)))])}
        )
        number = re.search(r"Case (\d+)", page.locator(".outcomes").inner_text())[1]
        page.keyboard.press("Escape")
        open_case(page.locator(".worklist li button", has_text=number))
        expect(page.locator(".facts h2")).to_contain_text(number)
        page.locator(".readout").first.wait_for()
        if finished:
            settle(page)
        return number

    return bring


def settle(page):
    expect(page.locator(".saved")).not_to_contain_text("Saving")
    expect(page.locator(".card.whole").last).to_contain_text("Final answer")


def stored(app):
    workspace = Workspace(app.home)
    return load_review(workspace, workspace.value("SELECT current_review FROM users"))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def greys(page):
    """The canvas's middle row, after the next frame."""
    return np.array(
        page.evaluate("""async () => {
          await new Promise(requestAnimationFrame);
          const canvas = document.querySelector(".pane canvas");
          return [...canvas.getContext("2d").getImageData(0, canvas.height >> 1, canvas.width, 1).data];
        }""")[::4]
    )


def test_the_browser_shows_what_the_model_is_given(page, read):
    sigmoid = {"VOILUTFunction": "SIGMOID", "RescaleSlope": -1, "RescaleIntercept": 3000}
    for header in (
        {"WindowCenter": 1500, "WindowWidth": 2000, "PhotometricInterpretation": "MONOCHROME1"},
        {"WindowCenter": 900, "WindowWidth": 1500, **sigmoid},
        {"VOILUTSequence": lut(np.arange(4096) ** 2 // 4096, 0, 12)},
    ):
        read(film := dicom(ramp(shape=(900, 2000)), **header), finished=False)
        shown = greys(page)
        expected = np.asarray(render(read_radiograph(film)[0]).resize((len(shown), 1)))[0]
        assert np.abs(shown - expected)[2:-2].max() <= 2, header


def test_windowing_has_the_full_depth_and_asks_nothing_of_the_server(page, read):
    pixels = np.full((100, 400), 2048, np.uint16)
    pixels[:, 200:], pixels[:10] = 2049, 4000  # or else the window would show nothing, and give way
    read(dicom(pixels, WindowCenter=2049, WindowWidth=4096))
    first, requests = greys(page), []
    page.on("request", lambda sent: "/news" in sent.url or requests.append(sent.url))
    press(page, "h")
    for _ in range(6):
        drag(page, (900, 400), (250, 400))
    narrow = greys(page)
    assert abs(first[600] - first[100]) <= 1 and narrow[600] - narrow[100] > 100
    press(page, "i")
    assert abs(greys(page)[100] - (255 - narrow[100])) <= 1
    press(page, "Space")
    assert np.array_equal(greys(page), first) and requests == []


def test_a_box_is_drawn_moved_resized_relabelled_and_deleted_exactly_at_any_zoom(app, page, read):
    read()
    press(page, "ArrowDown", "Backspace", "Backspace")
    expect(page.locator(".mark.own")).to_have_count(0)
    x, y = centre(page.locator(".pane"))
    page.mouse.move(x, y)
    page.mouse.wheel(0, -np.log(4) / 0.0018)
    side = 4 * page.locator(".pane").evaluate("pane => pane.clientHeight")

    def corners():
        settle(page)
        (box,) = list(stored(app).entries.values())[1].checkpoint.boxes
        return pytest.approx([(value - 0.5) * side for value in (box.x1, box.y1, box.x2, box.y2)], abs=2)

    press(page, "b")
    drag(page, (x - 100, y - 50), (x + 100, y + 150))
    assert corners() == [-100, -50, 100, 150]
    drag(page, (x - 100, y), (x - 70, y + 20))
    assert corners() == [-70, -30, 130, 170]
    drag(page, (x + 130, y + 170), (x + 30, y + 70))
    assert corners() == [-70, -30, 30, 70]
    press(page, "Space", "l")
    page.get_by_label("Label", exact=True).fill("left base")
    press(page, "Enter")
    expect(page.locator(".mark.own .name")).to_contain_text("left base")
    assert corners() == [-70, -30, 30, 70]
    assert page.locator(".mark.own .outline").get_attribute("width").startswith(("25", "24.9"))


def test_a_box_that_is_dragged_out_of_its_region_loses_that_name(app, page, read):
    read()
    press(page, "ArrowDown", "Backspace", "Backspace", "c")
    x, y = centre(page.locator(".pane"))
    page.get_by_role("button", name="Draw a box").click()
    drag(page, (x - 200, y - 100), (x - 100, y))
    page.get_by_label("Label of box 1").fill("right mid lung zone")
    page.get_by_label("Present").check()
    press(page, "Enter")

    def labels():
        settle(page)
        return [box.label for box in list(stored(app).entries.values())[1].checkpoint.boxes]

    assert labels() == ["right mid lung zone"]
    page.locator(".card").nth(1).locator("h3").click()
    drag(page, (x - 200, y - 70), (x - 190, y - 60))
    assert labels() == ["right mid lung zone"]
    drag(page, (x - 190, y - 60), (x - 190, y + 100))
    assert labels() == [list(stored(app).entries)[1].subject.lower()]


def test_a_reader_corrects_adds_undoes_signs_and_gets_a_report_in_which_text_stays_text(app, page, read):
    read()
    press(page, "Enter", "c")
    page.get_by_role("textbox", name="Reasoning").fill(f"Possibly {HOSTILE}")
    page.get_by_label("Matters clinically").check()
    press(page, "Enter")
    card = page.locator(".card").nth(1)
    expect(card).to_contain_text(HOSTILE)
    expect(card.get_by_title("Doubt about the finding")).to_have_text("Possibly")
    expect(card).to_contain_text("faulty reasoning")
    press(page, "d")
    expect(card).to_contain_text("The model first wrote")

    press(page, "a")
    page.keyboard.type("Azygos lobe")
    press(page, "Enter")
    expect(page.locator(".card.whole").last).to_contain_text("Azygos lobe")
    press(page, "Control+z")
    expect(page.locator(".card", has_text="Azygos")).to_have_count(0)
    settle(page)

    press(page, "Shift+N")
    expect(page.get_by_role("dialog")).to_contain_text("not reviewed")
    press(page, "n")
    page.get_by_role("button", name="Copy as text").click()
    expect(page.get_by_text("on the clipboard")).to_be_visible()
    assert HOSTILE in page.evaluate("navigator.clipboard.readText()")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save report").click()
    report = page.context.new_page()
    report.set_content(saved.value.path().read_text())
    assert (
        report.locator("img").count() == 1
        and len(re.findall(rb"/Type /Page\b", report.pdf(prefer_css_page_size=True))) == 1
    )
    page.get_by_role("button", name="History").click()
    expect(page.get_by_role("dialog")).to_contain_text("Azygos lobe: Present (missed finding)")
    press(page, "Escape")
    page.get_by_role("button", name="Reopen").click()
    expect(page.get_by_role("button", name="Sign and next")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")


def test_acts_outlast_a_lost_answer_a_dead_connection_and_a_reload_and_are_never_doubled(app, page, read):
    page.route("**/acts", lambda route: (route.fetch(), route.abort()))  # first, since it takes hold a moment later
    read()
    press(page, "Enter", "x")
    expect(page.locator(".saved")).to_contain_text("2 acts not saved yet")
    expect(page.locator(".card").nth(1)).to_contain_text("Changed")
    page.on("dialog", lambda leaving: leaving.accept())
    page.reload()
    expect(page.locator(".saved")).to_contain_text("not saved yet")
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator(".saved")).to_have_text("Saved ✓")
    assert [decision.action for decision in stored(app).decisions] == ["accept", "reject"]
    assert (
        page.evaluate("Object.keys({...sessionStorage, ...localStorage}).filter(key => key.includes('cxmind'))") == []
    )


def test_read_first_and_pausing(app, page, read):
    read(finished=False, read_first=True, pause_at_each=True)
    page.get_by_role("button", name="Cardiomegaly").click()
    press(page, "ArrowLeft")
    expect(page.get_by_text("Commit your first read, or clear it")).to_be_visible()
    expect(page.locator(".card")).to_have_count(0)
    page.get_by_role("button", name="Commit and reveal").click()
    expect(page.get_by_text("Your first read: Cardiomegaly")).to_be_visible()
    expect(page.get_by_text("waiting for your decision")).to_be_visible()
    expect(page.locator(".card h3", has_text="Cardiomegaly")).to_be_visible()
    undecided = page.locator(".card.whole:not(:has(.decision))")
    expect(undecided.locator("h3")).to_have_text(["Differential"])
    press(page, "Enter")
    expect(undecided.locator(".verdict")).to_have_count(1)


def test_a_typed_question_gets_its_own_reading(page, read):
    read()
    lasts = {
        "Is there a drain?": "Is there a drain?",
        "Locate mass": "Mass",
        "Which? A) PA B) AP": "Final answer",
        "What is it?": "Answer",
        "report": "Impression",
    }
    for count, (text, last) in enumerate(lasts.items(), 2):
        page.get_by_label("Question", exact=True).fill(text)
        press(page, "Enter")
        expect(page.locator(".asked button")).to_have_count(count)
        expect(page.locator(".card.whole h3").last).to_have_text(last)


def test_sign_and_next_then_skip_with_a_reason(page, read):
    number = read(*(dicom(noise(next(seeds))) for _ in range(2)))
    press(page, "n", "Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert page.locator(".facts h2").inner_text().startswith(f"Case {number}"), "one Enter too many must not sign"
    press(page, "n", "Shift+A")
    expect(page.locator(".facts h2")).to_contain_text(f"{int(number) + 1:04}")
    press(page, "k")
    page.get_by_role("button", name="Not a chest film").click()
    expect(page.locator(".worklist li").last.locator("i")).to_have_class("skipped")
    expect(page.locator(".worklist li", has_text=number).locator("i")).to_have_class("signed")


def test_images_hang_side_by_side_and_measurements_say_what_they_mean(page, read):
    study = {"PatientID": "88213", "StudyInstanceUID": "1.2.9", "StudyDate": "20240105"}
    frontal = dicom(
        noise(1, (400, 400)), ViewPosition="AP", ImagerPixelSpacing=[1, 1], PatientOrientation=["L", "F"], **study
    )
    read(frontal, dicom(noise(2), ViewPosition="LL", **study), dicom(noise(3), PatientID="88213", StudyDate="20240101"))
    expect(page.locator(".readout")).to_contain_text(["AP", "lateral", "PRIOR PA, 4 days earlier"])
    expect(page.locator(".side")).to_have_text(["R", "L"])
    (x, y), width = (
        centre(page.locator(".pane").first),
        page.locator(".pane").first.evaluate("pane => pane.clientWidth"),
    )
    for key, start, end in [
        ("m", x - width / 4, x + width / 4),
        ("m", x + width - 50, x + width + 50),
        ("t", x - 50, x + 50),
        ("t", x - 100, x + 100),
    ]:
        press(page, key)
        drag(page, (start, y), (end, y))
    expect(page.locator(".measurement text")).to_contain_text(
        [re.compile(r"(199\.\d|200\.\d) mm at detector"), "16 px"]
    )
    expect(page.locator(".ratio")).to_have_text("CTR 0.50 · an AP film magnifies the heart")
    press(page, "e")
    expect(page.locator(".readout").first).to_contain_text("CLAHE")


def test_a_region_is_blacked_out_and_a_patient_found_and_erased(page, read):
    number = read(dicom(noise(next(seeds), (100, 400)) // 4 + 3000, WindowCenter=2000, WindowWidth=4000))
    page.get_by_role("button", name="Black out").click()
    drag(page, (200, 380), (400, 470))
    page.get_by_role("dialog").get_by_role("button", name="Black out").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.locator(".readout").wait_for()
    assert greys(page)[30:190].max() == 0 < greys(page)[300:700].min()

    page.get_by_role("button", name="Clinical notes").click()
    page.get_by_label("History").fill(f"haemoptysis {HOSTILE}")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".facts")).to_contain_text(HOSTILE)
    page.get_by_role("button", name="Cases").click()
    page.get_by_label("Search").fill("haemopt")
    expect(page.locator(".results tbody tr")).to_have_text([re.compile(number)])
    page.get_by_role("button", name="Correct or erase").click()
    page.get_by_role("button", name="Erase patient").click()
    page.get_by_role("button", name="Erase", exact=True).click()
    expect(page.get_by_text("No case matches.")).to_be_visible()
    page.get_by_role("button", name="Read", exact=True).click()
    expect(page.locator(".facts h2")).not_to_contain_text(f"Case {number}")


def test_a_correction_is_listed_and_a_cancelled_training_can_be_resumed(app, page, read):
    read()
    Workspace(app.home).execute("UPDATE patients SET split = 'train'")
    finding = page.locator(".card h3").nth(1).inner_text()
    press(page, "Enter", "x")
    expect(page.locator(".saved")).to_have_text("Saved ✓")
    settle(page)
    accept_all_and_sign(page)
    expect(page.locator(".worklist [aria-current] i")).to_have_class("signed")
    page.get_by_role("button", name="Models").click()
    expect(page.locator(".corrections")).to_contain_text(finding)
    page.get_by_role("button", name="Start training").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Resume")).to_be_enabled()


def test_a_model_that_cannot_load_says_why_and_leaves_the_case_usable(page, tmp_path):
    with App(tmp_path / "workspace", "--model", "/no/model") as app:
        page.goto(app.url)
        expect(page.locator(".card").first).to_contain_text("There is no model “/no/model”")
        press(page, "a")
        page.keyboard.type("Mass")
        press(page, "Enter")
        expect(page.locator(".card.whole")).to_contain_text("Added")
        expect(page.locator(".saved")).to_have_text("Saved ✓")


def test_undo_takes_the_highlight_back_and_says_what_it_undid(app, page, read):
    read()
    second = page.locator(".card").nth(1).get_attribute("data-key")
    for waits in (False, True):  # with the acts still on their way, and with them saved
        page.locator(".card").first.click()
        press(page, "Enter", "Enter")
        if waits:
            settle(page)
        press(page, "Control+z", "x")
        expect(page.locator(".toast")).to_contain_text("Undid accepting")
        settle(page)
        expect(page.locator(f'.card[data-key="{second}"]')).to_contain_text("Changed")
        assert [decision.action for decision in stored(app).standing] == ["accept", "reject"]
        press(page, "Control+z", "Control+z")
        settle(page)


def test_a_double_click_acts_once_and_a_reload_stays_on_the_page(app, page, read):
    read()
    page.get_by_role("button", name="Accept", exact=True).dblclick()
    settle(page)
    assert len(stored(app).standing) == 1
    page.get_by_role("button", name="Studies").click()
    page.get_by_role("button", name="+ New study").click()
    page.get_by_label("Title").fill("Once")
    page.get_by_role("button", name="Create").dblclick()
    page.get_by_label("Consent text").fill("Typed, and not left.")
    page.reload()
    expect(page.get_by_label("Consent text")).to_have_value("Typed, and not left.")
    (study,) = app.api.get("studies").json()["studies"]
    arm = {"name": "Quokka", "source": "imported"}
    app.api.post(f"studies/{study['id']}/design/edit", json={"seen": {"arms": []}, "wanted": {"arms": [arm]}})
    page.get_by_label("Hidden repeats").fill("20")
    press(page, "Tab")
    expect(page.get_by_role("cell", name="Quokka")).to_be_visible()
    until(lambda: app.api.get(f"studies/{study['id']}").json()["study"]["design"]["repeats"] == 20)


def test_lists_follow_what_is_done_elsewhere_and_recover_from_an_outage(app, page, read):
    number = read(finished=False)
    page.context.set_offline(True)
    page.get_by_role("button", name="Cases", exact=True).click()
    page.context.set_offline(False)
    row = page.locator(".results tr", has_text=number)
    row.get_by_role("button", name="Correct or erase").click()
    page.get_by_label("Split of").select_option("test")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(row).to_contain_text("test")
    workspace = Workspace(app.home)
    erase_patient(workspace, local_user(workspace), load_case(workspace, int(number)).patient_id)
    expect(row).to_have_count(0)
    page.get_by_role("button", name="Read", exact=True).click()
    expect(page.locator(".worklist li", has_text=number)).to_have_count(0)


@pytest.mark.parametrize("width", [1024, 820, 390])
def test_nothing_runs_off_a_narrow_screen(app, page, width):
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(app.url)
    expect(page.locator(".top .lamp")).to_be_visible()
    assert page.locator(".top button").evaluate_all(
        "all => all.every(b => b.getBoundingClientRect().right <= innerWidth)"
    )
    expect(page.locator(".room .viewer")).to_be_visible(visible=width > 640)
