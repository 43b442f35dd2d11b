"""Runs a twin as a process of its own, on loopback only.

python -m harness.virtual serve evkmimx8mq      prints one line of JSON: probe, port, control
python -m harness.virtual power CONTROL cycle
"""

import argparse
import contextlib
import json
import os
import socket
import sys
import threading
from typing import Any
from xmlrpc.client import ServerProxy
from xmlrpc.server import SimpleXMLRPCServer

from harness.virtual.twins import DEFAULT_BAUD, TWINS, make_twin

_POWER_STEPS = {"on": [True], "off": [False], "cycle": [False, True]}


def serve(arguments: argparse.Namespace) -> None:
    from pyocd.probe.tcp_probe_server import DebugProbeServer

    from harness.loaders.pyocd_session import new_session
    from harness.virtual.host_port import DefaultPort, SocketPort
    from harness.virtual.probe import VirtualProbe

    port = (DefaultPort if arguments.pty else SocketPort)(arguments.baud)
    probe = VirtualProbe(arguments.twin)
    probe.twin = twin = make_twin(arguments.twin, port, paced=arguments.paced)
    probe_server = DebugProbeServer(new_session(None), probe, port=0, serve_local_only=True)
    listener: socket.socket = probe_server._server.socket
    probe_server.start()

    control: Any = SimpleXMLRPCServer(
        ("127.0.0.1", 0), logRequests=False, allow_none=True, use_builtin_types=True
    )
    control.register_function(twin.set_power)
    control.register_function(twin.system_bus.read)
    control.register_function(twin.system_bus.write)
    threading.Thread(target=control.serve_forever, daemon=True).start()

    addresses = {
        "probe": f"remote:127.0.0.1:{listener.getsockname()[1]}",
        "port": port.name,
        "control": control.server_address[1],
    }
    print(json.dumps(addresses), flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        sys.stdin.read() if arguments.until_eof else threading.Event().wait()
    # pyOCD's server has a thread for each client, which would keep the process alive.
    os._exit(0)


def power(arguments: argparse.Namespace) -> None:
    try:
        with ServerProxy(f"http://127.0.0.1:{arguments.control}") as control:
            for on in _POWER_STEPS[arguments.action]:
                control.set_power(on)
    except OSError as error:
        sys.exit(f"No twin answers on port {arguments.control}: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m harness.virtual")
    commands = parser.add_subparsers(required=True)

    command = commands.add_parser("serve", help="run a twin, and print how to reach it")
    command.add_argument("twin", choices=TWINS)
    command.add_argument("--pty", action="store_true", help="a pseudo-terminal, not a socket")
    command.add_argument("--baud", type=int, default=DEFAULT_BAUD, help="the host's, on a socket")
    command.add_argument("--paced", action="store_true", help="be as slow as the real UART")
    command.add_argument("--until-eof", action="store_true", help="exit when standard input ends")
    command.set_defaults(run=serve)

    command = commands.add_parser("power", help="switch a running twin")
    command.add_argument("control", type=int, help="the control port that it printed")
    command.add_argument("action", choices=_POWER_STEPS)
    command.set_defaults(run=power)

    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
