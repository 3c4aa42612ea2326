"""Signing in with Hugging Face, by OpenID's code flow. A Space with `hf_oauth` is given the client's settings."""

import os
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlencode

import httpx

from cxmind.accounts.users import Role
from cxmind.errors import Forbidden, InvalidInput, NotSignedIn

_SECONDS = 15


@dataclass(frozen=True)
class HubUser:
    id: str
    name: str
    role: Role


@dataclass(frozen=True)
class Hub:
    """`allowed` has, for each role, user names and, after an @, organisations."""

    provider: str
    client: str
    secret: str = field(repr=False)
    allowed: dict[Role, frozenset[str]]

    @classmethod
    def from_environment(cls) -> Self | None:
        """None unless somebody is allowed in."""
        lists = {role: os.environ.get(f"CXMIND_HUB_{role.upper()}S", "") for role in Role}
        allowed = {role: frozenset(text.casefold().replace(",", " ").split()) for role, text in lists.items()}
        if not any(allowed.values()):
            return None
        if not (client := os.environ.get("OAUTH_CLIENT_ID")) or not (secret := os.environ.get("OAUTH_CLIENT_SECRET")):
            raise InvalidInput("Signing in with Hugging Face needs OAUTH_CLIENT_ID and OAUTH_CLIENT_SECRET.")
        return cls(os.environ.get("OPENID_PROVIDER_URL", "https://huggingface.co").rstrip("/"), client, secret, allowed)

    def address(self, callback: str, state: str) -> str:
        query = {"client_id": self.client, "redirect_uri": callback, "response_type": "code", "state": state}
        return f"{self.provider}/oauth/authorize?{urlencode(query | {'scope': 'openid profile'})}"

    def identify(self, code: str, callback: str) -> HubUser:
        """The highest role that the person's name or one of their organisations is given."""
        profile = self._profile(code, callback)
        name = str(profile["preferred_username"])
        own = {
            name.casefold(),
            *(f"@{one.get('preferred_username', '')}".casefold() for one in profile.get("orgs", ())),
        }
        role = next((role for role in Role if own & self.allowed[role]), None)
        if role is None:
            raise Forbidden(f"{name} is not among the people or organisations allowed here. Ask the administrator.")
        return HubUser(str(profile["sub"]), name, role)

    def _profile(self, code: str, callback: str) -> dict[str, Any]:
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": callback, "client_id": self.client}
        try:
            with httpx.Client(base_url=self.provider, timeout=_SECONDS) as hub:
                token = hub.post("/oauth/token", data=form, auth=(self.client, self.secret)).raise_for_status().json()
                answer = hub.get("/oauth/userinfo", headers={"Authorization": f"Bearer {token['access_token']}"})
                profile: dict[str, Any] = answer.raise_for_status().json()
            if profile["sub"] and profile["preferred_username"]:
                return profile
        except (httpx.HTTPError, KeyError, TypeError, ValueError):
            pass  # told below, without the provider's words, which may hold the code
        raise NotSignedIn("Hugging Face did not confirm the sign-in. Try again.")
