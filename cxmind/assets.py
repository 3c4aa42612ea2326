"""Where the files that ship with the product are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

# A wheel carries assets/ inside this package; a checkout has it beside the package.
ASSETS = _PACKAGE / "_assets" if (_PACKAGE / "_assets").is_dir() else _PACKAGE.parent / "assets"
