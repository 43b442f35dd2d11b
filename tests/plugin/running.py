"""pytest as a user runs it: a process of its own."""

import os
import subprocess
import sys
from typing import NamedTuple

SUITE = ("--pyargs", "harness.suite")


class Outcome(NamedTuple):
    status: int
    text: str

    def count(self, words):
        return self.text.count(words)

    def __repr__(self):
        return f"exit status {self.status}:\n{self.text}"


def run_pytest(folder, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"COLUMNS": "120"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    return Outcome(done.returncode, done.stdout)
