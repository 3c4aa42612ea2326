"""A user's own tokens for the API. They are managed from the page, so that no token can make another."""

from fastapi import APIRouter

from cxmind.accounts import tokens
from cxmind.accounts.users import Token, TokenUse
from cxmind.errors import Forbidden
from cxmind_ui.routes.common import PREFIX, Call, Id, Route

router = APIRouter(prefix=PREFIX, route_class=Route)


@router.get("/tokens")
def list_tokens(call: Call) -> list[Token]:
    return tokens.tokens_for(call.workspace, call.user)


@router.post("/tokens")
def create_token(call: Call, new: tokens.NewToken) -> tokens.MadeToken:
    if call.services.hosting.demo:
        raise Forbidden("A public demo has no tokens. Its Gradio API needs none.")
    return tokens.create_token(call.workspace, call.user, new)


@router.post("/tokens/{token_id}/revoke")
def revoke_token(call: Call, token_id: Id) -> None:
    tokens.revoke_token(call.workspace, call.user, token_id)


@router.get("/tokens/{token_id}/log")
def token_log(call: Call, token_id: Id) -> list[TokenUse]:
    return tokens.token_log(call.workspace, call.user, token_id)
