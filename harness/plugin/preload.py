"""pyOCD makes so many objects that collecting garbage among them is a fifth of a short run."""

import atexit
import gc
from importlib import import_module


def preload_pyocd() -> None:
    """Call before any test has run: what exists by then is not collected until Python exits."""
    if gc.isenabled():
        gc.disable()
        try:
            import_module("harness.loaders.pyocd")
            gc.freeze()
            atexit.register(gc.unfreeze)
        finally:
            gc.enable()
