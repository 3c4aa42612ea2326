"""Every route, as each role and as nobody."""

import re

import pytest

from cxmind.accounts import logins, people
from cxmind.accounts.store import local_user
from cxmind.accounts.users import Details, Role
from cxmind.review.opening import open_review
from cxmind.workspace.workspace import Workspace
from cxmind_ui.routes.common import API, PREFIX
from cxmind_ui.server import build_page, page_routes, routes
from tests.support.serving import App
from tests.support.studies import PASSWORD, Trial

# A new route fails the test until it is listed here.
OPEN = "health entrance sign-in sign-out link join pass visit hub/sign-in hub/callback"
OWN = "session preferences worklist news model/retry search imports rating batches worklist/focus tokens"
# These name something that is another user's, so a reader must be refused. The values are what a POST sends.
OTHERS = {
    "cases/1": None,
    "cases/1/open": {},
    "cases/1/notes": {},
    "cases/1/reads": None,
    "cases/1/tags": {"tag": "x"},
    "cases/1/comments": {"key": "12345678", "text": "x"},
    "cases/1/comments/1": {},
    "reviews/1/priors/1": {},
    "cases/1/flag": {"note": "x"},
    "images/1/pixels": None,
    "images/1/black-out": {"x1": 0, "y1": 0, "x2": 1, "y2": 1},
    "reviews/1/acts": {"key": "12345678", "action": "sign"},
    "reviews/1/history": None,
    "reviews/1/report.txt": None,
    "reviews/1/report.html": None,
    "reviews/1/report.pdf": None,
    "cases/1/text": {},
    "imports/1/files": {},
    "imports/1/finish": {},
    "imports/1/names": {"names": []},
    "tokens/1/revoke": {},
    "tokens/1/log": None,
    "rating/1/consent": {},
    "rating/1/item": None,
    "rating/1/items/1/marks": {"key": "12345678", "action": "look"},
    "rating/1/items/1/flag": {"note": "x"},
}
COORDINATOR = (
    "people people/1 people/1/reset people/1/active handouts flags/1/close studies protocols/files studies/1 "
    "studies/1/design studies/1/cases studies/1/cases/remove studies/1/readers studies/1/readers/add "
    "studies/1/readers/withdraw studies/1/outputs/files studies/1/preview studies/1/steps/1 studies/1/protocol "
    "studies/1/return studies/1/returns/files studies/1/results studies/1/figures/1 studies/1/export "
    "studies/1/design/edit studies/1/cases/1/practice team team/agreement team/report handouts/count "
    "batches/1/cases batches/1/rules batches/1/move batches/1/close cases/1/skip cases/1/facts cases/1/settle releases "
    "releases/1 pacs/search pacs/preview imports/1/pacs imports/1/key results/files pacs/reports/files "
    "boxes/files boxes/preview/files sizes team/bundle errors errors/models errors/comparison errors/gallery "
    "errors/bundle errors/counts errors/pool/files cases/1/thumbnail jobs jobs/1 jobs/1/cancel scoring"
)
ADMINISTRATOR = (
    "models runs runs/1/resume runs/1/cancel runs/1/promote models/rollback  patients/1/erase "
    "patients/1 patients/1/split cases/1/patient models/learning system system/check system/pacs "
    "system/links system/text vocabulary outputs/files outputs/preview/files outputs/serve outputs/remove model-checks"
)
LEAST = (
    dict.fromkeys(OPEN.split())
    | dict.fromkeys((*OWN.split(), *OTHERS), Role.READER)
    | dict.fromkeys(COORDINATOR.split(), Role.COORDINATOR)
    | dict.fromkeys(ADMINISTRATOR.split(), Role.ADMINISTRATOR)
)
API_LEAST = (
    dict.fromkeys(("GET docs", "GET openapi.json"))
    | dict.fromkeys(
        ("GET me", "POST films", "GET cases", "POST cases/search", "GET batches", "GET batches/1"), Role.READER
    )
    | dict.fromkeys(("GET 1", "POST 1", "PUT 1", "DELETE 1"), Role.READER)  # no such route
    | dict.fromkeys(
        (
            *("POST imports", "PUT batches/1", "GET releases", "PUT releases/1", "GET releases/1", "GET changes"),
            *("GET jobs", "GET jobs/1", "POST jobs/1/cancel", "POST scoring"),
            *("GET errors", "GET errors/models", "GET errors/comparison", "GET errors/counts"),
        ),
        Role.COORDINATOR,
    )
    | dict.fromkeys(("POST outputs", "POST model-checks", "POST workspace-checks", "POST runs"), Role.ADMINISTRATOR)
)


def calls(found):
    listed = (
        (method, re.sub(r"{[\w:]+}", "1", getattr(route, "path", "")))
        for route in found
        for method in getattr(route, "methods", None) or ()
    )
    return sorted(set(listed))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("access") / "workspace")
    owner = local_user(workspace)
    open_review(workspace, owner, Trial(workspace, owner).launch().cases[0])
    with App(workspace.folder, "--model", "/no/model") as app:
        clients = {None: app.client()}
        for role in Role:
            clients[role] = app.client()
            token = people.invite(workspace, owner, Details(f"A {role}", role))
            clients[role].post("join", json={"token": token, "password": PASSWORD}).raise_for_status()
        yield app, clients


