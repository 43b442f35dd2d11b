import os
from pathlib import Path

import pytest

import harness
from harness.paths import cache_folder

# pytester gives each test an empty home folder, which would mean a first build every time.
os.environ["KERNEL_HARNESS_CACHE"] = str(cache_folder())
os.environ.setdefault("ZIG_GLOBAL_CACHE_DIR", str(Path.home() / ".cache" / "zig"))
os.environ.pop("PYTEST_ADDOPTS", None)  # meant for this run, not for those that the tests start


@pytest.fixture(scope="session")
def reference_data():
    """A folder of recorded answers and public models, which are not part of the project."""
    folder = os.environ.get("KERNEL_HARNESS_REFERENCE_DATA")
    if not folder:
        pytest.skip("KERNEL_HARNESS_REFERENCE_DATA names no folder of recorded answers and models")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def m4():
    with harness.connect("virtual-m4") as device:
        yield device
