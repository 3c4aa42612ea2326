"""`cxmind serve`, and what hosting needs: `backup`, `restore` and `deploy`."""

from pathlib import Path
from typing import Annotated

import typer

from cxmind.errors import InvalidInput
from cxmind.models.options import ModelOptions
from cxmind.words import plural
from cxmind.workspace import backup as backups
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands import common
from cxmind_ui.commands.common import Device, Home, Json, Model, Precision, Profile, Server, print_json, say
from cxmind_ui.hosting.settings import Hosting


def serve(
    host: Annotated[str, typer.Option(envvar="GRADIO_SERVER_NAME", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(envvar="GRADIO_SERVER_PORT", min=1, max=65535, help="7860 if free.")
    ] = None,
    accounts: Annotated[
        bool, typer.Option("--accounts", envvar="CXMIND_ACCOUNTS", help="Sign in, even on localhost.")
    ] = False,
    root_path: Annotated[str, typer.Option(envvar="CXMIND_ROOT_PATH", help="The sub-path behind a proxy.")] = "",
    durable: Annotated[
        Path | None, typer.Option(envvar="CXMIND_DURABLE", help="A folder that outlasts the disk.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", envvar="CXMIND_DEMO", help="A public demo, without accounts.")
    ] = False,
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
    hosting = Hosting(host, port, root_path, accounts, demo, durable)

    from cxmind_ui import server as web

    web.serve(home, options, hosting)


def backup(
    out: Annotated[Path, typer.Argument(help="A new .zip file.")], as_json: Json = False, home: Home = DEFAULT_HOME
) -> None:
    """Copy the whole workspace to one file. The app may be in use."""
    manifest = backups.back_up(Workspace(home, create=False), out, common.tracker("Copying"))
    say(
        f"Wrote {plural(len(manifest.files), 'file')} to {out}. It holds patient data; guard it like the workspace.",
        error=as_json,
    )
    if as_json:
        print_json({"file": str(out), "files": len(manifest.files), "made_at": manifest.made_at})


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `cxmind backup` made.")],
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Verify a backup, and unpack it as a new workspace."""
    manifest = backups.restore(file, home.expanduser(), common.tracker("Verifying"))
    say(
        f"Restored and verified {plural(len(manifest.files), 'file')} in {home}, as of {manifest.made_at[:19]} UTC.",
        error=as_json,
    )
    if as_json:
        print_json({"workspace": str(home), "files": len(manifest.files), "made_at": manifest.made_at})


def deploy(
    space: Annotated[str, typer.Argument(help="OWNER/NAME")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would be uploaded, and send nothing.")] = False,
    public: Annotated[bool, typer.Option("--public", help="Anybody may open a new Space, and its files.")] = False,
    protected: Annotated[bool, typer.Option("--protected", help="Invited readers may open a new Space.")] = False,
    demo: Annotated[bool, typer.Option("--demo", help="Set it up as a public demo.")] = False,
    hardware: Annotated[str | None, typer.Option(help="For a new Space, such as zero-a10g for ZeroGPU.")] = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Upload the app to a Hugging Face Space. Nothing of any workspace is sent."""
    from cxmind_ui.hosting import deploying

    if public and protected:
        raise InvalidInput("A Space is --public or --protected, and not both.")
    visibility: deploying.Visibility = "public" if public else "protected" if protected else "private"
    say(f"A new Space is {visibility}: {deploying.WHO_CAN_OPEN[visibility]}.", error=True)
    sizes = {name: path.stat().st_size for name, path in deploying.space_files(space).items()}
    summary = f"{len(sizes)} files, {sum(sizes.values()) / 10**6:.1f} MB"
    address = None if dry_run else deploying.deploy(space, visibility=visibility, is_demo=demo, hardware=hardware)
    if as_json:
        return print_json({"space": space, "address": address, "files": sizes})
    return say(
        "\n".join((*sizes, f"Would upload {summary}, to {space}.")) if dry_run else f"Uploaded {summary}, to {address}."
    )
