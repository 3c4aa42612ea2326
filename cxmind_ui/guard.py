"""The middleware that screens and authenticates every request.

Gradio's own login does not cover the routes that the app adds, so this is the one way in.
"""

import sqlite3

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cxmind.accounts.logins import signed_in
from cxmind.accounts.tokens import bearer_of
from cxmind_ui.hosting.peers import Peers
from cxmind_ui.hosting.settings import AuthMode, is_loopback
from cxmind_ui.routes import api_docs
from cxmind_ui.routes.common import API, PREFIX, refusal, storage_problem
from cxmind_ui.services import Services

_MAX_JSON_BYTES = 1_000_000
_MAX_TOOL_BYTES = 70_000_000  # a film of 50 MB in base 64
# All of Gradio's that the page needs. The rest would keep uploads, serve its cache or describe the routes.
_GRADIO = ("/", "/config", "/theme.css", "/favicon.ico", "/gradio_api/startup-events", "/gradio_api/app_id")
_FILES = ("/assets/", "/static/", "/svelte/", f"{PREFIX}/static/")
# Gradio's API. A call is checked as it joins the queue, and its answers are fetched by a name that only its caller has.
_TOOLS = ("/gradio_api/queue/join", "/gradio_api/call/", "/gradio_api/mcp")
_ANSWERS = ("/gradio_api/queue/data", "/gradio_api/heartbeat/")
_DESCRIPTIONS = ("/gradio_api/info", "/gradio_api/info/", "/gradio_api/mcp/schema")
_UPLOADS = (f"{API}/films", f"{API}/imports", f"{API}/outputs")
# A browser comes to these by following a link from another site.
_LINKED = (f"{PREFIX}/hub/sign-in", f"{PREFIX}/hub/callback", *api_docs.PATHS)
_FOR_ANYBODY = (f"{PREFIX}/health", f"{PREFIX}/pass")
_NOT_THE_OWNER = (
    "This server is for the person who started it. If that is you, open the link with “#open=” that it printed. To let "
    "others in, or to serve through a proxy, start it with --accounts."
)
_NO_TOKEN = (
    "Send a token as “Authorization: Bearer TOKEN”. This one is missing, unknown, expired or revoked. Make one under "
    "Settings, or with `cxmind token create NAME`."
)
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'; base-uri 'self'"


class Guard:
    """Middleware that screens each request, and puts its user, if any, and workspace on `request.state`.

    It does not check roles: each route asks for the role that it needs.
    """

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services, self._peers = app, services, Peers()
        # The hub shows a Space in a frame. Elsewhere, another site could frame the page to steal a click.
        self._policy = _POLICY if services.hosting.is_space else f"{_POLICY}; frame-ancestors 'self'"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        # A proxy may or may not have taken the root path off. The routers expect it on.
        root, path = self._services.hosting.root_path, scope["path"]
        path = path.removeprefix(root) or "/" if f"{path}/".startswith(f"{root}/") else path
        scope = {**scope, "path": f"{root}{path}", "root_path": root}
        is_open = path in (*_GRADIO, *_DESCRIPTIONS) or path.startswith((*_FILES, *_ANSWERS))
        # Finding the user reads the database, which must never hold up the event loop.
        if not is_open and (answer := await run_in_threadpool(self._intercept, HTTPConnection(scope), path)):
            await answer(scope, receive, send)
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Content-Type-Options"], headers["Referrer-Policy"] = "nosniff", "same-origin"
                headers.setdefault("Content-Security-Policy", self._policy)
                if path.startswith((PREFIX, API)):
                    headers["Cache-Control"] = "no-cache" if path.startswith(_FILES) else "no-store"
                    headers["X-Accel-Buffering"] = "no"  # or nginx would hold an import's progress back
            await send(message)

        await self._app(scope, receive, send_guarded)

    def _intercept(self, request: HTTPConnection, path: str) -> Response | None:
        services = self._services
        if not path.startswith((f"{PREFIX}/", f"{API}/", *_TOOLS)):
            return refusal(403, "This route is closed.")
        # A page on another site can send requests to localhost, or point a name of its own at it.
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and path not in _LINKED:
            return refusal(403, "Requests from other sites are refused.")
        is_relayed = any(
            name in request.headers for name in ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
        )
        if services.auth_mode is AuthMode.LOCAL and (is_relayed or not is_loopback(request.url.hostname or "")):
            return refusal(
                403, "This server is for its own machine. Open it as localhost, or start it with --accounts."
            )
        length = int(request.headers.get("content-length", "0"))
        most = _MAX_TOOL_BYTES if path.startswith(_TOOLS) else _MAX_JSON_BYTES
        is_upload = path in _UPLOADS or (path.startswith(PREFIX) and path.endswith("/files"))
        if not is_upload and ("transfer-encoding" in request.headers or length > most):
            return refusal(413, f"A request may have {most:,} bytes, and must state its length.")

        state = request.state
        state.services, state.workspace, state.user, state.visit = services, services.workspace, None, None
        if path.startswith(PREFIX):
            return self._by_login(request, path)
        if path.startswith(_TOOLS):
            return self._for_tools(request, path)
        return None if path in api_docs.PATHS else self._by_token(request, path)

    def _for_tools(self, request: HTTPConnection, path: str) -> Response | None:
        """Authenticate a call to Gradio's API or the MCP tools. Return a refusal, or None to let it through.

        A demo's tools are for anybody, and the owner of a server without accounts needs no token.
        """
        services = self._services
        # A Space's own proxy adds the last address. Any before it are the caller's to invent.
        relayed = request.headers.get("x-forwarded-for", "").rpartition(",")[2] if services.hosting.is_space else ""
        request.state.address = relayed.strip() or request.scope["client"][0]
        if services.auth_mode is AuthMode.DEMO:
            return None
        if services.auth_mode is AuthMode.LOCAL and not _token_in(request):
            return self._by_login(request, path)
        return self._by_token(request, path)

    def _by_token(self, request: HTTPConnection, path: str) -> Response | None:
        """Identify the request's user by its API token. Return a refusal, or None to let it through.

        A cookie is never enough, so no page can use the API in its visitor's name.
        """
        if self._services.auth_mode is AuthMode.DEMO:
            return refusal(403, "A public demo has no REST API. Use its Gradio API, or install the app.")
        try:
            request.state.user = bearer_of(
                self._services.workspace, _token_in(request), f"{request.scope['method']} {path}"
            )
        except (OSError, sqlite3.OperationalError) as error:
            return refusal(507, storage_problem(error))
        return None if request.state.user else refusal(401, _NO_TOKEN)

    def _by_login(self, request: HTTPConnection, path: str) -> Response | None:
        services = self._services
        state, token = request.state, request.cookies.get(services.cookie, "")
        if services.auth_mode is AuthMode.LOCAL:
            if services.is_pass_key(token) or self._peers.is_owner(request.scope["client"], request.scope["server"][1]):
                state.user = services.owner
            elif path not in _FOR_ANYBODY:
                return refusal(403, _NOT_THE_OWNER)
        elif services.auth_mode is AuthMode.ACCOUNTS:
            state.user = signed_in(services.workspace, token)
        elif visit := services.visitors.find(token):
            state.workspace, state.user, state.visit = visit.workspace, visit.user, visit
        return None


def _token_in(request: HTTPConnection) -> str:
    """Return the API token in the request's X-CXMind-Token or Authorization header, or an empty string.

    There is a second header because a private Space takes Authorization for the hub's own token.
    """
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return request.headers.get("x-cxmind-token") or (token.strip() if scheme.lower() == "bearer" else "")
