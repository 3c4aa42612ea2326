"""The API's OpenAPI document, and an HTML version of it that needs no JavaScript and no other host."""

from functools import cache
from typing import Any

from fastapi import APIRouter
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse

from cxmind.review.pages import NOTICE, render_page
from cxmind_ui.routes import api
from cxmind_ui.routes.common import API, Open, Route

PATHS = (f"{API}/openapi.json", f"{API}/docs")
_ABOUT = (
    "Send a token as `Authorization: Bearer TOKEN`. Make one under Settings, or with `cxmind token create`. "
    "Any request may be sent again after a failure. A refusal's `error` names its cause."
)

router = APIRouter(route_class=Route, include_in_schema=False)


@cache
def _document() -> dict[str, Any]:
    document = get_openapi(
        title="CX-Mind Review", version="1", description=f"{_ABOUT} {NOTICE}", routes=api.router.routes
    )
    for operation in (one for path in document["paths"].values() for one in path.values()):
        operation.pop("tags", None)
    return document


@router.get(PATHS[0])
def openapi(services: Open) -> dict[str, Any]:
    return _document() | {"servers": [{"url": services.hosting.root_path or "/"}]}


@router.get(PATHS[1])
def docs(_: Open) -> HTMLResponse:
    return HTMLResponse(render_page("api.html", api=_document()))
