"""A Space's conditions, reproduced on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from cxmind.accounts.store import local_user
from cxmind.workspace.workspace import Workspace
from cxmind_ui.hosting import visitors
from tests.support.films import noise, picture
from tests.support.hub import mock_hub
from tests.support.serving import ROOT, App, tiny_app, until
from tests.support.studies import PASSWORD, Trial
from tests.support.zero_gpu import zero_gpu
from tests.ui.test_routes import new_review, upload, view

SPACE = {"SPACE_ID": "owner/name"}
NO_MODEL = ("--model", "/no/model")


def test_the_readme_describes_a_space_with_the_gradio_that_is_required():
    card = yaml.safe_load((ROOT / "README.md").read_text().split("---\n")[1])
    requirements = (ROOT / "requirements.txt").read_text()
    assert (card["sdk"], card["app_file"], card["python_version"]) == ("gradio", "app.py", "3.12")
    assert f"gradio=={card['sdk_version']}\n" in requirements and len(card["short_description"]) <= 60
    assert not re.search(r"^(-e|\.|/|-r)", requirements, re.MULTILINE)


def deploy(tmp_path, *flags):
    with mock_hub() as hub:
        settings = {"HF_ENDPOINT": hub.url, "HF_TOKEN": "hf_made_up", "HF_HOME": str(tmp_path), "NO_PROXY": "127.0.0.1"}
        command = [sys.executable, "-m", "cxmind_ui", "deploy", "owner/name", *flags]
        ran = subprocess.run(command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    return dict(hub.posts)


def test_deploying_sends_the_app_and_nothing_else(cxmind, tmp_path):
    listed = cxmind("deploy", "owner/name", "--dry-run", "--json").json["files"]
    weights = {str(path.relative_to(ROOT)) for path in ROOT.glob("assets/**/*.safetensors")}
    assert {"app.py", "assets/templates/report.typ", *weights} <= set(listed)
    assert not any(name.startswith(("tests", ".")) for name in listed) and cxmind("deploy", "name").failed
    sent = deploy(tmp_path, "--demo", "--protected")
    assert json.loads(sent["/api/repos/create"])["sdk"] == "gradio" and b"protected" in sent["/api/repos/create"]
    assert b"CXMIND_DEMO" in sent["/api/spaces/owner/name/variables"] and not any("bucket" in path for path in sent)
    lines = [json.loads(line) for line in sent["/api/spaces/owner/name/commit/main"].splitlines()]
    assert {line["value"]["path"] for line in lines if line["key"] == "file"} == set(listed)
    assert [line["value"]["path"] for line in lines if line["key"] == "deletedFile"] == ["cxmind/gone.py"]


def test_a_space_that_is_no_demo_gets_a_private_bucket_beside_its_other_volumes(tmp_path):
    sent = {path: body for path, body in deploy(tmp_path).items() if "commit" not in path}
    assert json.loads(sent["/api/buckets/owner/name-data"]) == {"visibility": "private"}
    volumes = json.loads(sent["/api/spaces/owner/name/volumes"])["volumes"]
    assert [(one["source"], one["mountPath"]) for one in volumes] == [("a/b", "/models"), ("owner/name-data", "/data")]
    assert json.loads(sent["/api/spaces/owner/name/variables"]) == {"key": "CXMIND_DURABLE", "value": "/data/cxmind"}


def test_work_outlasts_a_kill_and_a_wiped_disk(tmp_path):
    (bucket := tmp_path / "bucket").mkdir()
    Trial(workspace := Workspace(tmp_path / "workspace"), local_user(workspace)).launch()
    app = App(workspace.folder, "--durable", bucket, *NO_MODEL, environment=os.environ | SPACE)
    with app:
        app.api.post("join", json={"token": app.first_link(), "password": PASSWORD, "name": "Ada"})
        reader, token = app.client(), app.api.post("people/2/reset").json()
        reader.post("join", json={"token": token, "password": PASSWORD})
        review = new_review(app, 1)
        added = {"key": "last-act", "action": "add", "edit": {"finding": {"name": "Okapi"}}}
        reader.post(
            "rating/1/items/1/marks", json={"key": "a-rating", "action": "score", "score": 4}
        ).raise_for_status()
        app.api.post(f"reviews/{review}/acts", json=added).raise_for_status()
    shutil.rmtree(app.home)
    with app:
        assert view(app, review)["done"] == ["last-act"] and app.api.get("images/5/pixels").status_code == 200
        assert reader.get("rating/1/item").json()["item"]["scores"] == {"0": 4}
        assert app.api.get("news").json()["notice"] == ""


def test_hub_accounts_get_their_roles_and_without_a_bucket_no_study_is_launched(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    Trial(workspace, local_user(workspace))
    with mock_hub() as hub:
        oauth = {"OPENID_PROVIDER_URL": hub.url, "OAUTH_CLIENT_ID": "client", "OAUTH_CLIENT_SECRET": "secret"}
        roles = {"CXMIND_HUB_ADMINISTRATORS": "boss", "CXMIND_HUB_READERS": "@clinic", "NO_PROXY": "127.0.0.1"}
        with App(workspace.folder, *NO_MODEL, environment=os.environ | SPACE | oauth | roles) as app:

            def sign_in(code, state=None):
                client = app.client()
                asked = parse_qs(urlsplit(client.get("hub/sign-in").headers["location"]).query)
                assert "read-memberships" in asked["scope"][0]
                back = {"code": code, "state": state or asked["state"][0]}
                return client, client.get(
                    asked["redirect_uri"][0],
                    params=back,
                    headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
                )

            (boss, back), (member, _) = sign_in("boss"), sign_in("member")
            assert back.status_code == 303, back.text
            assert [one.get("session").json()["user"]["role"] for one in (boss, member)] == ["administrator", "reader"]
            refused = (sign_in(*one)[1].status_code for one in (["stranger"], ["made-up"], ["boss", "forged"]))
            assert list(refused) == [403, 401, 403] and "#join=" not in app.log.read_text()
            assert "no durable storage" in boss.get("news").json()["notice"]
            assert "no durable storage" in boss.post("studies/1/steps/launch").json()["error"]


def test_a_demo_on_zero_gpu_keeps_visitors_apart_and_charges_each_their_own_quota(tiny, tmp_path):
    start = [sys.executable, "-m", "tests.support.zero_gpu"]
    with (
        zero_gpu(tmp_path) as (environment, charged),
        tiny_app(
            tmp_path / "workspace",
            tiny(),
            "--demo",
            "--device",
            "cpu",
            environment=environment | {"PYTHONPATH": str(ROOT)},
            start=start,
        ) as app,
    ):
        assert app.api.get("session").status_code == 401 and "patient data" in app.api.get("entrance").text
        other = app.client()
        for client, token in ((app.api, "first"), (other, "spent")):
            client.headers["X-IP-Token"] = token
            client.post("visit")
        review = new_review(app, 1)
        cards = until(lambda: view(app, review)["activity"] == "done" and view(app, review)["cards"])
        time.sleep(1.5)  # in which nothing may be read ahead
        assert charged == ["first"] * len(cards)
        assert [len(one.post("search", json={}).json()["cases"]) for one in (app.api, other)] == [2, 1]
        assert other.get("images/2/pixels").status_code == 404
        assert {app.api.get(path).status_code for path in ("models", "people", "studies")} == {403}
        own = other.post("cases/1/open", json={}).json()["review"]["id"]
        error = until(lambda: other.get("news", params={"review": own}).json()["review"]["error"])
        assert error.startswith("ZeroGPU: You have exceeded your ZeroGPU quota")
        outcomes = upload(app, {f"{seed}.png": picture(noise(seed)) for seed in range(2, 22)})
        assert [one["result"] for one in outcomes] == ["imported"] * 18 + ["refused"] * 2
        other.post("sign-out")
        assert len(list(app.home.glob("visitors/*"))) == 1


@pytest.mark.slow
def test_the_starter_and_cx_minds_architecture_load_under_zero_gpus_emulated_cuda(starter, tiny, tmp_path):
    load = (
        "import sys, pathlib; from cxmind_ui.hosting import zero_gpu as z\n"
        "for model in sys.argv[2:]:\n"
        "    host = z.ZeroGpu(z.Workspace(pathlib.Path(sys.argv[1])), z.ModelOptions(model), print)\n"
        "    print(host.status.state, host.status.detail or z._models[True].about.runs_on)"
    )
    with zero_gpu(tmp_path) as (environment, _):
        command = [sys.executable, "-c", load, tmp_path / "workspace", "starter", tiny("qwen2_5-vl")]
        ran = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert ran.stdout.splitlines() == ["ready CUDA, 16bit"] * 2, ran.stderr


def test_a_visit_expires_and_is_deleted(tmp_path, monkeypatch):
    demo = visitors.Visitors(tmp_path)
    token = demo.begin()
    assert demo.find(token) and not demo.find(f"9{token[1:]}") and not demo.find("../..")
    monkeypatch.setattr(time, "time", lambda then=time.time(): then + visitors.SECONDS + 1)  # noqa: B008
    demo.sweep()
    assert demo.find(token) is None and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_requirements_install_alone_beside_a_spaces_own(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    alone, gradio = (
        shutil.copy(ROOT / "requirements.txt", tmp_path),
        re.search(r"gradio(==.*)", (ROOT / "requirements.txt").read_text())[1],
    )
    python = tmp_path / "venv/bin/python"
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "-r", alone, f"gradio[oauth,mcp]{gradio}", "spaces"],
        cwd=tmp_path,
        check=True,
    )
    subprocess.run([python, "-m", "pip", "check"], check=True)
    from cxmind_ui.hosting.deploying import space_files

    for name, path in space_files("owner/name").items():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "space" / name)
    with App(
        tmp_path / "workspace", "--demo", environment=os.environ | SPACE, start=[python, tmp_path / "space/app.py"]
    ) as app:
        app.api.post("visit")
        review = app.ready().api.post("cases/1/open", json={}).json()["review"]["id"]
        assert until(lambda: view(app, review)["activity"] == "done") and view(app, review)["model"] == "starter-4"
