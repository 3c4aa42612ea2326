"""The routes that need no login: health, signing in and out, password links, and starting a demo visit."""

import os
import secrets
import sqlite3
import tempfile
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from cxmind.accounts import logins
from cxmind.accounts.users import LOCAL_NAME, Details, tidy
from cxmind.errors import Forbidden, NotFound
from cxmind_ui.hosting import visitors
from cxmind_ui.hosting.hub import Hub
from cxmind_ui.hosting.settings import AuthMode
from cxmind_ui.routes.common import PREFIX, SAVES_NOTHING, Open, Route
from cxmind_ui.services import Services

_STATE_SECONDS = 600

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class Entrance:
    auth_mode: AuthMode
    has_hub: bool
    notice: str


@dataclass(frozen=True)
class Credentials:
    name: str
    password: str


@dataclass(frozen=True)
class Link:
    token: str
    password: str = ""
    name: str = ""


@router.get("/health")
def health(services: Open) -> Response:
    """Report the state of the storage and the model, with status 200 while work can be saved, or else 503.

    A model that is loading or has failed still gives 200, since people can rate in studies without it.
    """
    try:
        # A write to the database would be a change for the durable copy, so only its lock and its disk are tried.
        with services.workspace.writing(durable=False), tempfile.TemporaryFile(dir=services.workspace.folder) as file:
            os.write(file.fileno(), bytes(4096))
        storage = "behind" if services.mirror and services.mirror.problem else "ok"
    except (OSError, sqlite3.Error):
        storage = "failing"
    return JSONResponse({"storage": storage, "model": services.model.status.state}, 200 if storage == "ok" else 503)


@router.get("/entrance")
def entrance(services: Open) -> Entrance:
    return Entrance(services.auth_mode, services.hub is not None, services.notice)


@router.post("/sign-in")
def sign_in(services: Open, request: Request, credentials: Credentials) -> Response:
    _require(services, AuthMode.ACCOUNTS)
    address = request.client.host if request.client else ""
    token = logins.sign_in(services.workspace, tidy(credentials.name), credentials.password, address)
    return _with_cookie(JSONResponse(None), services, request, services.cookie, token, logins.LOGIN_SECONDS)


@router.post("/sign-out")
def sign_out(services: Open, request: Request) -> Response:
    token = request.cookies.get(services.cookie, "")
    if services.auth_mode is AuthMode.DEMO:
        services.visitors.end(token)
    else:
        logins.sign_out(services.workspace, token)
    return _with_cookie(JSONResponse(None), services, request, services.cookie, "", 0)


# The token comes in the body, and before that in the address's fragment, so no log has it.
@router.post("/link", tags=SAVES_NOTHING)
def look_at_link(services: Open, link: Link) -> str:
    """Return the name of the user whom a password link is for; empty for the first administrator's link."""
    _require(services, AuthMode.ACCOUNTS)
    name = logins.link_holder(services.workspace, link.token).name
    return "" if name == LOCAL_NAME else name


@router.post("/join")
def join(services: Open, request: Request, link: Link) -> Response:
    _require(services, AuthMode.ACCOUNTS)
    token = logins.join(services.workspace, link.token, link.password, Details(link.name).name if link.name else None)
    return _with_cookie(JSONResponse(None), services, request, services.cookie, token, logins.LOGIN_SECONDS)


@router.post("/pass", tags=SAVES_NOTHING)
def use_pass_key(services: Open, request: Request, link: Link) -> Response:
    """Let in the owner of a server without accounts, by the link that the server printed."""
    _require(services, AuthMode.LOCAL)
    if not services.is_pass_key(link.token):
        raise Forbidden("This link is from an earlier start of the server. Open the one that it printed last.")
    return _with_cookie(JSONResponse(None), services, request, services.cookie, link.token, logins.LINK_SECONDS)


@router.post("/visit")
def visit(services: Open, request: Request) -> Response:
    _require(services, AuthMode.DEMO)
    return _with_cookie(
        JSONResponse(None), services, request, services.cookie, services.visitors.begin(), visitors.SECONDS
    )


@router.get("/hub/sign-in")
def go_to_hub(services: Open, request: Request) -> Response:
    address, state = _hub(services).begin(_callback(services, request))
    away = RedirectResponse(address, 303)
    return _with_cookie(away, services, request, f"{services.cookie}_state", state, _STATE_SECONDS)


@router.get("/hub/callback")
def back_from_hub(services: Open, request: Request, state: str = "", code: str = "") -> Response:
    hub, expected = _hub(services), request.cookies.get(f"{services.cookie}_state", "")
    if not (state and secrets.compare_digest(state.encode(), expected.encode())):
        raise Forbidden("This sign-in was begun in another browser, or too long ago. Open the app and try again.")
    who = hub.identify(code, _callback(services, request))
    token = logins.sign_in_from_hub(services.workspace, who.id, who.name, who.role)
    home = RedirectResponse(f"{services.hosting.root_path}/", 303)
    _with_cookie(home, services, request, f"{services.cookie}_state", "", 0)
    return _with_cookie(home, services, request, services.cookie, token, logins.LOGIN_SECONDS)


def _require(services: Services, auth_mode: AuthMode) -> None:
    if services.auth_mode is not auth_mode:
        raise NotFound("This server has another way of signing in, or none. For accounts, restart it with --accounts.")


def _hub(services: Services) -> Hub:
    if services.hub is None:
        raise NotFound("Signing in with Hugging Face is not set up on this server.")
    return services.hub


def _callback(services: Services, request: Request) -> str:
    space = os.environ.get("SPACE_HOST", "").partition(",")[0]
    origin = f"https://{space}" if space else f"{'https' if _is_https(request) else 'http'}://{request.url.netloc}"
    return f"{origin}{services.hosting.root_path}{PREFIX}/hub/callback"


def _is_https(request: Request) -> bool:
    return "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))


def _with_cookie(
    response: Response, services: Services, request: Request, name: str, value: str, seconds: int
) -> Response:
    """Set an HttpOnly cookie on the response, and return the response.

    A Space is shown in a frame on another site, where only a partitioned cookie is kept.
    """
    is_framed = services.hosting.is_space and _is_https(request)
    where = "SameSite=None; Partitioned" if is_framed else "SameSite=Lax"
    secure = "; Secure" if _is_https(request) else ""
    path = services.hosting.root_path or "/"
    response.headers.append("Set-Cookie", f"{name}={value}; Max-Age={seconds}; Path={path}; HttpOnly; {where}{secure}")
    return response
