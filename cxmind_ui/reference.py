"""`python -m cxmind_ui.reference > docs/commands.md` writes the manual's page on the commands, from their own help."""

from collections.abc import Iterator
from enum import Enum, EnumType
from typing import Any, Literal, get_args, get_origin

from cxmind_ui.cli import COMMANDS, load_command

_OPENING = """\
# Commands

<!-- Made by `python -m cxmind_ui.reference`. Change the commands' help, and not this file. -->

These commands and flags, the [settings](hosting.md#settings), `python app.py`, the health route, the
[formats](formats.md) and the [interface for a new kind of model](own-model.md#a-model-in-your-own-package) are the
public interface. All other Python modules, and the page's other routes, are internal.

Every command takes `--workspace` (or `CXMIND_HOME`; the default is `~/.cxmind`). On bad input a command prints one
message and exits with a status other than 0. With `--json`, standard output is [one JSON
document](formats.md#json-from-commands).
"""


def reference() -> str:
    return "\n".join((_OPENING, *(one for name in COMMANDS for one in _sections(f"cxmind {name}", load_command(name)))))


def _sections(path: str, command: Any) -> Iterator[str]:
    if hasattr(command, "commands"):
        yield from (one for name, own in command.commands.items() for one in _sections(f"{path} {name}", own))
        return
    parameters = [one for one in command.params if "--workspace" not in one.opts]
    rows = "".join(f"| `{_spelling(one)}` | {_meaning(one)} |\n" for one in parameters)
    yield f"## {path}\n\n{' '.join(command.help.split())}\n" + (rows and f"\n| Takes | Meaning |\n|---|---|\n{rows}")


def _spelling(parameter: Any) -> str:
    if parameter.opts[0].startswith("--"):
        return str(parameter.opts[0])
    name = parameter.name.upper() + "…" * (parameter.nargs < 0)
    return str(name if parameter.required else f"[{name}]")


def _meaning(parameter: Any) -> str:
    kind = parameter.type_descriptor.annotation
    values = list(kind) if isinstance(kind, EnumType) else get_args(kind) if get_origin(kind) is Literal else ()
    choices = ", ".join(f"`{one}`" for one in values)
    default = parameter.default.value if isinstance(parameter.default, Enum) else parameter.default
    parts = (parameter.help, choices and f"One of {choices}.", default and f"The default is `{default}`.")
    return " ".join(filter(None, parts)).replace("|", "\\|")


if __name__ == "__main__":
    print(reference(), end="")
