"""What one running app shares between its requests."""

import secrets
from typing import Protocol

from cxmind.accounts.store import has_accounts, local_user
from cxmind.accounts.users import User
from cxmind.models.options import ModelOptions
from cxmind.worker.status import ModelStatus
from cxmind.worker.supervisor import Supervisor
from cxmind.workspace.mirror import Mirror
from cxmind.workspace.workspace import Workspace
from cxmind_ui.changes import Changes
from cxmind_ui.hosting import visitors
from cxmind_ui.hosting.hub import Hub
from cxmind_ui.hosting.settings import AuthMode, Hosting
from cxmind_ui.uploads import Uploads

_EPHEMERAL = "This server has no durable storage: everything is lost when it restarts, and no study can be launched."


class ModelHost(Protocol):
    """The interface of whatever runs the model for the app: a worker process, or ZeroGPU."""

    options: ModelOptions
    status: ModelStatus

    def start(self) -> None: ...
    def stop(self) -> None: ...
    def retry(self) -> None: ...
    def wake(self, workspace: Workspace) -> None: ...
    def charge_to(self, workspace: Workspace, user: User, token: str) -> None: ...


class Services:
    def __init__(self, workspace: Workspace, options: ModelOptions, hosting: Hosting, mirror: Mirror | None) -> None:
        self.workspace, self.hosting, self.mirror = workspace, hosting, mirror
        self.owner: User = local_user(workspace)
        self.hub = None if hosting.demo else Hub.from_environment()
        self.auth_mode = hosting.auth_mode(has_accounts=bool(self.hub) or has_accounts(workspace))
        # A browser sends a host's cookies to all its ports, so each workspace has its own.
        self.cookie = f"cxmind_{workspace.keyed_hash('cookie')[:8]}"
        self.pass_key = secrets.token_urlsafe(24)  # lets the owner in where their connection cannot be traced to them
        self.changes, self.uploads = Changes(), Uploads()
        self.visitors = visitors.Visitors(workspace.folder / "visitors")
        self.is_ephemeral = hosting.is_space and mirror is None
        self.model: ModelHost
        if hosting.is_zero_gpu:
            from cxmind_ui.hosting.zero_gpu import ZeroGpu

            self.model = ZeroGpu(workspace, options, self.changes.announce)
        else:
            self.model = Supervisor(workspace, options, self.changes.announce)

    def confirm_saved(self) -> None:
        """Wait until everything committed is in the durable copy, if there is one, or raise NotDurable."""
        if self.mirror:
            self.mirror.confirm()

    def is_pass_key(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(), self.pass_key.encode())

    @property
    def notice(self) -> str:
        """The warning shown to every user if this is a demo or their work may not be kept; otherwise empty."""
        if self.auth_mode is AuthMode.DEMO:
            return visitors.NOTICE
        if self.mirror:
            return self.mirror.problem or self.mirror.gap
        return _EPHEMERAL if self.is_ephemeral else ""
