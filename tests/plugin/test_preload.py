from tests.plugin.running import run_pytest

TWIN = ("--board", "virtual-evkmimx8mq")
TESTS = """
import gc, weakref
from harness import generate

class Cycle:
    def __init__(self):
        self.itself = self

made_on_import = [Cycle()]

def test_garbage_is_still_collected():
    watched = weakref.ref(made_on_import.pop())
    gc.collect()
    assert gc.isenabled() and watched() is None

def test_add(device):
    device.check_all(generate("add", "int8", 2))
"""


def test_a_test_module_keeps_its_garbage_collector(tmp_path):
    (tmp_path / "test_mine.py").write_text(TESTS)
    result = run_pytest(tmp_path, *TWIN)
    assert result.status == 0 and "2 passed" in result.text, result


def test_a_broken_pyocd_stops_only_the_tests_that_need_it(tmp_path):
    (tmp_path / "test_mine.py").write_text(TESTS)
    (tmp_path / "pyocd.py").write_text("raise ImportError('a damaged install')")
    result = run_pytest(tmp_path, *TWIN, "--board", "virtual-m4")
    assert "2 passed, 1 error" in result.text and "a damaged install" in result.text, result
