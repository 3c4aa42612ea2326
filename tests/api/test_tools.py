"""Gradio's own API and the MCP tools, with the real clients and the real starter."""

import asyncio
import base64
import io
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from cxmind.accounts import tokens
from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role
from cxmind.errors import TooManyTries
from cxmind.models.frame_check import sample_film
from cxmind.workspace.workspace import Workspace
from cxmind_ui.hosting.visitors import MAX_CALLS, Visitors
from tests.support.serving import App


@pytest.fixture(scope="module")
def served(starter, tmp_path_factory):
    with App(tmp_path_factory.mktemp("tools") / "workspace", "--accounts", "--device", "cpu") as app:
        workspace = Workspace(app.home)
        token = tokens.create_token(workspace, ensure_user(workspace, "Ada", Role.READER), tokens.NewToken("agent"))
        yield app, {"Authorization": f"Bearer {token.token}"}


@pytest.fixture(scope="module")
def film():
    sample_film().reduce(3).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def test_a_reading_streams_goes_on_from_a_correction_and_leaves_nothing(served, film):
    app, headers = served
    client = Client(app.url, headers=headers, verbose=False)
    job = client.submit(film, api_name="/read_film")
    steps, streamed = job.result(300)["checkpoints"], job.outputs()
    assert [len(one["checkpoints"]) for one in streamed][: len(steps)] == list(range(1, len(steps) + 1))
    first = steps[1]
    assert first["verdict"] == "present" and first["boxes"] and first["subject"] in steps[-1]["answer"]

    after = client.predict(film, [steps[0], first | {"verdict": "absent"}], api_name="/continue_reading")
    assert (
        after["is_done"] and after["checkpoints"][1]["answer"].endswith("❌") and not after["checkpoints"][1]["boxes"]
    )
    assert first["subject"] not in after["checkpoints"][-1]["answer"]
    assert not list(app.home.glob("visitors/*")) and Workspace(app.home).value("SELECT count(*) FROM cases") == 1
    for bad, cause in (("/a/path.png", "base 64"), ("AAAA", "cannot be read")):
        with pytest.raises(AppError, match=cause):
            client.predict(bad, api_name="/read_film")


def test_an_agent_reads_through_mcp_and_needs_a_token(served, film):
    app, headers = served

    async def ask():
        async with (
            httpx.AsyncClient(headers=headers, timeout=300, trust_env=False) as http,
            streamable_http_client(f"{app.url}gradio_api/mcp/", http_client=http) as (read, write, _),
            ClientSession(read, write) as session,
        ):
            await session.initialize()
            names = [tool.name for tool in (await session.list_tools()).tools]
            return names, await session.call_tool("read_film", {"film": film, "question": "Is there a mass?"})

    with ThreadPoolExecutor(1) as pool:  # Playwright may hold this thread's event loop
        names, answer = pool.submit(asyncio.run, ask()).result()
    assert names == ["read_film", "continue_reading"] and not answer.isError, answer
    assert "'verdict': 'present'" in answer.content[0].text.replace('"', "'")
    for path in ("mcp/", "queue/join", "call/read_film"):
        assert httpx.post(f"{app.url}gradio_api/{path}", json={"data": [film, ""]}, trust_env=False).status_code == 401
    assert httpx.post(f"{app.url}gradio_api/upload", headers=headers, trust_env=False).status_code == 403


def test_a_demo_counts_each_address_by_itself(tmp_path):
    visitors = Visitors(tmp_path)
    for _ in range(MAX_CALLS):
        visitors.count_call("a")
    visitors.count_call("b")
    with pytest.raises(TooManyTries):
        visitors.count_call("a")
