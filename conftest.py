"""In this checkout, `pytest --board X` runs the built-in suite instead of the project's tests."""

from pathlib import Path

import pytest


def pytest_configure(config):
    if config.getoption("--board") and config.args_source is not pytest.Config.ArgsSource.ARGS:
        config.args = [str(Path(__file__).parent / "harness" / "suite")]
