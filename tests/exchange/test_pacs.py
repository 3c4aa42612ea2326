"""Against a real Orthanc, directly and through a relay that misbehaves."""

import io
import json
import re
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import highdicom
import httpx
import numpy as np
import pydicom
import pytest
from pydicom.uid import generate_uid

from cxmind.cases.store.cases import earlier_studies, load_case, load_radiograph
from cxmind.imaging.rendering import render
from cxmind.reasoning.boxes import Box
from tests.support.films import dicom, noise
from tests.support.real_servers import orthanc
from tests.support.serving import free_port

USER, PASSWORD = "reader", "an okapi's password"


@pytest.fixture
def pacs(tmp_path, monkeypatch):
    monkeypatch.setenv("CXMIND_PACS_USER", USER)
    monkeypatch.setenv("CXMIND_PACS_SECRET", PASSWORD)
    with orthanc(tmp_path / "orthanc", USER, PASSWORD) as url:
        yield httpx.Client(base_url=url, auth=(USER, PASSWORD), trust_env=False)


def address(pacs):
    return f"{pacs.base_url}/dicom-web"


def store(pacs, number, pixels=None, **header):
    usual = {
        "PatientID": f"ID{number}",
        "PatientName": f"Roe^N{number}",
        "AccessionNumber": f"A{number}",
        "StudyDate": "20240601",
        "StudyTime": "1200",
        "StudyID": "1",
    }
    film = dicom(noise(number) if pixels is None else pixels, SeriesInstanceUID=generate_uid(), **usual | header)
    pacs.post("/instances", content=film).raise_for_status()
    return pydicom.dcmread(io.BytesIO(film))


@contextmanager
def relay(pacs, cut_at):
    """It gives two results at a time, and breaks off in the middle of one film."""
    fetched = []

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            asked = httpx.URL(self.path)
            answer = pacs.get(asked.copy_remove_param("offset"), headers={"Accept": self.headers["Accept"]})
            content = answer.content
            if "limit" in asked.params and content:
                content = json.dumps(sorted(answer.json(), key=str)[int(asked.params.get("offset", 0)) :][:2]).encode()
            is_film = "multipart" in answer.headers.get("Content-Type", "")
            fetched.extend([self.path] * is_film)
            self.send_response(answer.status_code)
            self.send_header("Content-Type", answer.headers.get("Content-Type", ""))
            self.end_headers()
            self.wfile.write(content[: 2500 if is_film and len(fetched) == cut_at else None])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/dicom-web", fetched
        server.shutdown()


def test_a_server_that_is_down_is_named_and_the_output_is_still_json(cxmind):
    ran = cxmind("pacs", "import", f"http://me:secret@127.0.0.1:{free_port()}/dicom-web", "--patient", "ID7")
    assert ran.failed and "cannot be reached" in ran.err and not re.search("secret|ID7", ran.err + ran.out)
    assert (
        "must look like" in cxmind("pacs", "import", "pacs.local").err
        and "No PACS is set" in cxmind("pacs", "import").err
    )


@pytest.mark.slow
def test_searching_and_priors(pacs, cxmind, workspace, monkeypatch, tmp_path):
    store(pacs, 1)
    store(pacs, 2, PatientID="ID1", StudyDate="20230101")
    store(pacs, 3, PatientID="ID1", StudyDate="20240101", BodyPartExamined="KNEE")
    store(pacs, 4, PatientID="ID1", StudyDate="20250101")
    store(pacs, 5, Modality="CT")
    assert not cxmind("pacs", "set", address(pacs), "--user", USER).failed
    monkeypatch.delenv("CXMIND_PACS_USER")
    monkeypatch.delenv("CXMIND_PACS_SECRET")
    listed = cxmind("pacs", "import", "--since", "2024-02-01", "--until", "2024-12-31", "--dry-run", "--json").json
    assert [one["accession"] for one in listed] == ["A1"]
    assert "No study" in cxmind("pacs", "import", "--patient", "nobody").err
    assert (
        len(cxmind("pacs", "import", address(pacs), "--accession", "A1", "--priors", 3, "--json").json["imported"]) == 2
    )
    assert [one.days_before for one in earlier_studies(workspace, 1)] == [517]
    assert "401" in cxmind("pacs", "import", address(pacs).replace("127.0.0.1", "localhost")).err
    cxmind("backup", tmp_path / "b.zip")
    assert not any(
        b"okapi" in file.read_bytes() or b"Roe" in file.read_bytes()
        for file in (tmp_path / "b.zip", *workspace.folder.glob("cxmind.db*"))
    )


