"""Serves CX-Mind Review, as `cxmind serve` does. Hugging Face Spaces runs this file."""

import sys

from cxmind_ui.cli import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
