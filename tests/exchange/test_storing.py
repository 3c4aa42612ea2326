"""Searching and storing, against a server that answers as Azure's and Google's documents say theirs do."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import pytest

from tests.support.films import dicom, noise, write

STUDIES = [f"1.2.3.{number}" for number in range(450)]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        asked = httpx.URL(self.path).params
        found = [uid for uid in STUDIES if asked.get("StudyInstanceUID", uid) == uid][int(asked.get("offset", 0)) :]
        page = [{"0020000D": {"vr": "UI", "Value": [uid]}} for uid in found[: int(asked["limit"])]]
        self.answer(400 if int(asked["limit"]) > 200 else 200, page)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        status, reason = self.server.answers.pop(0)
        failed = [{"00081197": {"vr": "US", "Value": [reason]}}] if reason else []
        self.answer(status, {"00081198": {"vr": "SQ", "Value": failed}})

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/dicom+json; charset=utf-8")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def store():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}/v2"
        yield server
        server.shutdown()


def test_a_search_pages_by_offset_within_the_servers_limit(store, cxmind):
    assert len(cxmind("pacs", "import", store.url, "--dry-run", "--json").json) == 450


def test_sending_goes_on_past_refusals_and_only_to_studies_that_the_server_has(store, desk, cxmind, tmp_path):
    for number, study in enumerate((*STUDIES[:4], "9.9.9")):
        write(
            tmp_path / f"in/{number}.dcm",
            dicom(noise(number), StudyInstanceUID=study, PatientID=f"N{number}", SeriesInstanceUID="1.2"),
        )
    cxmind("import", tmp_path / "in", "--key", tmp_path / "key.csv")
    for case in range(1, 6):
        desk.open(case).accept_rest().do("sign")
    store.answers = [(409, 0), (202, 272), (409, 45070), (200, 0)]
    ran = cxmind("pacs", "send", store.url, "--key", tmp_path / "key.csv", "--yes")
    assert ran.failed and store.answers == [] and "Sent 2 reviews" in ran.err
    for said in ("lacks, of case 0005", "status 409, of case 0001", "reason 272, of case 0002"):
        assert said in ran.err