@pytest.mark.slow
def test_paging_and_a_dropped_transfer_lose_and_double_nothing(pacs, cxmind, workspace):
    for number in range(5):
        store(pacs, number)
    with relay(pacs, cut_at=3) as (url, fetched):
        first = cxmind("pacs", "import", url, "--json")
        assert first.failed and re.search("incomplete|broke off", first.err + first.out), first.err
        second = cxmind("pacs", "import", url, "--json").json
    assert len(second["duplicates"]) == len(first.json["imported"]) and len(fetched) == 6
    assert workspace.value("SELECT count(*) FROM images") == 5


@pytest.mark.slow
def test_more_studies_than_a_page_holds_are_all_found(pacs, cxmind, monkeypatch):
    monkeypatch.setattr("cxmind.exchange.pacs._PAGE", 2)
    for number in range(5):
        store(pacs, number)
    assert len(cxmind("pacs", "import", address(pacs), "--json").json["imported"]) == 5


@pytest.mark.parametrize("count", [4, pytest.param(200, marks=pytest.mark.slow)])
def test_films_go_in_and_their_reports_go_back_valid_and_within_a_pixel(pacs, cxmind, desk, workspace, tmp_path, count):
    rng, places = np.random.default_rng(0), {}
    kinds = (
        {},
        {"PhotometricInterpretation": "MONOCHROME1"},
        {"PatientOrientation": ["H", "L"], "FieldOfViewRotation": 90},
        {"PixelSpacing": [0.3, 0.2]},
    )
    for number in range(count):
        kind, pixels, (x, y) = kinds[number % 4], noise(number, (90, 70), 200), rng.integers(5, 40, 2)
        pixels[y : y + 30, x : x + 20] = 4095
        pixels = 4095 - pixels if "PhotometricInterpretation" in kind else pixels
        places[store(pacs, number, pixels, **kind).SOPInstanceUID] = [x, y, x + 20, y + 30]
    cxmind("pacs", "link", "on")
    assert len(cxmind("pacs", "import", address(pacs), "--json").json["imported"]) == count
    for case in range(1, count + 1):
        seen = np.asarray(render(load_radiograph(workspace, load_case(workspace, case).images[0]))) > 127
        (rows, columns), (height, width) = np.nonzero(seen), seen.shape
        box = Box(columns.min() / width, rows.min() / height, (columns.max() + 1) / width, (rows.max() + 1) / height)
        desk.open(case, run=False).run(2).do("correct", "Effusion", boxes=(box,))
        desk.do("sign")
    assert (
        f"{count} reviews" in cxmind("pacs", "send", address(pacs)).err and len(pacs.get("/instances").json()) == count
    )
    for since in ("2000-01-01", "2001-01-01"):
        assert not cxmind("pacs", "send", address(pacs), "--since", since, "--yes").failed
    assert (len(pacs.get("/instances").json()), len(pacs.get("/patients").json())) == (3 * count, count)
    for instance in pacs.get("/instances").json():
        (file := tmp_path / "one.dcm").write_bytes(pacs.get(f"/instances/{instance}/file").content)
        if (found := pydicom.dcmread(file)).Modality == "DX":
            continue
        said = subprocess.run(["dciodvfy", file], capture_output=True, text=True).stderr
        assert "Error" not in said, said
        if found.Modality == "SR":
            region = highdicom.sr.srread(file).content.get_planar_roi_measurement_groups()[0].roi
            source, corners = region.ContentSequence[0].referenced_sop_instance_uid, region.value
        else:
            (drawn,) = found.GraphicAnnotationSequence
            source = drawn.ReferencedImageSequence[0].ReferencedSOPInstanceUID
            corners = np.reshape(drawn.GraphicObjectSequence[0].GraphicData, (5, 2))
        assert [*corners[0], *corners[2]] == pytest.approx(places[source], abs=1)
