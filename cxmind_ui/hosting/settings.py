"""How the app is hosted. docs/hosting.md has the table of settings."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from cxmind.errors import InvalidInput

QUOTA_HEADER = "x-ip-token"  # a Space's proxy marks each request with its visitor's GPU quota

BUCKET = Path("/data")  # where a Space's bucket is mounted
BUCKET_FOLDER = BUCKET / "cxmind"
_BUCKET_LAG_SECONDS = 30  # the longest that a mounted bucket is documented to hold a write back


class AuthMode(StrEnum):
    """How the user behind a request is identified."""

    LOCAL = "local"
    ACCOUNTS = "accounts"
    DEMO = "demo"


def is_loopback(host: str) -> bool:
    """
    >>> is_loopback("localhost"), is_loopback("::1"), is_loopback("0.0.0.0"), is_loopback("pacs.example")
    (True, True, False, False)
    """
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Hosting:
    host: str = "127.0.0.1"
    port: int | None = None
    root_path: str = ""
    accounts: bool = False
    demo: bool = False
    durable: Path | None = None
    is_space: bool = field(default_factory=lambda: bool(os.environ.get("SPACE_ID")))
    is_zero_gpu: bool = field(
        default_factory=lambda: os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "root_path", self.root_path.rstrip("/"))
        if not re.fullmatch(r"(?:/[\w.~-]+)*", self.root_path, re.ASCII):
            raise InvalidInput(f"The root path is a path such as /cxmind, but got “{self.root_path}”.")
        if self.demo and (self.accounts or self.durable):
            raise InvalidInput("A demo has no accounts, and keeps nothing. Leave out --accounts and --durable.")
        if self.is_space and not (self.durable or self.demo) and BUCKET.is_mount():
            object.__setattr__(self, "durable", BUCKET_FOLDER)

    @property
    def has_bucket(self) -> bool:
        return self.is_space and self.durable == BUCKET_FOLDER

    @property
    def storage_lag(self) -> float:
        return _BUCKET_LAG_SECONDS if self.has_bucket else 0

    def auth_mode(self, *, has_accounts: bool) -> AuthMode:
        """Return how users are identified: as demo visitors, by account if others may connect, or as the owner.

        A root path means a proxy, through which anybody may reach a server that listens on localhost.
        """
        if self.demo:
            return AuthMode.DEMO
        is_shared = self.accounts or has_accounts or self.is_space or self.root_path or not is_loopback(self.host)
        return AuthMode.ACCOUNTS if is_shared else AuthMode.LOCAL
