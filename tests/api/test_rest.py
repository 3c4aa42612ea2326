"""The REST API on a real server, as a script on a cluster would use it."""

import io
import json
import os
import subprocess
import sys
import zipfile

import httpx
import numpy as np
import pytest

from cxmind.accounts import people, tokens
from cxmind.accounts.store import ensure_user, local_user
from cxmind.accounts.users import Role
from cxmind.cases.editing import erase_patient
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.team.settling import settle
from cxmind.workspace.workspace import Workspace
from tests.support.films import noise, picture, write
from tests.support.scripted import Desk
from tests.support.serving import ROOT, App, until


def png(seed):
    return picture(noise(seed, (64, 64), 250).astype(np.uint8))


class Server:
    def __init__(self, app):
        self.app, self.workspace = app, Workspace(app.home)
        self.owner = local_user(self.workspace)
        self.token = tokens.create_token(self.workspace, self.owner, tokens.NewToken("test")).token
        self.api = self.client(self.token)

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}", "Connection": "close"}
        return httpx.Client(base_url=f"{self.app.url}api/v1/", headers=headers, timeout=60, trust_env=False)

    def ended(self, answer):
        path = f"jobs/{answer.raise_for_status().json()['id']}"
        return until(lambda: (job := self.api.get(path).json())["state"] != "running" and job)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with App(tmp_path_factory.mktemp("api") / "workspace", "--model", "/no/model") as app:
        yield Server(app)


