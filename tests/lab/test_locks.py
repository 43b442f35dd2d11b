import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness.errors import LabError
from harness.lab.locks import Locks, holder_of, was_abandoned

HOLD = """
import os, sys
from harness.lab.locks import Locks

locks = Locks()
locks.take(["loads what locking imports"])
locks.release()
os.environ["KERNEL_HARNESS_LOCKS"] = sys.argv[1]
os.umask(0o077)
if sys.argv[2:]:
    os.setuid(int(sys.argv[2]))
print(locks.take(["probe 1"]) or "mine", flush=True)
sys.stdin.read()
"""


def holding(folder, *user):
    command = [sys.executable, "-c", HOLD, str(folder), *map(str, user)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_a_lock_names_its_holder_and_dies_with_it():
    with holding(os.environ["KERNEL_HARNESS_LOCKS"]) as process:
        assert process.stdout.readline() == "mine\n"
        assert f"pid {process.pid}," in Locks().take(["probe 1"]).text
        assert not was_abandoned("probe 1")
        process.kill()
    assert was_abandoned("probe 1")
    assert holder_of(["probe 1"]) is None


def test_keys_are_taken_all_or_none():
    first, second = Locks(), Locks()
    assert first.take(["b"]) is None
    assert second.take(["a", "b"])
    assert holder_of(["a"]) is None
    first.release()
    assert second.take(["a", "b"]) is None
    second.release()


@pytest.mark.skipif(sys.platform == "win32" or os.getuid(), reason="only root can change user")
def test_a_lock_holds_between_users_whatever_their_umask():
    with tempfile.TemporaryDirectory() as common:
        Path(common).chmod(0o1777)
        folder = Path(common, "locks")
        with holding(folder, 60001) as first:
            assert first.stdout.readline() == "mine\n"
            with holding(folder, 60002) as second:
                assert f"pid {first.pid}," in second.stdout.readline()
            first.kill()
        with holding(folder, 60002) as second:
            assert second.stdout.readline() == "mine\n"


def test_a_folder_that_cannot_be_used_is_an_error_and_never_no_lock(tmp_path):
    (tmp_path / "locks").write_text("a file")
    with pytest.raises(LabError, match="KERNEL_HARNESS_LOCKS"):
        Locks().take(["probe 1"])
