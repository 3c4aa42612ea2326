"""`cxmind vocabulary`."""

from pathlib import Path
from typing import Annotated

import typer

from cxmind.accounts.store import local_user
from cxmind.errors import InvalidInput
from cxmind.reasoning.vocabulary import LISTS
from cxmind.review.findings_list import change_list, list_text, shipped_text
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands.common import Home, contents, say


def vocabulary(
    source: Annotated[
        str | None, typer.Argument(help=f"A .toml file, or one of {', '.join(LISTS)}. Without it, the list is printed.")
    ] = None,
    home: Home = DEFAULT_HOME,
) -> None:
    workspace = Workspace(home)
    if source is None:
        return say(list_text(workspace))
    try:
        text = contents(Path(source)).decode("utf-8-sig") if source.endswith(".toml") else shipped_text(source)
    except UnicodeDecodeError:
        raise InvalidInput(f"{source} is not UTF-8 text. Save it as that.") from None
    return say(str(change_list(workspace, local_user(workspace), text)))
