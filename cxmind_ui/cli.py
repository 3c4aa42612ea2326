"""The `cxmind` command. A command's module is imported only when that command is run, so that help is quick."""

import logging
import os
import sqlite3
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from cxmind.errors import CxMindError, NeedsConfirmation
from cxmind.workspace.contents import CORRUPT, is_corruption

# Each command's function or group in cxmind_ui.commands, and its help.
COMMANDS = {
    "serve": ("serve.serve", "Serve the app."),
    "import": ("cases.import_files", "Import radiographs, without the names and IDs in their headers."),
    "key": ("cases.key", "Make the key table of films that have been imported, from their source files."),
    "render": ("cases.render_file", "Write the image as the viewer first shows it: 8-bit, full size."),
    "erase": ("cases.erase", "Erase a patient's cases, images, readings and decisions, for good."),
    "text": ("text.text", "List the text that is burned into films, and clear it or black it out."),
    "results": (
        "exchange.results",
        "Write the signed diagnoses, of every split, as a spreadsheet, COCO, PDF or DICOM.",
    ),
    "boxes": ("exchange.boxes", "Import boxes, as the cases' reference or as a study's arm."),
    "read": ("reading.read", "Print the model's trace for each file."),
    "export": ("training.export", "Write the signed reviews of training patients as interleaved traces."),
    "traces": ("training.traces", "Build model-labelled cold-start traces from labels, boxes or reports."),
    "train": ("training.train", "Train a new model version, without changing the one that is served."),
    "evaluate": ("evaluating.evaluate", "Score a model on a data set, with intervals and baselines."),
    "report": ("releases.report", "Write the group's report on its signed reviews."),
    "errors": ("errors.errors", "Where a model fails against the reference standard, and what another version fixed."),
    "pool": ("errors.pool", "Merge several sites' counts of errors into one report."),
    "agreement": ("agreement.agreement", "Agreement between readers, on any table."),
    "mrmc": ("mrmc.mrmc", "Multi-reader multi-case analysis of any table, with readers and cases random."),
    "size": ("mrmc.size", "The readers and cases that a study needs."),
    "findings": ("findings.findings", "Read the findings that each report affirms, denies or is unsure of."),
    "check": ("serve.check", "Verify the database, every image and every adapter."),
    "backup": ("serve.backup", "Copy the workspace to one file, even while the app is in use."),
    "restore": ("serve.restore", "Verify a backup, and unpack it as a new workspace."),
    "deploy": ("serve.deploy", "Upload the app, without any workspace, to a Hugging Face Space."),
    "vocabulary": ("vocabulary.vocabulary", "Print the list of findings, or replace it."),
    "outputs": ("outputs.app", "Your own model's outputs: import them for readers to correct."),
    "pacs": ("exchange.app", "Films from a DICOMweb server, and signed reviews back to it."),
    "patient": ("patients.app", "Correct a patient's split, or which cases are theirs."),
    "model": ("versions.app", "Models: check, score with, compare, promote and roll back."),
    "user": ("users.app", "Accounts: invite, change, reset and deactivate."),
    "token": ("tokens.app", "Tokens for the API: create, list and revoke."),
    "job": ("jobs.app", "Long work: follow it, and cancel it."),
    "batch": ("batches.app", "Batches: hand cases to readers, and follow their progress."),
    "release": ("releases.app", "Releases: named, frozen exports of signed reviews."),
    "study": ("studies.app", "Blinded rating studies, from design to export."),
}


def load_command(name: str) -> Any:
    place, summary = COMMANDS[name]
    module, attribute = place.split(".")
    target, holder = getattr(import_module(f"cxmind_ui.commands.{module}"), attribute), typer.Typer()
    if isinstance(target, typer.Typer):
        holder.add_typer(target, name=name, help=summary)
    else:
        holder.command(name, help=summary)(target)
    return typer.main.get_group(holder).commands[name]


class _LazyGroup(TyperGroup):
    """A command group that lists every command by its help alone, and imports only the one that is run."""

    def __init__(self, **settings: Any) -> None:
        listed = {name: TyperCommand(name, help=summary) for name, (_, summary) in COMMANDS.items()}
        settings["commands"] = listed
        super().__init__(**settings)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.add_command(load_command(args[0]))
        return super().resolve_command(ctx, args)


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _cxmind() -> None:
    """Review a model's reasoning on chest X-rays, and train it. Research software, not a medical device."""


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
    except UnicodeEncodeError as error:
        sys.exit(f"Error: {error.object[:80]!a} holds a character that is not valid in {error.encoding}. Retype it.")
    except OSError as error:
        sys.exit(f"Error: {': '.join(filter(None, (str(error.filename or ''), error.strerror or str(error))))}.")
