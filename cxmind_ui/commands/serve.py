"""`cxmind serve`."""

from typing import Annotated

import typer

from cxmind.models.options import ModelOptions
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands.common import Device, Home, Model, Precision, Profile, Server


def serve(
    host: Annotated[str, typer.Option(envvar="GRADIO_SERVER_NAME", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(envvar="GRADIO_SERVER_PORT", min=1, max=65535, help="7860 if free.")
    ] = None,
    model: Model = None,
    profile: Profile = None,
    device: Device = None,
    precision: Precision = None,
    server: Server = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Serve the app."""
    options = ModelOptions.from_environment(
        model=model, profile=profile, device=device, precision=precision, server=server
    )
    workspace = Workspace(home)

    from cxmind_ui import server as web

    web.serve(workspace, options, host, port)
