"""Signing in with Hugging Face, by OpenID Connect's authorisation code flow.

A Space with `hf_oauth` set finds the client's settings in its environment.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from cxmind.accounts.users import Role
from cxmind.errors import Forbidden, InvalidInput, NotSignedIn

if TYPE_CHECKING:  # Authlib is slow to import, and most servers never sign in with the hub
    from authlib.integrations.httpx_client import OAuth2Client

_SECONDS = 15


@dataclass(frozen=True)
class HubUser:
    id: str
    name: str
    role: Role


@dataclass(frozen=True)
class Hub:
    """The OpenID client for signing in with Hugging Face, and the lists of who may sign in.

    `allowed` has, for each role, user names and, after an @, organisations.
    """

    provider: str
    client: str
    secret: str = field(repr=False)
    allowed: dict[Role, frozenset[str]]

    @classmethod
    def from_environment(cls) -> Self | None:
        """Return the client that the environment configures, or None if no CXMIND_HUB_* list names anybody."""
        lists = {role: os.environ.get(f"CXMIND_HUB_{role.upper()}S", "") for role in Role}
        allowed = {role: frozenset(text.casefold().replace(",", " ").split()) for role, text in lists.items()}
        if not any(allowed.values()):
            return None
        if not (client := os.environ.get("OAUTH_CLIENT_ID")) or not (secret := os.environ.get("OAUTH_CLIENT_SECRET")):
            raise InvalidInput("Signing in with Hugging Face needs OAUTH_CLIENT_ID and OAUTH_CLIENT_SECRET.")
        return cls(os.environ.get("OPENID_PROVIDER_URL", "https://huggingface.co").rstrip("/"), client, secret, allowed)

    def begin(self, callback: str) -> tuple[str, str]:
        """Begin a sign-in. Return the address to send the browser to, and the state that it must bring back."""
        with self._session(callback) as hub:
            address, state = hub.create_authorization_url(f"{self.provider}/oauth/authorize")
        return address, state

    def identify(self, code: str, callback: str) -> HubUser:
        """Exchange an authorisation code for the person who signed in, and refuse one who is not allowed here.

        Their role is the highest that their name or one of their organisations is given.
        """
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
        import httpx2
        from authlib.common.errors import AuthlibBaseError

        # The provider's own words are not passed on, since they may hold the code.
        with (
            suppress(AuthlibBaseError, httpx2.HTTPError, KeyError, TypeError, ValueError),
            self._session(callback) as hub,
        ):
            hub.fetch_token(f"{self.provider}/oauth/token", code=code)
            profile: dict[str, Any] = hub.get(f"{self.provider}/oauth/userinfo").raise_for_status().json()
            if profile["sub"] and profile["preferred_username"]:
                return profile
        raise NotSignedIn("Hugging Face did not confirm the sign-in. Try again.")

    def _session(self, callback: str) -> "OAuth2Client":
        from authlib.integrations.httpx_client import OAuth2Client

        by_organisation = any(name.startswith("@") for names in self.allowed.values() for name in names)
        scope = "openid profile read-memberships" if by_organisation else "openid profile"
        return OAuth2Client(self.client, self.secret, scope=scope, redirect_uri=callback, timeout=_SECONDS)
