"""The `cxmind` command. Gradio and torch are imported only by the commands that need them."""

import logging
import os
import sqlite3
import sys

import typer

from cxmind.errors import CxMindError, NeedsConfirmation
from cxmind.workspace.contents import CORRUPT, is_corruption
from cxmind_ui.commands import (
    agreement,
    batches,
    cases,
    evaluating,
    exchange,
    findings,
    mrmc,
    patients,
    reading,
    releases,
    serve,
    studies,
    text,
    training,
    users,
    versions,
)

app = typer.Typer(
    help="Review a model's reasoning on chest X-rays, and train it. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command("import")(cases.import_files)
app.command("render")(cases.render_file)
app.command()(cases.erase)
app.command()(text.text)
app.add_typer(exchange.app, name="pacs")
app.command()(exchange.results)
app.command()(exchange.boxes)
app.add_typer(patients.app, name="patient")
app.command()(reading.read)
app.add_typer(versions.app, name="model")
app.command()(training.export)
app.command()(training.traces)
app.command()(training.train)
app.command()(evaluating.evaluate)
app.add_typer(users.app, name="user")
app.add_typer(batches.app, name="batch")
app.add_typer(releases.app, name="release")
app.command()(releases.report)
app.add_typer(studies.app, name="study")
app.command()(agreement.agreement)
app.command()(mrmc.mrmc)
app.command()(mrmc.size)
app.command()(findings.findings)
app.command()(serve.check)
app.command()(serve.backup)
app.command()(serve.restore)
app.command()(serve.deploy)


def main(arguments: list[str] | None = None) -> None:
    # Beside another busy process, torch's threads would spin while they wait for each other.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    logger = logging.getLogger("cxmind")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="cxmind")
    except NeedsConfirmation as error:
        sys.exit(f"Not done: {error} Add --yes to go on.")
    except (CxMindError, sqlite3.OperationalError) as error:
        sys.exit(f"Error: {error}")
    except sqlite3.DatabaseError as error:
        if not is_corruption(error):
            raise
        sys.exit(f"Error: {CORRUPT}")
    except OSError as error:
        sys.exit(f"Error: {': '.join(filter(None, (str(error.filename or ''), error.strerror or str(error))))}.")
