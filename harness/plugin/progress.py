"""A passing note after pytest's dots, for work that takes a while. Only on a terminal."""

import sys
import time
from contextlib import nullcontext

import pytest

_SAVE_CURSOR, _RESTORE_CURSOR, _ERASE_REST = "\0337", "\0338", "\033[K"
_NO_WRAP, _WRAP = "\033[?7l", "\033[?7h"
_SECONDS_BETWEEN_NOTES = 0.5


class Progress:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._showing = False
        self._next_at = 0.0

    def begin(self) -> None:
        self._next_at = time.monotonic() + _SECONDS_BETWEEN_NOTES

    def count(self, cases: int) -> None:
        if time.monotonic() > self._next_at:
            self.show(f"{cases:,} cases")

    def show(self, note: str) -> None:
        self.begin()
        self._showing = True
        self._write(f"{_SAVE_CURSOR}{_NO_WRAP} {note}{_ERASE_REST}{_WRAP}{_RESTORE_CURSOR}")

    def say(self, text: str) -> None:
        """A line that stays, for logs too. A worker's stderr is its controller's."""
        self.clear()
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            print(f"\n{text}", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._showing:
            self._showing = False
            self._write(_ERASE_REST)

    def _write(self, text: str) -> None:
        plugins = self._config.pluginmanager
        terminal, capture = (
            plugins.get_plugin("terminalreporter"),
            plugins.get_plugin("capturemanager"),
        )
        if terminal and terminal.hasmarkup and not hasattr(self._config, "workerinput"):
            with capture.global_and_fixture_disabled() if capture else nullcontext():
                if sys.stdout.isatty():
                    print(text, end="", flush=True)
