"""Object files, cached by the command and by the contents of every file that the compiler read."""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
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
    def __init__(self, folder: Path, toolchain: Toolchain) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._toolchain = folder, toolchain
        self._fingerprint = toolchain.fingerprint
        self._seen: dict[str, str] = {}

    def find(self, compilation: Compilation) -> Path | None:
        key = self._key(compilation)
        try:
            path = self._object(key, (self._folder / f"{key}.read").read_text("utf-8").split("\n"))
        except OSError:
            return None
        return path if path.exists() else None

    def compile_all(self, compilations: Sequence[Compilation]) -> list[Path]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            # The kernels come first, so the first error ends the build before the runner's turn.
            return list(pool.map(lambda c: self.find(c) or self._compile(c), compilations))

    def _compile(self, compilation: Compilation) -> Path:
        key = self._key(compilation)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            made, rule = Path(scratch, "made.o"), Path(scratch, "made.d")
            started = time.time_ns()
            try:
                run([*self._command(compilation), "-MD", "-MF", str(rule), "-o", str(made)])
            except BuildError as error:
                raise BuildError(f"{compilation.source.name} does not compile:\n{error}") from None
            read = _prerequisites(rule.read_text("utf-8"))
            if any(started < Path(name).stat().st_mtime_ns <= time.time_ns() for name in read):
                self._seen.clear()  # edited meanwhile: the object may be of either version
                return self._compile(compilation)
            path = made.replace(self._object(key, read))
            rule.write_text("\n".join(read), "utf-8")
            rule.replace(self._folder / f"{key}.read")
        return path

    def _command(self, compilation: Compilation) -> list[str]:
        tools = self._toolchain
        return [
            *tools.command,
            *tools.compile_flags,
            *compilation.flags,
            "-c",
            str(compilation.source),
        ]

    def _key(self, compilation: Compilation) -> str:
        # A new header can hide one that was found further along the search path.
        searched = [str(compilation.source.parent)]
        searched += [flag[2:] for flag in compilation.flags if flag.startswith("-I")]
        return digest([self._fingerprint, *self._command(compilation), *map(self._state, searched)])

    def _object(self, key: str, read: Iterable[str]) -> Path:
        return self._folder / f"{digest([key, *map(self._state, read)])}.o"

    def _state(self, name: str) -> str:
        """A file's contents, or the names of a folder's headers, as a digest."""
        state = self._seen.get(name)
        if state is None:
            path = Path(name)
            parts = sorted(map(str, path.glob("*.h"))) if path.is_dir() else [path.read_bytes()]
            state = self._seen[name] = digest(parts)
        return state


def _prerequisites(rule: str) -> list[str]:
    """The files after the colon of a make rule."""
    words = re.split(r"(?<!\\)\s+", rule.replace("\\\n", " ").partition(": ")[2].strip())
    names = (re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words)
    return [str(Path(name).absolute()) for name in names]
