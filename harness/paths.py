"""Where the firmware sources, the board files and the build cache are."""

import os
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).resolve().parent
# An editable install has no _data beside the code, and reads the checkout.
_DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

BOARDS = _DATA / "boards"
FIRMWARE = _DATA / "firmware"


def cache_folder() -> Path:
    return Path(
        os.environ.get("KERNEL_HARNESS_CACHE") or user_cache_path("kernel-harness")
    ).resolve()
