"""Building and launching the app."""

import logging
import os
import signal
import sqlite3
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import gradio as gr
from filelock import FileLock, Timeout
from gradio.events import api as as_endpoint
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from cxmind.accounts.logins import first_link
from cxmind.accounts.users import Role
from cxmind.cases.importing import add_sample
from cxmind.errors import Conflict, InvalidInput, NotDurable
from cxmind.jobs import running as jobs
from cxmind.models.options import ModelOptions
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.progress import catch_up
from cxmind.workspace.contents import LOCK
from cxmind.workspace.mirror import Mirror, durable_folder_of
from cxmind.workspace.private import missing_private, note_private
from cxmind.workspace.workspace import Workspace
from cxmind_ui import tools
from cxmind_ui.guard import Guard
from cxmind_ui.hosting.settings import BUCKET, AuthMode, Hosting
from cxmind_ui.routes import (
    api,
    api_docs,
    cases,
    comparing,
    entrance,
    errors,
    exchange,
    importing,
    models,
    outputs,
    people,
    rating,
    reading,
    studies,
    system,
    team,
    tokens,
)
from cxmind_ui.routes import jobs as job_routes
from cxmind_ui.routes.common import PREFIX
from cxmind_ui.services import Services

STATIC = Path(__file__).with_name("static")
_SWEEP_SECONDS = 20
_MOUNT_SECONDS = 30
_TOOLS_AT_ONCE, _TOOLS_WAITING = 2, 20
# Uploads, visitors and the news of changes live in the web process, so a workspace has only one.
_LOCK_SECONDS = 3

logger = logging.getLogger("cxmind")


def page_routes() -> list[BaseRoute]:
    for_readers = (entrance, reading, cases, comparing, importing, rating, tokens)
    for_leads = (studies, people, team, errors, job_routes, models, outputs, exchange, system)
    return [route for page in (*for_readers, *for_leads) for route in page.router.routes]


def routes() -> list[BaseRoute]:
    static = Mount(f"{PREFIX}/static", StaticFiles(directory=STATIC))
    return [*page_routes(), *api_docs.router.routes, *api.router.routes, static]


def build_page() -> gr.Blocks:
    """Build the Gradio app: one HTML component that boots the page, and the endpoints of the MCP tools.

    The component's template is constant, since when a template changes, Gradio removes what a script has added to it.
    """
    with gr.Blocks(title="CX-Mind Review", analytics_enabled=False, fill_width=True) as page:
        boot = (STATIC / "boot.js").read_text(encoding="utf-8")
        gr.HTML(html_template='<div id="cx"></div>', js_on_load=boot, apply_default_css=False)
        for tool in (tools.read_film, tools.continue_reading):
            as_endpoint(tool, concurrency_id="model", concurrency_limit=_TOOLS_AT_ONCE)
    blocks: gr.Blocks = page.queue(max_size=_TOOLS_WAITING, api_open=False)
    return blocks


def serve(home: Path, options: ModelOptions, hosting: Hosting) -> None:
    """Serve the app on a workspace until interrupted. Without a port, take the first free one from 7860."""
    home.expanduser().mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with FileLock(home.expanduser() / LOCK, timeout=_LOCK_SECONDS):
            _serve(home, options, hosting)
    except Timeout:
        raise Conflict(f"Another server is running on the workspace {home}. Use that one, or stop it first.") from None


def _serve(home: Path, options: ModelOptions, hosting: Hosting) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        mirror = _mirror(home, hosting)
        workspace = mirror.workspace if mirror else Workspace(home)
        load_vocabulary(workspace.folder)  # a bad list is refused now, not on every request
        services = Services(workspace, options, hosting, mirror)
        with workspace.writing():
            workspace.store_setting("is_ephemeral", services.is_ephemeral)
        note_private(workspace)
        add_sample(workspace, services.owner)
        catch_up(workspace)
        if mirror:
            mirror.start()
            running.callback(mirror.stop)
        url = _launch(services)
        jobs.recover(workspace, options.as_environment())
        services.model.start()
        running.callback(services.model.stop)
        _announce(services, url)
        while True:
            services.visitors.sweep()
            services.uploads.sweep()
            with suppress(OSError, sqlite3.DatabaseError):  # the requests report a full or damaged disk
                jobs.sweep(workspace)
            time.sleep(_SWEEP_SECONDS)


def _mirror(home: Path, hosting: Hosting) -> Mirror | None:
    """Return the `Mirror` that keeps the durable copy, or None for a demo or where no such copy is set up.

    The folder is the one in `hosting`, or else the one that the workspace already uses. This waits a while for a folder
    that is mounted late.
    """
    if hosting.demo or not (folder := hosting.durable or durable_folder_of(home)):
        return None
    waited = 0
    while True:
        if hosting.has_bucket and BUCKET.is_mount():
            folder.mkdir(exist_ok=True)
        try:
            return Mirror(home, folder, hosting.storage_lag)
        except NotDurable as error:
            if waited >= _MOUNT_SECONDS:
                raise
            if not waited:
                logger.warning("%s Waiting for up to %d seconds.", error, _MOUNT_SECONDS)
        time.sleep(1)
        waited += 1


def _launch(services: Services) -> str:
    hosting = services.hosting
    try:
        _, url, _ = build_page().launch(
            server_name=hosting.host,
            server_port=hosting.port,
            root_path=hosting.root_path or None,
            app_kwargs={"routes": routes(), "middleware": [Middleware(Guard, services)]},
            head=f'<link rel="stylesheet" href="{hosting.root_path}{PREFIX}/static/styles/main.css">',
            favicon_path=STATIC / "icon.svg",
            mcp_server=True,
            footer_links=["api"],
            # Each of these would keep or send something about the cases.
            run_history=False,
            enable_monitoring=False,
            pwa=False,
            ssr_mode=False,
            share=False,
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError:
        raise InvalidInput(
            f"Cannot listen on {hosting.host}:{hosting.port or 7860}. Choose another --host or --port."
        ) from None
    space = os.environ.get("SPACE_HOST", "").partition(",")[0]
    return f"{f'https://{space}' if space else url.rstrip('/')}{hosting.root_path}/"


def _announce(services: Services, url: str) -> None:
    logger.info("CX-Mind Review is at %s (research use only; not a medical device).", url)
    if services.auth_mode is AuthMode.LOCAL:
        logger.info(
            "Through an SSH tunnel, or from outside a container or WSL, open %s#open=%s", url, services.pass_key
        )
    for notice in filter(None, (services.notice, missing_private(services.workspace))):
        logger.warning("%s", notice)
    is_settled = services.hub and services.hub.allowed[Role.ADMINISTRATOR]
    if services.auth_mode is AuthMode.ACCOUNTS and not is_settled and (token := first_link(services.workspace)):
        logger.info("Nobody can sign in as an administrator yet. To become the first, open %s#join=%s", url, token)
