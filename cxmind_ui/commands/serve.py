"""`cxmind serve`, and what hosting needs: `check`, `backup`, `restore` and `deploy`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from cxmind.cases import integrity
from cxmind.errors import InvalidInput
from cxmind.models.options import ModelOptions
from cxmind.words import plural
from cxmind.workspace import backup as backups
from cxmind.workspace.checking import Damage
from cxmind.workspace.contents import DATABASE, private_files
from cxmind.workspace.private import missing_private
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
    detector: common.Detector = None,
    send_notes: common.SendNotes = False,
    concurrency: Annotated[int | None, typer.Option(min=1, help="Readings in flight on a --server; 8.")] = None,
    home: Home = DEFAULT_HOME,
) -> None:
    options = ModelOptions.from_environment(
        model=model,
        profile=profile,
        device=device,
        precision=precision,
        server=server,
        detector=detector,
        send_notes=send_notes,
        concurrency=concurrency,
    )
    hosting = Hosting(host, port, root_path, accounts, demo, durable)

    from cxmind_ui import server as web

    web.serve(home, options, hosting)


def check(as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    damaged = integrity.check(home.expanduser(), common.tracker("Checking"))
    is_readable = all(one.file != DATABASE for one in damaged)
    misread = list(integrity.misread_cases(Workspace(home, create=False))) if is_readable else []
    for case, sign in misread:
        say(f"Case {case} may have been misread by version 0.1. {sign} Import it again with --replace.", error=True)
    if not damaged:
        say("The workspace is whole.", error=as_json)
    _end({"misread": [{"case": case, "reason": sign} for case, sign in misread]}, damaged, as_json)


def backup(
    out: Annotated[Path, typer.Argument(help="A new .zip file.")],
    with_links: Annotated[
        bool,
        typer.Option(
            "--with-links", help="Include the PACS's credentials and the links to the sources, which name patients."
        ),
    ] = False,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    manifest = backups.back_up(home.expanduser(), out, common.tracker("Copying"), with_private=with_links)
    damaged = integrity.note_damage(home.expanduser(), manifest.damaged)
    advice = "It lacks what is damaged, so keep your older backups" if damaged else "Guard it like the workspace"
    say(f"Wrote {plural(len(manifest.files), 'file')} to {out}. It holds patient data. {advice}.", error=as_json)
    if not with_links and private_files(home.expanduser()):
        say("It lacks the PACS's credentials and the links to the sources, which --with-links includes.", error=True)
    _end({"file": str(out), "files": len(manifest.files), "made_at": manifest.made_at}, damaged, as_json)


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `cxmind backup` made.")],
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    manifest = backups.restore(file, home.expanduser(), common.tracker("Verifying"))
    say(
        f"Restored{'' if manifest.damaged else ' and verified'} {plural(len(manifest.files), 'file')} in "
        f"{home}, as of {manifest.made_at[:19]} UTC.",
        error=as_json,
    )
    if missing := missing_private(Workspace(home)):
        say(missing, error=True)
    _end(
        {"workspace": str(home), "missing": missing, "files": len(manifest.files), "made_at": manifest.made_at},
        manifest.damaged,
        as_json,
    )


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


def _end(result: dict[str, object], damaged: Sequence[Damage], as_json: bool) -> None:
    for damage in damaged:
        say(f"Damaged: {damage}", error=True)
    if as_json:
        print_json(result | {"damaged": [{name: part for name, part in vars(one).items() if part} for one in damaged]})
    if damaged:
        raise typer.Exit(1)
