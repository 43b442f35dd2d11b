import os
from pathlib import Path

import pytest

import harness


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
