"""Building and launching the app."""

import logging
import secrets
import signal
import threading
from contextlib import suppress
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from cxmind.accounts.users import local_user
from cxmind.cases.importing import add_sample
from cxmind.errors import InvalidInput
from cxmind.models.options import ModelOptions
from cxmind.models.supervisor import Supervisor
from cxmind.reasoning.findings import load_vocabulary
from cxmind.workspace.workspace import Workspace
from cxmind_ui.changes import Changes
from cxmind_ui.guard import Guard, is_loopback
from cxmind_ui.routes import cases, importing, models, reading
from cxmind_ui.routes.common import PREFIX, Services

STATIC = Path(__file__).with_name("static")

logger = logging.getLogger("cxmind")


def routes() -> list[BaseRoute]:
    static = Mount(f"{PREFIX}/static", StaticFiles(directory=STATIC))
    return [*(route for page in (reading, cases, importing, models) for route in page.router.routes), static]


def build_page() -> gr.Blocks:
    """One component with a constant template, since Gradio patches away what a script adds to a changing one."""
    with gr.Blocks(title="CX-Mind Review", analytics_enabled=False, fill_width=True) as page:
        boot = (STATIC / "boot.js").read_text(encoding="utf-8")
        gr.HTML(html_template='<div id="cx"></div>', js_on_load=boot, apply_default_css=False)
    blocks: gr.Blocks = page
    return blocks


def serve(workspace: Workspace, options: ModelOptions, host: str, port: int | None) -> None:
    """Runs until it is interrupted. Without a port, it takes the first free one from 7860."""
    load_vocabulary(workspace.folder)  # a bad list is refused now, not on every request
    user, changes = local_user(workspace), Changes()
    add_sample(workspace, user)
    services = Services(workspace, Supervisor(workspace, options, changes.announce), changes)
    key = None if is_loopback(host) else secrets.token_urlsafe(24)
    page = build_page()
    try:
        _, url, _ = page.launch(
            server_name=host,
            server_port=port,
            app_kwargs={"routes": routes(), "middleware": [Middleware(Guard, services, user, key)]},
            head=f'<link rel="stylesheet" href="{PREFIX[1:]}/static/styles/main.css">',
            favicon_path=STATIC / "icon.svg",
            footer_links=[],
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
        raise InvalidInput(f"Cannot listen on {host}:{port or 7860}. Choose another --host or --port.") from None
    services.supervisor.start()
    logger.info("CX-Mind Review is at %s%s (research use only; not a medical device).", url, f"?key={key}" * bool(key))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()
    services.supervisor.stop()
