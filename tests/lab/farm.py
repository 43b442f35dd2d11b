"""Lab files, and pytest runs that go on side by side."""

import json
import os
import subprocess
import sys
import time

from tests.plugin.running import Outcome

PATIENCE = 300

#: A test that keeps its unit until the file `go` appears.
HOLDING = """
import os, pathlib, time

def test_hold(device):
    pathlib.Path(f"holding-{device.target.unit}").write_text(str(os.getpid()))
    while not os.path.exists("go"):
        time.sleep(0.05)
"""


def unit_of(twin, name, board="evkmimx8mq", **more):
    return {"name": name, "board": board, "probe": twin.probe, "port": twin.port, **more}


def write_lab(folder, *units):
    lines = ["format = 1"]
    for unit in units:
        lines += ["[[units]]", *(f"{key} = {json.dumps(value)}" for key, value in unit.items())]
    (folder / "lab.toml").write_text("\n".join(lines))
    return folder / "lab.toml"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


class Run:
    def __init__(self, folder, log, arguments):
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *map(str, arguments)],
                cwd=folder,
                env=os.environ | {"COLUMNS": "200"},
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    @property
    def text(self):
        return self._log.read_text()

    def reach(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None)
        assert condition(), self.text

    def finish(self):
        return Outcome(self.process.wait(PATIENCE), self.text)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Runs:
    def __init__(self, folder, stack):
        self._folder, self._stack, self._count = folder, stack, 0
        stack.callback((folder / "go").touch)

    def start(self, *arguments):
        self._count += 1
        run = Run(self._folder, self._folder / f"run-{self._count}.log", arguments)
        self._stack.callback(run.kill)
        return run

    def finish(self, *arguments):
        return self.start(*arguments).finish()
