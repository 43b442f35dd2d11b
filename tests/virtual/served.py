"""A twin in a process of its own, as a lab would reach it."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from xmlrpc.client import ServerProxy

_MODULE = [sys.executable, "-m", "harness.virtual"]


@dataclass
class ServedTwin:
    process: subprocess.Popen
    probe: str
    port: str
    control: int

    def power_command(self, action="cycle"):
        return [*_MODULE, "power", str(self.control), action]

    def remote(self):
        """Offers set_power(on), and read(address, size) and write(address, data) on the bus."""
        return ServerProxy(f"http://127.0.0.1:{self.control}", use_builtin_types=True)


@contextmanager
def serve_twin(name, *options):
    command = [*_MODULE, "serve", name, "--until-eof", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield ServedTwin(process, **json.loads(process.stdout.readline()))
        finally:
            process.kill()
