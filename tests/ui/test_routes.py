"""The running app, without a browser."""

import io
import json
import os
import re
import shutil
import zipfile
from urllib.parse import quote

import psutil
import pytest
from PIL import Image

from cxmind.review.store.reviews import load_review
from cxmind.workspace.workspace import Workspace
from cxmind_ui.server import routes
from tests.support.films import dataset, encoded, noise, picture
from tests.support.serving import App, tiny_app, until


@pytest.fixture(scope="module")
def app(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    (folder / "temporary").mkdir()
    temporary = dict.fromkeys(("TMPDIR", "GRADIO_TEMP_DIR"), str(folder / "temporary"))
    with tiny_app(folder / "workspace", tiny(), environment=os.environ | temporary) as running:
        yield running.ready()


def upload(app, files):
    token = app.api.post("imports", json={}).json()
    answers = [
        app.api.post(f"imports/{token}/files", content=data, headers={"X-File-Name": quote(name)})
        for name, data in files.items()
    ]
    app.api.post(f"imports/{token}/finish")
    return [json.loads(line)["outcome"] for answer in answers for line in answer.text.splitlines()]


def new_review(app, seed):
    (outcome,) = upload(app, {"film.png": picture(noise(seed))})
    return app.api.post(f"cases/{int(outcome['case'])}/open", json={}).json()["review"]["id"]


def view(app, review):
    return app.api.get("news", params={"review": review}).json()["review"]


def test_planted_identifiers_reach_no_stored_byte(app, cxmind):
    header = {
        "PatientName": "Zebedee^Quagga",
        "PatientID": "MRN77012345",
        "PatientBirthDate": "19470823",
        "StudyDate": "20190317",
        "AccessionNumber": "ACC5550199",
        "InstitutionName": "Okapi General",
        "IssuerOfPatientID": "TAPIRTRUST",
        "StudyInstanceUID": "1.2.826.0.1.99887766",
        "ImageComments": "ask for Narwhal",
        "WindowCenterWidthExplanation": "Pangolin",
    }
    film = dataset(noise(71), WindowCenter=9, WindowWidth=99, **header)
    film.private_block(0x0011, "Maker", create=True).add_new(1, "LO", "Capybara")
    exif = Image.Exif()
    exif[0x013B] = "Wombat"
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as entries:
        entries.writestr("Axolotl/1.jpg", picture(format="JPEG", exif=exif))
    outcomes = upload(
        app, {"Lemming.dcm": encoded(film), "Ocelot.zip": archive.getvalue(), "Lemming2.dcm": encoded(film)[:-99]}
    )
    assert [outcome["result"] for outcome in outcomes] == ["imported", "imported", "refused"]
    review = app.api.post(f"cases/{int(outcomes[0]['case'])}/open", json={}).json()["review"]["id"]
    card = until(lambda: view(app, review)["cards"][0]["id"])
    app.api.post(f"reviews/{review}/acts", json={"key": "planted-1", "action": "accept", "checkpoints": [card]})
    app.api.post(f"reviews/{review}/acts", json={"key": "planted-2", "action": "sign"})
    assert not cxmind("export", app.home.parent / "export", "--workspace", app.home).failed

    files = [path for path in app.home.parent.rglob("*") if path.is_file()]
    assert {"cxmind.db", "workspace.log", "traces.jsonl"} <= {path.name for path in files}
    stored = b"".join(str(path).encode() + path.read_bytes() for path in files)
    planted = [*header.values(), "Zebedee", "2019-03-17", "Capybara", "Wombat", "Axolotl", "Lemming", "Ocelot"]
    assert [word for word in planted for code in ("utf-8", "utf-16-le") if word.encode(code) in stored] == []
    assert not [path for path in files if "temporary" in path.parts and b"DICM" in path.read_bytes()]


def test_nothing_of_the_models_reaches_a_read_first_reader_before_they_commit(app):

    app.api.post("preferences", json={"read_first": True})
    review = new_review(app, 72)
    app.api.post("preferences", json={})
    before = view(app, review)
    until(lambda: load_review(Workspace(app.home), review).reading.status == "done")
    assert view(app, review) == before and (before["cards"], before["activity"]) == ([], "hidden")
    act = {"key": "first-read", "action": "first_read", "nothing_else": True}
    assert len(app.api.post(f"reviews/{review}/acts", json=act).json()["cards"]) >= 3


def test_a_dead_worker_is_replaced_and_the_case_goes_on(app):
    (worker,) = psutil.Process(app.process.pid).children()
    worker.suspend()
    review = new_review(app, 73)
    worker.kill()
    assert "ended unexpectedly" in until(lambda: view(app, review)["error"])
    app.api.post(f"reviews/{review}/acts", json={"key": "try-again", "action": "resume"})
    until(lambda: view(app, review)["activity"] == "done")


def test_the_app_changes_over_to_a_newly_chosen_model(app, tiny, cxmind, tmp_path):
    shutil.copytree(tiny(), tmp_path / "other")
    assert not cxmind("model", "use", tmp_path / "other", "--workspace", app.home).failed
    until(lambda: (app.model()["name"], app.model()["state"]) == ("other", "ready"))
    assert view(app, new_review(app, 74))["model"] == "other"


@pytest.mark.parametrize(
    "headers", [{"Sec-Fetch-Site": "cross-site"}, {"Host": "rebound.example"}, {"X-Forwarded-For": "10.0.0.1"}]
)
def test_every_route_refuses_other_sites(app, headers):
    linked = re.compile("/hub/|/docs$|/openapi.json$")
    for route in (route for route in routes() if hasattr(route, "methods") and not linked.search(route.path)):
        url = app.url + re.sub(r"{[\w:]+}", "1", route.path[1:])
        assert app.api.request(next(iter(route.methods)), url, headers=headers).status_code == 403


def test_gradios_own_file_routes_are_closed_and_pixels_are_never_cached(app):
    assert app.api.post(f"{app.url}gradio_api/upload", files={"files": b"x"}).status_code == 403
    assert app.api.get(f"{app.url}gradio_api/file={app.home}/cxmind.db").status_code == 403
    assert app.api.get("images/1/pixels").headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("cases/999/open", {}, 404, "no case 999"),
        ("cases/1/open", {"text": "", "kind": "locate"}, 400, "finding to locate"),
        ("cases/1/notes", {"history": "x" * 5000}, 400, "4000 characters"),
        ("reviews/1/acts", {"key": "12345678", "action": "dance"}, 400, "action"),
        ("reviews/1/acts", {"key": "12345678", "action": "accept"}, 400, "names one checkpoint"),
        ("images/1/black-out", {"x1": 1, "y1": 0, "x2": 0, "y2": 1}, 400, "A box needs"),
        (f"cases/{10**30}/open", {}, 400, "case_id"),
        ("imports/nonsense/finish", {}, 404, "import has ended"),
        ("search", {"text": "x" * 2_000_000}, 413, "1,000,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_a_message(app, path, body, status, message):
    answer = app.api.post(path, json=body)
    assert answer.status_code == status and message in answer.json()["error"]


def test_beyond_localhost_an_account_is_needed_and_the_worker_ends_with_the_server(tmp_path):
    with App(tmp_path / "workspace", "--model", "/no/model", "--host", "0.0.0.0") as app:
        assert app.api.get("session").status_code == 401
        app.api.post("join", json={"token": app.first_link(), "password": "a few plain words", "name": "Ada"})
        assert app.api.get("session").json()["user"] == {"id": 1, "name": "Ada", "role": "administrator"}
        worker = until(psutil.Process(app.process.pid).children)[0]
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
