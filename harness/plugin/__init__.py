"""The pytest plugin's entry point.

Every pytest run on the machine loads this, so it imports next to nothing. The rest of the plugin
is brought in by the first sign that this run has kernel tests.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from harness.plugin.options import add_options, is_configured

if TYPE_CHECKING:
    from harness.plugin.run import Run
    from harness.verify.device import Device

_RUN = "kernel-harness-run"
_SUFFIXES = (".tflite", ".case.npz")


class _PlainImports:
    """pytest rewrites all of a plugin's package, which sets aside the bytecode that pip made."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("harness.") else None


sys.meta_path.insert(0, _PlainImports)


def activate(config: pytest.Config) -> Run:
    run: Run | None = config.pluginmanager.get_plugin(_RUN)
    if run is None:
        from harness.plugin.run import Run

        run = Run(config)
        config.pluginmanager.register(run, _RUN)
    return run


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    if is_configured(config) and not config.option.help:
        from harness.plugin.preload import preload_pyocd

        run = activate(config)
        run.extend_arguments()
        preload_pyocd(config, run.devices.boards.values())
    elif getattr(config.option, "dist", "no") != "no":
        config.pluginmanager.register(_Controller(config))


def pytest_collection(session: pytest.Session) -> None:
    config = session.config
    named = any(text.partition("::")[0].lower().endswith(_SUFFIXES) for text in config.args)
    if named and not config.option.keepduplicates:
        from harness.plugin.files import KeepNamedFiles

        config.pluginmanager.register(KeepNamedFiles(config))


class _Controller:
    """An xdist controller collects nothing, so its first sign is a worker's report."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "kernel") and not self._config.pluginmanager.has_plugin(_RUN):
            activate(self._config).pytest_runtest_logreport(report)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Only files that were named: other projects have .tflite files too."""
    name = file_path.name.lower()
    if name.endswith(_SUFFIXES) and parent.session.isinitpath(file_path):
        from harness.plugin.files import ModelFile, SavedCaseFile

        collector = ModelFile if name.endswith(".tflite") else SavedCaseFile
        # pytest would give every file outside its rootdir the same, empty id.
        outside = not file_path.is_relative_to(parent.config.rootpath)
        nodeid = file_path.as_posix() if outside else None
        run = activate(parent.config)
        return collector.from_parent(parent, path=file_path, nodeid=nodeid, run=run)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    # Other projects have a `device` too, but only ours asks for `kernel_board`.
    if "kernel_board" in metafunc.fixturenames:
        boards = list(activate(metafunc.config).devices.boards)
        metafunc.parametrize("kernel_board", boards, indirect=True, scope="session")


@pytest.fixture(scope="session")
def kernel_board(request: pytest.FixtureRequest) -> str:
    """The name of the board that `device` is."""
    if not hasattr(request, "param"):
        raise pytest.UsageError(
            "Name `device` as an argument, so that the test runs on each board."
        )
    return str(request.param)


@pytest.fixture(scope="session")
def device(request: pytest.FixtureRequest, kernel_board: str) -> Device:
    """The board given with --board, running the kernels given with --kernels."""
    return activate(request.config).devices.get(kernel_board)


@pytest.fixture(scope="session")
def case_seed(request: pytest.FixtureRequest) -> int:
    """The run's seed: fixed, unless --case-seed or --effort nightly changes it."""
    return activate(request.config).settings.seed
