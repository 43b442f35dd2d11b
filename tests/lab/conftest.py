from contextlib import ExitStack

import pytest

from tests.lab.farm import Runs
from tests.virtual.served import serve_twin


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNEL_HARNESS_LOCKS", str(tmp_path / "locks"))


@pytest.fixture(scope="module")
def served_twins():
    with serve_twin("evkmimx8mq") as first, serve_twin("evkmimx8mq") as second:
        yield first, second


@pytest.fixture
def twins(served_twins):
    """Two EVKs, switched on. They are switched off afterwards, since an idle twin polls."""
    for twin in served_twins:
        twin.remote().set_power(True)
    yield served_twins
    for twin in served_twins:
        twin.remote().set_power(False)


@pytest.fixture
def runs(tmp_path):
    with ExitStack() as stack:
        yield Runs(tmp_path, stack)
