"""Locks on equipment, which hold across processes and users and end with their process."""

import getpass
import hashlib
import os
import secrets
import socket
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from harness.errors import LabError, printable

if TYPE_CHECKING:
    from filelock import BaseFileLock

POLL_SECONDS = 0.1
_LONGEST_COMMAND = 80
#: Process ids repeat from one container to the next.
_SALT = secrets.token_hex(4)


class Holder(msgspec.Struct, frozen=True):
    """Who has a unit. The workers of one pytest run have the same `run`."""

    text: str
    run: str = ""
    thread: str = ""


def this_thread() -> str:
    return f"{_SALT}.{os.getpid()}.{threading.get_ident()}"


def user_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user often has only a number
        return f"uid{os.getuid()}"


def probe_key(probe: str) -> str:
    return f"probe {probe.lower().replace(':localhost:', ':127.0.0.1:')}"


def port_key(port: str) -> str:
    """The same for every link to a device, and for every URL of a network port."""
    if "://" in port:
        address = port.lower().partition("://")[2].partition("?")[0].rstrip("/")
        return f"port {address.replace('localhost:', '127.0.0.1:')}"
    return f"port {port.upper() if sys.platform == 'win32' else os.path.realpath(port)}"


class Locks:
    def __init__(self, run: str = "") -> None:
        self._run = run
        self._held: dict[str, BaseFileLock] = {}

    def __bool__(self) -> bool:
        return bool(self._held)

    def take(self, keys: Iterable[str]) -> Holder | None:
        """Never waits. If any is taken, lets go of everything, and returns who has that one."""
        for key in sorted(set(keys) - self._held.keys()):
            with _as_lab_error():
                lock = _try_lock(key)
                if lock is None:
                    self.release()
                    return _read_note(key)
                self._held[key] = lock
                _write_note(key, self._describe())
        return None

    def release(self) -> None:
        while self._held:
            key, lock = self._held.popitem()
            with suppress(OSError):
                _path(key, ".holder").unlink()
            lock.release()

    def _describe(self) -> Holder:
        command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:]])[:_LONGEST_COMMAND]
        if Path(sys.argv[0]).name == "__main__.py":
            command = command.replace("__main__.py", Path(sys.argv[0]).parent.name, 1)
        if worker := os.environ.get("PYTEST_XDIST_WORKER"):
            command = f"pytest worker {worker}"
        text = (
            f"{user_name()}@{socket.gethostname()} (pid {os.getpid()}, "
            f"since {time.strftime('%Y-%m-%d %H:%M:%S')}: {command})"
        )
        return Holder(text.encode(errors="replace").decode(), self._run, this_thread())


@contextmanager
def borrowing(key: str, wait: float) -> Iterator[None]:
    """For a moment's use of equipment, before a unit has been chosen."""
    locks, deadline = Locks(), time.monotonic() + wait
    while holder := locks.take([key]):
        if time.monotonic() > deadline or holder.thread == this_thread():
            raise LabError("lock", f"The {key} is held by {holder.text}. Try again later.")
        time.sleep(POLL_SECONDS)
    try:
        yield
    finally:
        locks.release()


def holder_of(keys: Iterable[str]) -> Holder | None:
    for key in sorted(keys):
        with _as_lab_error():
            lock = _try_lock(key)
        if lock is None:
            return _read_note(key)
        lock.release()
    return None


def was_abandoned(key: str) -> bool:
    """Whether a process on this machine took the lock, and died with it."""
    with _as_lab_error():
        return _path(key, ".holder").exists() and not holder_of([key])


def forget(key: str) -> None:
    """Removes the files of a lock that nobody will ask for again."""
    for suffix in (".holder", ".lock"):
        with suppress(OSError):
            _path(key, suffix).unlink()


def _try_lock(key: str) -> BaseFileLock | None:
    from filelock import FileLock, Timeout

    lock = FileLock(_path(key, ".lock"), mode=0o666, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _write_note(key: str, holder: Holder) -> None:
    """By renaming, so that nobody reads half of it and no link is followed."""
    path = _path(key, ".holder")
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(msgspec.json.encode(holder))
    draft = Path(file.name)
    draft.chmod(0o644)
    try:
        draft.replace(path)
    except PermissionError:  # a dead holder's note, in a sticky folder: the lock is what counts
        draft.unlink()


def _read_note(key: str) -> Holder:
    try:
        holder = msgspec.json.decode(_path(key, ".holder").read_bytes(), type=Holder)
    except OSError, ValueError:
        return Holder("another process")
    return msgspec.structs.replace(holder, text=printable(holder.text))


def _path(key: str, suffix: str) -> Path:
    folder = Path(os.environ.get("KERNEL_HARNESS_LOCKS") or _common_folder() / "kernel-harness")
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o777)
    return folder / (hashlib.sha256(os.fsencode(key)).hexdigest()[:24] + suffix)


def _common_folder() -> Path:
    """The same for every user, which TMPDIR and the cache folder are not."""
    if sys.platform == "win32":
        return Path(os.environ["PUBLIC"])
    usual = Path("/run/lock")
    return usual if usual.is_dir() and usual.stat().st_mode & stat.S_IWOTH else Path("/tmp")


@contextmanager
def _as_lab_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LabError(
            "lock",
            f"Cannot lock the unit: {error}. Set KERNEL_HARNESS_LOCKS, for all users, to a folder "
            "that they can all write to.",
        ) from None
