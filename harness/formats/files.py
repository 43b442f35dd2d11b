"""Reading files that nobody has vouched for, and writing files that are never half there."""

import os
import stat
import uuid
from pathlib import Path

from harness.errors import FileError

MAX_FILE_BYTES = 256 << 20


def read_bytes(path: Path, kind: str, magic: bytes, at: int = 0) -> bytes:
    """The whole file, once its size and first bytes show that it may be a `kind`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FileError(f"{path} is not a file. Name a {kind}.")
        if status.st_size > MAX_FILE_BYTES:
            raise FileError(
                f"{path} has {status.st_size:,} bytes. The limit is {MAX_FILE_BYTES:,}."
            )
        with path.open("rb") as file:
            start = file.read(64)
            if start.startswith(b"version https://git-lfs"):
                raise FileError(f"{path} is a Git LFS pointer, not a {kind}. Run `git lfs pull`.")
            if not start.startswith(magic, at):
                raise FileError(f"{path} is not a {kind}. Check that it is the file you meant.")
            file.seek(0)
            return file.read(status.st_size)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}.") from None
