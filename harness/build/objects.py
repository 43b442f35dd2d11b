"""Object files, cached by the command and by the contents of every file that the compiler read."""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.build.toolchains import Toolchain, run
from harness.errors import BuildError


class Compilation(NamedTuple):
    source: Path
    flags: Sequence[str]


def digest(parts: Iterable[str | bytes]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        hashed.update(len(data).to_bytes(8) + data)
    return hashed.hexdigest()[:32]


class ObjectCache:
    """For one build: it takes each file's contents to stay as it first saw them."""

    def __init__(self, folder: Path, toolchain: Toolchain) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._toolchain = folder, toolchain
        self._fingerprint = toolchain.fingerprint
        self._state = cache(_state)

    def find(self, compilation: Compilation) -> Path | None:
        key = self._key(compilation)
        try:
            watched = os.fsdecode((self._folder / f"{key}.watched").read_bytes()).split("\0")
        except FileNotFoundError:
            return None
        path = self._object(key, watched, self._state)
        return path if path.exists() else None

    def compile_all(self, compilations: Sequence[Compilation]) -> list[Path]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            # The kernels come first, so the first error ends the build before the runner's turn.
            return list(pool.map(lambda c: self.find(c) or self._compile(c), compilations))

    def _compile(self, compilation: Compilation) -> Path:
        key = self._key(compilation)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            made, rule = Path(scratch, "made.o"), Path(scratch, "made.d")
            rule.touch()  # an assembler writes none
            started = time.time_ns()
            command = [*self._command(compilation), "-MD", "-MF", str(rule), "-o", str(made)]
            try:
                run(command, self._folder)
            except BuildError as error:
                raise BuildError(f"{compilation.source.name} does not compile:\n{error}") from None
            read = [compilation.source, *(self._folder / name for name in _prerequisites(rule))]
            watched = sorted(map(str, {*read, *_rivals(read, compilation)}))
            path = self._object(key, watched, _state)
            if any(started < file.stat().st_mtime_ns <= time.time_ns() for file in read):
                return self._compile(compilation)  # edited meanwhile: it may be of either version
            made.replace(path)
            rule.write_bytes(os.fsencode("\0".join(watched)))
            rule.replace(self._folder / f"{key}.watched")
        return path

    def _command(self, compilation: Compilation) -> list[str]:
        tools = self._toolchain
        source, flags = compilation
        return [*tools.command, *tools.compile_flags, *flags, "-c", str(source)]

    def _key(self, compilation: Compilation) -> str:
        return digest([self._fingerprint, *self._command(compilation)])

    def _object(self, key: str, watched: Iterable[str], state: Callable[[str], str]) -> Path:
        return self._folder / f"{digest([key, *map(state, watched)])}.o"


def _state(name: str) -> str:
    try:
        return digest([Path(name).read_bytes()])
    except FileNotFoundError, NotADirectoryError, IsADirectoryError:
        return "absent"


def _rivals(read: Sequence[Path], compilation: Compilation) -> Iterable[Path]:
    """Where a new header would be found instead of one that came from an include folder."""
    included = [Path(flag[2:]) for flag in compilation.flags if flag[:2] == "-I" and flag[2:]]
    for place, folder in enumerate(included):
        for file in read:
            if file.is_relative_to(folder):
                earlier = (compilation.source.parent, *included[:place])
                yield from (other / file.relative_to(folder) for other in earlier)


def _prerequisites(rule: Path) -> list[str]:
    """The files after the colon of a make rule."""
    text = re.sub(r"\\\r?\n", " ", os.fsdecode(rule.read_bytes()))
    words = re.split(r"(?<!\\)\s+", re.split(r":\s", text, maxsplit=1)[-1].strip())
    return [re.sub(r"\\([ #:])", r"\1", word).replace("$$", "$") for word in words if word]
