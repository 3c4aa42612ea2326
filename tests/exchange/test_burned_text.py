"""Every way out of the app, on a film with a name in its pixels or in its overlay."""

import base64
import io
import re

import numpy as np
import pypdfium2
import pytest
from PIL import Image, ImageDraw, ImageFont

from cxmind.accounts import people
from cxmind.cases import burned_text
from cxmind.cases.burned_text import Treatment
from cxmind.cases.importing import SAMPLE
from cxmind.cases.store.cases import load_case, load_radiograph
from cxmind.errors import Forbidden
from cxmind.exchange.pdf import report_pdf
from cxmind.imaging.lettering import find_text
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.review.report import report_html
from cxmind.studies import drafting
from cxmind.studies.outputs import import_outputs
from cxmind.team.batches import hand_out
from tests.support.films import dataset, encoded, picture, write
from tests.support.model_server import slot_server
from tests.support.scripted import Desk
from tests.support.serving import App
from tests.support.studies import ARMS, PASSWORD, Trial, add_reader, table

SIZE = (900, 950)
NAME, LABEL = (30, 880, 250, 905), (690, 20, 830, 45)


def lettered(film):
    draw, font = ImageDraw.Draw(film), ImageFont.load_default(22)
    for box, words in ((NAME, "ROE^JANE 01.02.1961"), (LABEL, "AP PORTABLE")):
        draw.text(box[:2], words, 255, font, stroke_width=1, stroke_fill=0)
    return film


