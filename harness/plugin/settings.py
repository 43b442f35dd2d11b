"""A run's settings, from the command line and from the project that pytest was started in."""

import argparse
import os
import re
import secrets
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from _pytest.config.findpaths import locate_config

from harness.boards.files import DEFAULT_BOARD
from harness.build.kernel_set import DEFAULT_KERNELS
from harness.errors import HarnessError, unknown
from harness.lab.pool import DEFAULT_WAIT
from harness.plugin.options import OPTIONS, given_options

EFFORTS = ("quick", "default", "nightly")


class _Source(NamedTuple):
    values: Mapping[str, list[str]]
    #: What its relative paths start from.
    folder: Path


class Settings:
    def __init__(self, config: pytest.Config) -> None:
        self._sources = list(_sources(config))
        self._here = config.invocation_params.dir
        self.boards = self._names_or_files("board") or [DEFAULT_BOARD]
        self.kernels = (self._names_or_files("kernels") or [DEFAULT_KERNELS])[-1]
        self.probe, self.port = self._text("board_probe"), self._text("board_port")
        self.lab, self.lab_wait = self._path("lab"), self._lab_wait()
        self.model_input = self._path("model_input")
        self.report = self._path("kernel_report")
        self.failures = self._path("kernel_failures") or (
            self.report / "failures" if self.report else self._here / "kernel-failures"
        )
        self.cost_save, self.cost_baseline = self._path("cost_save"), self._path("cost_baseline")
        self.cost_threshold = self._cost_threshold()
        self.allowed = {op.lower() for op in self._find("allow_operators").values}
        self.runs_suite = self._choice("kernel_suite", ("false", "true")) == "true"
        self.effort = self._choice("effort", EFFORTS) or "default"
        self.seed = self._seed(getattr(config, "workerinput", {}))
        if len(self.boards) > 1 and (self.probe or self.port):
            raise HarnessError("A probe or port belongs to one board. Give --board once.")

    def listed_files(self) -> list[Path]:
        patterns, folder = self._find("kernel_files")
        files = []
        for pattern in patterns:
            names = glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (it may be absolute)
            matches = sorted(folder / name for name in names)
            if not matches:
                raise HarnessError(f"kernel_files lists {pattern!r}, which matches no file.")
            files += matches
        return files

    def command(self, target: str, board: str, *, seeded: bool) -> str:
        """The shell command that runs `target` as this run did."""
        options = {"--board": board, "--board-probe": self.probe, "--board-port": self.port}
        options["--lab"] = str(self.lab or "")
        # A default that was asked for is repeated too: it may have overridden an ini setting.
        options["--kernels"] = self._text("kernels") and self.kernels
        if seeded:
            options["--effort"] = self._text("effort")
            options["--case-seed"] = str(self.seed)
            options["--model-input"] = str(self.model_input or "")
        words = [
            word for flag, value in options.items() if value for word in (flag, self.brief(value))
        ]
        return shlex.join(["pytest", self.brief(target), *words])

    def brief(self, path: str | Path) -> str:
        return str(path).removeprefix(f"{self._here}{os.sep}")

    def _find(self, name: str) -> _Found:
        for values, folder in self._sources:
            if name in values:
                return _Found(values[name], folder)
        return _Found([], self._here)

    def _text(self, name: str) -> str | None:
        values = self._find(name).values
        return values[-1] if values else None

    def _path(self, name: str) -> Path | None:
        text = self._text(name)
        return self._find(name).folder / Path(text).expanduser() if text else None

    def _names_or_files(self, name: str) -> list[str]:
        values, folder = self._find(name)
        paths = {value: folder / Path(value).expanduser() for value in values}
        return [
            str(path) if path.suffix.lower() == ".toml" or path.is_file() else value
            for value, path in paths.items()
        ]

    def _choice(self, name: str, choices: tuple[str, ...]) -> str | None:
        text = self._text(name)
        if text and text.lower() not in choices:
            raise HarnessError(unknown(name, text, choices))
        return text and text.lower()

    def _cost_threshold(self) -> float:
        text = self._text("cost_threshold") or "5"
        if not re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+) *%?", text):
            raise HarnessError(f"The cost threshold is a percentage, such as 2.5, not {text!r}.")
        return float(text.rstrip("%"))

    def _lab_wait(self) -> float:
        text = self._text("lab_wait")
        with suppress(ValueError):
            if (seconds := float(text or DEFAULT_WAIT)) >= 0:
                return seconds
        raise HarnessError(f"--lab-wait takes a number of seconds, not {text!r}.")

    def _seed(self, from_controller: Mapping[str, Any]) -> int:
        text = self._text("case_seed")
        if text is None:
            drawn = secrets.randbelow(10**9) if self.effort == "nightly" else 0
            return int(from_controller.get("case_seed", drawn))
        try:
            return int(text)
        except ValueError:
            raise HarnessError(f"The case seed must be a whole number, not {text!r}.") from None


class _Found(NamedTuple):
    values: list[str]
    folder: Path


def _sources(config: pytest.Config) -> Iterator[_Source]:
    """The most binding first.

    An argument outside the project makes pytest look for its ini file elsewhere. Losing `kernels`
    that way would quietly verify the reference kernels instead of the user's.
    """
    here = config.invocation_params.dir
    yield _Source(given_options(config), here)
    settings = config._inicfg
    yield _Source(_ini_values({k: v for k, v in settings.items() if v.origin == "override"}), here)
    found = _Source(_ini_values(settings), config.inipath.parent if config.inipath else here)
    project, path, its_settings, _ = locate_config(here, [here])
    if project is None or path == config.inipath or config.option.inifilename:
        yield found
        return
    if found.folder.is_relative_to(project):
        yield found
    if "addopts" in its_settings:
        yield _Source(_flag_values(its_settings["addopts"].value), here)
    yield _Source(_ini_values(its_settings), project)
    yield found


def _ini_values(settings: Mapping[str, Any]) -> dict[str, list[str]]:
    """A setting that repeats has a value to a line, so that paths may hold spaces."""
    values = {}
    for name in settings.keys() & {option.ini for option in OPTIONS}:
        value = settings[name].value
        items = value if isinstance(value, list) else str(value).splitlines()
        values[name] = [text for item in items if (text := str(item).strip().strip("\"'"))]
    return values


def _flag_values(addopts: Any) -> dict[str, list[str]]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in OPTIONS:
        if option.flag:
            parser.add_argument(option.flag, dest=option.ini, action="append")
    known, _ = parser.parse_known_args(
        shlex.split(addopts) if isinstance(addopts, str) else addopts
    )
    return {name: values for name, values in vars(known).items() if values}


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except HarnessError as error:
        raise pytest.UsageError(str(error)) from None
