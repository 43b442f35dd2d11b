"""A working project to start from. Its files are the *.in beside this one."""

from pathlib import Path

from harness.errors import FileError

#: Files that may hold pytest's settings, and how those begin. A new pytest.ini would hide them.
_SETTINGS = {
    "pyproject.toml": b"[tool.pytest",
    "setup.cfg": b"[tool:pytest]",
    "tox.ini": b"[pytest]",
    "pytest.toml": b"",
    ".pytest.toml": b"",
    ".pytest.ini": b"",
}


def write_project(folder: Path) -> list[Path]:
    """Writes nothing if any of its files exists."""
    files = {folder / source.stem: source for source in sorted(Path(__file__).parent.glob("*.in"))}
    try:
        if taken := [path.name for path in files if path.exists() or path.is_symlink()]:
            raise FileError(f"{folder} already has {', '.join(taken)}. Choose another folder.")
        for name, heading in _SETTINGS.items():
            if (folder / name).is_file() and heading in (folder / name).read_bytes():
                raise FileError(
                    f"{folder / name} has pytest settings, which would clash with a new "
                    "pytest.ini. Choose another folder, such as one inside this."
                )
        folder.mkdir(parents=True, exist_ok=True)
        for path, source in files.items():
            with path.open("xb") as file:
                file.write(source.read_bytes())
    except OSError as error:
        raise FileError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder."
        ) from None
    return list(files)
