"""Frees a process's labgrid places if it dies with them, since labgrid never would.

python -m harness.lab.undertaker COORDINATOR USER    acts when its standard input ends
"""

import signal
import sys

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.stdin.read()

    from harness.lab.coordinator import Coordinator

    coordinator = Coordinator(*sys.argv[1:])
    coordinator.release_all(coordinator.owner)
