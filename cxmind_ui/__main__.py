"""`python -m cxmind_ui` is the `cxmind` command, for launchers such as accelerate that want a module."""

from cxmind_ui.cli import main

if __name__ == "__main__":
    main()
