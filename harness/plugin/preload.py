"""pyOCD makes so many objects that collecting garbage among them slows a short run."""

import atexit
import gc
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module

import pytest

from harness.boards.model import Board, Pyocd


def preload_pyocd(config: pytest.Config, boards: Iterable[Board]) -> None:
    """Call before test modules are imported: what exists by then is kept until Python exits."""
    option = config.option
    runs_tests = not option.collectonly and getattr(option, "dist", "no") == "no"
    # A board in a settings file may go unused, and then the import would be wasted.
    wanted = option.harness_board and any(isinstance(board.loader, Pyocd) for board in boards)
    if runs_tests and wanted and gc.isenabled():
        gc.disable()
        try:
            with suppress(Exception):  # the tests that need it will say what is wrong
                import_module("harness.loaders.pyocd")
            gc.freeze()
            atexit.register(gc.unfreeze)
        finally:
            gc.enable()
