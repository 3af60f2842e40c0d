"""PyInstaller's hooks, which give a frozen application its bundles and all that loading from them takes."""

import os


def hook_dirs() -> list[str]:
    """The folders with hooks. PyInstaller finds this through an entry point."""
    return [os.path.dirname(__file__)]
