"""What the processes of one run tell each other."""

import hashlib
import secrets
from pathlib import Path


class Notes:
    """Texts by topic and name, of which the first stands. xdist's workers share a `folder`."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._known: dict[str, dict[str, str]] = {}
        #: What tells this run from others.
        self.run = _digest(str(folder)) if folder else secrets.token_hex(4)

    def add(self, topic: str, name: str, text: str = "") -> bool:
        """False if there is such a note already."""
        if name in self.on(topic):
            return False
        self._known[topic][name] = text
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                with (self._folder / f"{_digest(topic)}-{_digest(name)}").open("xb") as file:
                    file.write(f"{name}\0{text}\0".encode(errors="replace"))
            except FileExistsError:
                return False
        return True

    def on(self, topic: str) -> dict[str, str]:
        known = self._known.setdefault(topic, {})
        for path in self._folder.glob(f"{_digest(topic)}-*") if self._folder else ():
            name, _, text = path.read_bytes().decode(errors="replace").partition("\0")
            if text.endswith("\0"):  # or it is still being written
                known.setdefault(name, text[:-1])
        return known


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
