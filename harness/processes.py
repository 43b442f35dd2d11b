"""Child processes that end when we do, however that happens, and take their own children along."""

import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

from harness.errors import LabError

#: Between asking a program to end and killing it. A container's wrapper needs a moment.
GRACE_SECONDS = 2
#: So many of its first lines are kept, and as many of its last.
_LINES_KEPT = 200
_LINES_QUOTED = 8
_LONGEST_LINE = 4096

if sys.platform == "win32":
    import ctypes

    class _Family:
        """A job object, whose members Windows kills when our handle to it closes."""

        def __init__(self) -> None:
            extended_limits, kill_on_close = 9, 0x2000
            self._windows = ctypes.WinDLL("kernel32")
            self._job = self._windows.CreateJobObjectW(None, None)
            limits = (ctypes.c_uint32 * 36)(0, 0, 0, 0, kill_on_close)
            self._windows.SetInformationJobObject(
                self._job, extended_limits, limits, ctypes.sizeof(limits)
            )

        def start(self, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
            process: Any = subprocess.Popen(command, **options)
            self._windows.AssignProcessToJobObject(self._job, int(process._handle))
            return process  # type: ignore[no-any-return]

        def terminate(self) -> None:
            self._windows.TerminateJobObject(self._job, 1)

        def kill(self) -> None:
            self._windows.CloseHandle(self._job)

else:

    class _Family:
        """A process group. Its leader waits on a pipe from us, which only our death closes."""

        _WATCH = f"trap '' HUP TERM; read _; kill -TERM 0; sleep {GRACE_SECONDS}; kill -KILL 0"

        def __init__(self) -> None:
            self._leader = subprocess.Popen(
                ["/bin/sh", "-c", self._WATCH],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                process_group=0,
            )

        def start(self, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
            return subprocess.Popen(command, process_group=self._leader.pid, **options)

        def terminate(self) -> None:
            self._signal(signal.SIGTERM)
            self._signal(signal.SIGCONT)

        def kill(self) -> None:
            self._signal(signal.SIGKILL)
            self._leader.communicate()

        def _signal(self, number: int) -> None:
            # The leader is not reaped until the end, so its id cannot have passed to a stranger.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader.pid, number)


class Child:
    """A running program whose output is drained as it comes.

    Every failure is a LabError at `stage`.
    """

    def __init__(
        self,
        command: Sequence[str],
        stage: str,
        *,
        input: bytes = b"",
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.name, self._stage = command[0], stage
        self._first: list[str] = []
        self._last: deque[str] = deque(maxlen=_LINES_KEPT)
        self._news = threading.Condition()
        self._silent = self._closed = False
        self._family = _Family()
        try:
            self._process = self._family.start(
                command,
                stdin=subprocess.PIPE if input else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=env,
                pass_fds=pass_fds,
            )
        except (OSError, ValueError) as error:
            self._family.kill()
            cause = getattr(error, "strerror", error)
            raise LabError(stage, f"Cannot run {shlex.quote(self.name)}: {cause}.") from None
        self._reader = threading.Thread(target=self._drain, daemon=True)
        self._reader.start()
        if input:
            threading.Thread(target=self._feed, args=[input], daemon=True).start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def output(self) -> str:
        with self._news:
            return "\n".join([*self._first, *self._last])

    def wait(self, timeout: float) -> int | None:
        """The exit status, or None if it is still running after `timeout` seconds."""
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(timeout)
        return None

    def expect(self, pattern: str, what: str, timeout: float) -> re.Match[str]:
        """Waits until it has printed a line that matches. `what` names that line in an error."""
        with self._news:
            self._news.wait_for(lambda: re.search(pattern, self.output) or self._silent, timeout)
            if match := re.search(pattern, self.output):
                return match
        if self._silent:
            raise LabError(self._stage, self.obituary())
        raise LabError(
            self._stage,
            f"{self.name} did not print {what} within {timeout:g} s.{self.last_words()}",
        )

    def obituary(self) -> str:
        """For a program that should still be running."""
        status = self.wait(GRACE_SECONDS)
        if status is None:
            return f"{self.name} has stopped answering.{self.last_words()}"
        self._reader.join(GRACE_SECONDS)
        return f"{self.name} ended with status {status}.{self.last_words()}"

    def last_words(self) -> str:
        lines = self.output.strip().splitlines()[-_LINES_QUOTED:]
        return "\n    ".join([" It printed:", *lines]) if lines else ""

    def close(self) -> None:
        """Ends it and all that it started. Safe more than once."""
        if self._closed:
            return
        self._closed = True
        try:
            self._family.terminate()
            # Its output ends when the last of them has gone, which may be after a wrapper has.
            self._reader.join(GRACE_SECONDS)
        finally:
            self._family.kill()
            self._process.kill()
            self._process.wait()

    def _drain(self) -> None:
        assert self._process.stdout
        with self._process.stdout as stream:
            while line := stream.readline(_LONGEST_LINE):
                with self._news:
                    kept = self._first if len(self._first) < _LINES_KEPT else self._last
                    kept.append(line.decode(errors="replace").rstrip())
                    self._news.notify_all()
        with self._news:
            self._silent = True
            self._news.notify_all()

    def _feed(self, data: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as stream:
            stream.write(data)


def run(
    command: Sequence[str],
    stage: str,
    timeout: float,
    *,
    input: bytes = b"",
    env: Mapping[str, str] | None = None,
) -> str:
    """Runs a program to its end, and returns what it printed. Any status but 0 is a LabError."""
    with closing(Child(command, stage, input=input, env=env)) as child:
        status = child.wait(timeout)
    if status is None:
        raise LabError(stage, f"{child.name} took over {timeout:g} s.{child.last_words()}")
    if status:
        raise LabError(stage, child.obituary())
    return child.output