@pytest.fixture(scope="module")
def chest():
    return render(read_file(SAMPLE)).resize(SIZE, Image.Resampling.BOX).point(lambda grey: grey // 2)


@pytest.fixture
def named(chest, tmp_path):
    write(tmp_path / "in/cases.csv", "image,indication\nnamed.png,Mrs Okapi coughs")
    return write(tmp_path / "in/named.png", picture(np.asarray(lettered(chest.copy()))))


def shows(image, box):
    """The film is never this bright, so only letters are."""
    return np.asarray(image.convert("L").resize(SIZE).crop(box)).max() > 160


def embedded(text):
    return [Image.open(io.BytesIO(base64.b64decode(one))) for one in re.findall(r"(?<!xml;)base64,([\w+/=]+)", text)]


def in_pdf(data):
    return [one.get_bitmap().to_pil() for one in pypdfium2.PdfDocument(data)[0].get_objects([3])]


def test_a_name_is_found_and_a_views_label_stays(named):
    (name,) = find_text(np.asarray(Image.open(named)))
    assert name.x1 < 30 / 900 < 240 / 900 < name.x2 and name.y1 < 885 / 950 < 900 / 950 < name.y2


def test_no_way_out_carries_the_name_or_the_notes_and_the_stored_film_stays_whole(
    named, desk, workspace, user, cxmind, tmp_path
):
    cxmind("import", named.parent)
    assert not workspace.exists("SELECT 1 FROM searched_images")
    desk.open(1).do("reject", "Nodule", matters=True)
    desk.accept_rest().do("sign")
    cxmind("release", "create", "one")
    for command in (
        "export {}/a",
        "export {}/b --format pairs",
        "release export one {}/c",
        "results {}/d --format coco",
        "results {}/e --format pdf",
        "report {}/team.html",
    ):
        assert not cxmind(*command.format(tmp_path / "out").split()).failed
    pages = [(tmp_path / "out/team.html").read_text(), report_html(workspace, user, desk.review)]
    pdf = next(tmp_path.glob("out/e/*.pdf")).read_bytes()
    pictures = [*map(Image.open, tmp_path.glob("out/**/*.png")), *embedded(" ".join(pages)), *in_pdf(pdf)]
    assert [(shows(one, NAME), shows(one, LABEL)) for one in pictures] == [(False, True)] * 7
    texts = [
        *pages,
        *(file.read_text() for file in tmp_path.glob("out/*/*.json*")),
        pypdfium2.PdfDocument(pdf)[0].get_textpage().get_text_range(),
    ]
    assert not any("Okapi" in text for text in texts)
    assert shows(render(load_radiograph(workspace, load_case(workspace, 1).images[0])), NAME)

    cxmind("export", tmp_path / "asked", "--with-notes")
    assert "Okapi" in (tmp_path / "asked/traces.jsonl").read_text()
    assert "Okapi" in report_html(workspace, user, desk.review, with_notes=True)


@pytest.mark.parametrize("send_notes", [False, True])
def test_a_model_server_gets_the_covered_film_and_the_notes_only_when_asked(named, workspace, user, cxmind, send_notes):
    cxmind("import", named.parent)
    with slot_server() as server:
        model = open_model(ModelOptions(server=server.url, send_notes=send_notes, concurrency=1), workspace, print)
        Desk(workspace, user, model=model).open(1)
        assert not cxmind("read", named, "--server", server.url).failed
    pictures = embedded(
        " ".join({one for request in server.requests for one in re.findall(r"base64,[\w+/=]+", str(request))})
    )
    assert pictures and not any(shows(one, NAME) for one in pictures)
    assert ("Okapi" in str(server.requests)) == send_notes


def test_a_name_in_an_overlay_is_taken_off_and_the_film_under_it_stays(chest, desk, workspace, user, cxmind, tmp_path):
    film = dataset(np.asarray(chest).astype(np.uint16), WindowCenter=128, WindowWidth=256)
    bits = np.packbits(np.asarray(lettered(Image.new("L", SIZE))) > 127, bitorder="little").tobytes()
    for element, kind, value in ((0x10, "US", SIZE[1]), (0x11, "US", SIZE[0]), (0x3000, "OB", bits + b"\0")):
        film.add_new((0x6000, element), kind, value)
    cxmind("import", write(tmp_path / "overlay.dcm", encoded(film)))
    desk.open(1).accept_rest().do("sign")
    (printed,) = in_pdf(report_pdf(workspace, user, desk.review))
    assert (shows(printed, NAME), shows(printed, LABEL)) == (False, True)
    assert np.asarray(printed.convert("L").crop(NAME)) == pytest.approx(
        np.asarray(chest.crop(NAME)).astype(int), abs=12
    )


def test_a_studys_reader_gets_the_covered_film_and_the_launch_does_not_wait(named, workspace, user, cxmind):
    cxmind("import", named)
    trial = Trial(workspace, user, cases=1)
    trial.do(drafting.add_cases, [1])
    for arm, text in ARMS.items():
        trial.do(import_outputs, arm, table([("case", "output"), (1, text)]))
    trial.launch()
    with App(workspace.folder, "--model", "/no/model") as app:
        app.api.post("join", json={"token": people.reset(workspace, user, trial.readers[0].id), "password": PASSWORD})
        planes = np.load(io.BytesIO(app.api.get("images/1/pixels").content))
    seen = Image.fromarray(planes[1])
    assert (shows(seen, NAME), shows(seen, LABEL)) == (False, True)


def test_only_a_coordinator_clears_a_region_and_a_later_export_follows(named, desk, workspace, user, cxmind, tmp_path):
    def exported():
        assert not cxmind("export", tmp_path / "out").failed
        return shows(Image.open(next(tmp_path.glob("out/images/*"))), NAME)

    cxmind("import", named)
    desk.open(1).accept_rest().do("sign")
    assert [one["case"] for one in cxmind("text", "--json").json] == ["0001"]
    hand_out(workspace, user, [1], [(reader := add_reader(workspace, user, "Ada")).id])
    with pytest.raises(Forbidden):
        burned_text.treat(workspace, reader, 1, {1: Treatment.CLEAR})
    assert cxmind("text", "keep", 1, "--json").json == [] and exported()
    assert cxmind("text", "cover", 1, "--json").json and not exported()
    assert cxmind("text", "black-out", 1, "--json").json == []
    assert not shows(render(load_radiograph(workspace, load_case(workspace, 1).images[0])), NAME)