def test_the_example_pushes_films_and_outputs_and_its_copy_never_drifts(server, tmp_path):
    def sync(*arguments):
        environment = os.environ | {"CXMIND_URL": server.app.url, "CXMIND_TOKEN": server.token, "NO_PROXY": "*"}
        ran = subprocess.run(
            [sys.executable, ROOT / "examples/sync.py", *arguments],
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def copy():
        sync("pull", tmp_path / "copy.json")
        return json.loads((tmp_path / "copy.json").read_bytes())["cases"]

    def effusion(case):
        return next(step["verdict"] for step in case["reviews"][0]["steps"] if step["step"]["subject"] == "Effusion")

    for seed, name in enumerate("aé"):
        write(tmp_path / f"films/{name}.png", png(seed))
    outputs, workspace = write(tmp_path / "o.csv", "image,Effusion\na.png,0.9\né.png,0.8\n"), server.workspace
    ada = ensure_user(workspace, "Ada", Role.READER)
    assert "2 new outputs" in sync("push", tmp_path / "films", outputs, "mine", "Ada")
    again = sync("push", tmp_path / "films", outputs, "mine", "Ada")
    assert "duplicate" in again and "2 rows already there" in again and "Ada has signed 0 of 2" in again

    desk = Desk(workspace, ada)
    for case_id in (2, 3):
        desk.open(case_id).accept_rest().do("sign")
    assert {number: effusion(case) for number, case in copy().items()} == {"2": "present", "3": "present"}
    desk.do("reopen")
    assert list(copy()) == ["2"]
    desk.do("reject", "Effusion")
    desk.accept_rest().do("sign")
    settle(workspace, server.owner, 2, Question(), Step(StepKind.FINDING, "Effusion"), Verdict.ABSENT, None)
    assert effusion(copy()["3"]) == "absent" and copy()["2"]["rulings"][0]["verdict"] == "absent"
    assert server.api.get("errors", params={"model": "mine"}).json()["findings"]["Effusion"]["false_positives"] == 2
    erase_patient(workspace, server.owner, 2)
    assert list(copy()) == ["3"]
    kinds = [one["kind"] for one in server.api.get("changes").json()["changes"]]
    assert kinds == ["signature", "signature", "reopening", "amendment", "ruling", "erasure"]
    assert "afresh" in server.api.get("changes", params={"cursor": "1-0"}).json()["error"]


def test_a_zip_with_a_table_is_a_job_and_a_release_is_made_once(server, tmp_path):
    secret = write(tmp_path / "on-the-server.png", png(50))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("x.png", png(10))
        archive.writestr("cases.csv", f"image,label,split\nx.png,zebra,train\n{secret},other,train\n")
    job = server.ended(server.api.post("imports", content=packed.getvalue()))
    assert job["result"]["counts"] == {"table": 1, "imported": 1, "refused": 1}
    (case,) = server.api.post("cases/search", json={"text": "zebra"}).json()["cases"]
    until(lambda: not list(server.workspace.folder.glob("uploads/*/*")))

    server.ended(server.api.post("outputs?model=zipped", content="image,Mass\nx.png,0.7\n"))
    new = {"cases": [case["id"]], "rules": {"model": "zipped"}}
    assert server.api.put("batches/a/b", json=new).json() == server.api.put("batches/a/b", json=new).json()
    assert server.api.put("batches/a/b", json=new | {"rules": {}}).status_code == 409
    Desk(server.workspace, server.owner).open(case["id"]).accept_rest().do("sign")
    assert server.api.get("batches/a/b").json()["shares"][0]["signed"] == 1
    made = server.api.put("releases/v1", json={"batch": "a/b"}).json()
    assert made["examples"] == 1 and server.api.put("releases/v1", json={"batch": "a/b"}).json() == made
    assert server.api.put("releases/v1", json={}).status_code == 409
    assert "manifest.json" in zipfile.ZipFile(io.BytesIO(server.api.get("releases/v1").content)).namelist()
    assert "no usable output" in server.ended(server.api.post("outputs?model=bad", content="{}"))["detail"]


def test_blinding_holds_through_a_token(server):
    lead, ada = (ensure_user(server.workspace, *one) for one in (("Lead", Role.COORDINATOR), ("Ada", Role.READER)))
    api = server.client(tokens.create_token(server.workspace, lead, tokens.NewToken("own")).token)
    case_id = int(server.api.post("films", content=png(20), headers={"X-File-Name": "b.png"}).json()[0]["case"])
    server.ended(server.api.post("outputs?model=blinded", content="image,Mass\nb.png,0.7\n"))
    new = {"readers": ["Ada", "Lead"], "cases": [case_id], "rules": {"model": "blinded", "is_blind": True}}
    api.put("batches/Blind", json=new).raise_for_status()
    Desk(server.workspace, ada).open(case_id).accept_rest().do("sign")
    feed = api.get("changes").json()
    assert all(one["case_id"] != case_id for one in feed.get("changes", ()))
    assert "still blind" in api.get("changes", params={"cursor": feed.get("cursor", "")}).json()["error"]
    assert api.get("errors", params={"model": "blinded"}).json()["findings"] == {}
    assert api.get("cases", params={"after": case_id - 1}).json()["cases"][0]["findings"] == []


def test_a_token_is_hashed_logged_and_ends_with_its_revocation_its_expiry_or_its_owner(server):
    workspace, bob = server.workspace, ensure_user(server.workspace, "Bob", Role.READER)
    revoked, expired, orphaned = (tokens.create_token(workspace, bob, tokens.NewToken(name)) for name in "abc")
    assert all(server.client(one.token).get("me").json()["name"] == "Bob" for one in (revoked, expired, orphaned))
    assert [use.request for use in tokens.token_log(workspace, bob, revoked.id)] == ["GET /api/v1/me"]
    assert revoked.token not in "".join(workspace.db.conn.iterdump())
    tokens.revoke_token(workspace, bob, revoked.id)
    workspace.execute("UPDATE tokens SET expires_at = '2020' WHERE id = ?", expired.id)
    assert [server.client(one.token).get("me").status_code for one in (revoked, expired, orphaned)] == [401, 401, 200]
    people.set_active(workspace, server.owner, bob.id, is_active=False)
    assert server.client(orphaned.token).get("me").status_code == 401


def test_the_command_makes_and_revokes_tokens(cxmind, workspace):
    token = cxmind("token", "create", "nightly").out.strip()
    assert (
        tokens.bearer_of(workspace, token, "GET /").name == "Local reader" and token not in cxmind("token", "list").out
    )
    assert "already" in cxmind("token", "create", "Nightly").err and not cxmind("token", "revoke", "nightly").failed
    assert tokens.bearer_of(workspace, token, "GET /") is None


def test_the_docs_page_needs_no_other_host(server):
    page = httpx.get(f"{server.app.url}api/v1/docs", trust_env=False).text
    assert "/api/v1/changes" in page and "http" not in page.replace("httpx", "") and "<script" not in page


@pytest.mark.slow
def test_schemathesis_finds_no_failure_and_no_answer_outside_the_document(server, tmp_path):
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"
    )
    command = [ROOT / ".venv/bin/schemathesis", "run", f"{server.app.url}api/v1/openapi.json", "--checks", checks]
    command += [
        "-H",
        f"Authorization: Bearer {server.token}",
        "--max-examples",
        "8",
        "--seed",
        "1",
        "--phases",
        "coverage,fuzzing",
    ]
    ran = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"NO_PROXY": "*"}, capture_output=True, text=True, check=False
    )
    assert ran.returncode == 0, ran.stdout[-6000:]