def test_every_route_checks_the_role(served):
    _, clients = served
    found = [(method, path.removeprefix(f"{PREFIX}/")) for method, path in calls(page_routes())]
    assert {path for _, path in found} == set(LEAST)
    for method, path in found:
        for role, client in clients.items():
            if (path == "sign-out" and role) or (path == "patients/1/erase" and role is Role.ADMINISTRATOR):
                continue  # these would succeed, and spoil the rest
            answer, least = client.request(method, path), LEAST[path]
            if least and role is None:
                assert answer.status_code == 401, path
            elif least and not role.covers(least):
                assert answer.status_code == 403, (path, role)
            else:
                assert answer.status_code != 401 and answer.status_code < 500, (path, role)
                is_anothers = (
                    role is Role.READER
                    or path.startswith(("reviews/", "rating/"))
                    or (role is Role.COORDINATOR and path.startswith("people/1"))
                )  # the administrator's account
                assert answer.status_code != 403 or (is_anothers and "This is for" not in answer.text), (
                    path,
                    role,
                    answer.text,
                )


def test_every_route_of_the_api_checks_the_tokens_role_and_takes_no_cookie(served):
    app, clients = served
    found = {f"{method} {path.removeprefix(f'{API}/')}" for method, path in calls(routes()) if path.startswith(API)}
    assert found == set(API_LEAST)
    administrator = clients[Role.ADMINISTRATOR]
    tokens = {role: administrator.post("tokens", json={"name": role, "role": role}).json()["token"] for role in Role}
    for (method, path), least in ((name.split(), least) for name, least in API_LEAST.items()):
        address = f"{app.url}api/v1/{path}"
        assert administrator.request(method, address).status_code == (401 if least else 200), path
        for role, token in tokens.items() if least else ():
            answer = clients[None].request(method, address, headers={"Authorization": f"Bearer {token}"})
            assert ("This is for" in answer.text) != role.covers(least), (path, role, answer.text)
            assert answer.status_code != 401 and answer.status_code < 500, (path, role)
    bearer = {"Authorization": f"Bearer {tokens[Role.ADMINISTRATOR]}"}
    unknown = clients[None].get(f"{app.url}api/v1/film", headers=bearer)
    assert (unknown.status_code, unknown.json()["error"]) == (404, "The API has no route GET /api/v1/film.")
    assert clients[None].post("tokens", json={"name": "another"}, headers=bearer).status_code == 401
    assert clients[Role.READER].post("tokens", json={"name": "more", "role": "coordinator"}).status_code == 403


def test_a_reader_reaches_nothing_that_is_not_theirs(served):
    reader = served[1][Role.READER]
    for path, body in OTHERS.items():
        answer = reader.get(path) if body is None else reader.post(path, json=body, headers={"X-File-Name": "a"})
        assert answer.status_code == (404 if path.startswith(("imports", "tokens")) else 403), path
    assert reader.get("news", params={"review": 1}).status_code == 403
    assert reader.post("search", json={}).json()["cases"] == [] == reader.get("rating").json()


def test_gradio_has_only_the_two_tools_and_serves_nobody_its_cache_or_uploads(served):
    from gradio.routes import App as Gradio

    app, clients = served
    page = build_page()
    assert [one.api_name for one in page.fns.values()] == ["read_film", "continue_reading"]
    served_paths = {
        path
        for method, path in calls(Gradio.create_app(page).routes)
        if not path.startswith("/gradio_api/heartbeat")  # it never ends, and says nothing
        and clients[None].request(method, app.url + path[1:]).status_code not in (401, 403)
    }
    assert "/" in served_paths
    assert served_paths <= {
        "/",
        "/config",
        "/theme.css",
        "/favicon.ico",
        "/assets/1",
        "/static/1",
        "/svelte/1",
        "/gradio_api/startup-events",
        "/gradio_api/app_id",
        "/gradio_api/info",
        "/gradio_api/info/",
        "/gradio_api/queue/data",
    }


def test_a_page_cannot_act_under_somebody_elses_login(served):
    answer = served[1][Role.READER].post("preferences", json={}, headers={"X-Acting-As": "1"})
    assert answer.status_code == 401 and "Somebody else" in answer.text


def test_the_cookie_is_out_of_scripts_reach_and_signing_out_ends_it(served):
    app, _ = served
    client = app.client()
    answer = client.post(
        "sign-in", json={"name": "a reader", "password": PASSWORD}, headers={"X-Forwarded-Proto": "https"}
    )
    assert {"HttpOnly", "Secure", "SameSite=Lax"} <= set(answer.headers["set-cookie"].split("; "))
    cookie = {"Cookie": answer.headers["set-cookie"].partition(";")[0]}
    assert client.get("session", headers=cookie).status_code == 200
    client.post("sign-out", headers=cookie)
    assert logins.signed_in(Workspace(app.home), cookie["Cookie"].partition("=")[2]) is None
