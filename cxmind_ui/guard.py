"""The one door to the app. Gradio's own login does not cover added routes, so every request is checked here."""

import ipaddress
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cxmind.accounts.users import User
from cxmind_ui.routes.common import PREFIX, Services, refusal

_COOKIE = "cxmind_key"
_MAX_JSON_BYTES = 1_000_000
# Gradio's file routes would keep uploads under their names and serve its whole cache. Nothing here uses them.
_CLOSED = ("/gradio_api/file", "/gradio_api/upload", "/gradio_api/proxy", "/gradio_api/stream")


def is_loopback(host: str) -> bool:
    """
    >>> is_loopback("localhost"), is_loopback("::1"), is_loopback("0.0.0.0"), is_loopback("pacs.example")
    (True, True, False, False)
    """
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Guard:
    """Without a `key`, the app is for this machine alone. With one, a browser must once have opened `/?key=…`."""

    def __init__(self, app: ASGIApp, services: Services, user: User, key: str | None) -> None:
        self._app, self._services, self._user, self._key = app, services, user, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if answer := self._intercept(request, path):
            await answer(scope, receive, send)
            return

        async def send_uncached(message: Message) -> None:
            if message["type"] == "http.response.start" and path.startswith(PREFIX):
                headers = MutableHeaders(scope=message)
                headers["Cache-Control"] = "no-cache" if path.startswith(f"{PREFIX}/static/") else "no-store"
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        await self._app(scope, receive, send_uncached)

    def _intercept(self, request: HTTPConnection, path: str) -> Response | None:
        if path.startswith(_CLOSED):
            return refusal(403, "This route is closed.")
        if self._is_key(request.query_params.get("key")):
            response = RedirectResponse("./", 303)
            response.set_cookie(_COOKIE, self._key or "", httponly=True, samesite="lax")
            return response
        if not path.startswith(PREFIX) or path.startswith(f"{PREFIX}/static/"):
            return None
        # A page on another site can send requests to localhost, or point a name of its own at it.
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            return refusal(403, "Requests from other sites are refused.")
        if self._key is None and not is_loopback(request.url.hostname or ""):
            return refusal(403, "This server is for its own machine. Open it as localhost, or start it with --host.")
        if self._key and not self._is_key(request.cookies.get(_COOKIE)):
            return refusal(401, "Open the address that the server printed when it started; it holds the access key.")
        length = request.headers.get("content-length", "0")
        if not path.endswith("/files") and ("transfer-encoding" in request.headers or int(length) > _MAX_JSON_BYTES):
            return refusal(413, f"A request may have {_MAX_JSON_BYTES:,} bytes, and must state its length.")
        request.state.services, request.state.user = self._services, self._user
        return None

    def _is_key(self, text: str | None) -> bool:
        return bool(self._key and text and secrets.compare_digest(text.encode(), self._key.encode()))
