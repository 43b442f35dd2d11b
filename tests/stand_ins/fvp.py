"""Stands in for a Corstone FVP: takes its arguments, and runs the ELF on QEMU's Cortex-M55.

python tests/stand_ins/fvp.py -a IMAGE.elf -C NAME=VALUE ...
"""

import argparse
import random
import select
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

TERMINALS = [f"telnetterminal{number}" for number in (0, 1, 2, 5)]
#: Each starts at the value that would do the most harm.
DEFAULTS = {
    "mps3_board.visualisation.disable-visualisation": "0",
    "mps3_board.uart0.unbuffered_output": "0",
    "mps3_board.uart0.shutdown_on_eot": "1",
    "mps3_board.uart0.rx_overrun_mode": "0",
    "mps3_board.telnetterminal0.mode": "telnet",
    "mps3_board.telnetterminal0.quiet": "0",
    **{f"mps3_board.{terminal}.start_telnet": "1" for terminal in TERMINALS},
}


def read_arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("-a", dest="elf", type=Path, required=True)
    parser.add_argument("-C", dest="parameters", action="append", default=[])
    arguments = parser.parse_args()
    given = dict(parameter.split("=", 1) for parameter in arguments.parameters)
    for name in given.keys() - DEFAULTS.keys():
        sys.exit(f"Warning: parameter error: parameter not found: '{name}'")
    settings = {name.partition(".")[2]: value for name, value in (DEFAULTS | given).items()}
    windows = [settings[f"{terminal}.start_telnet"] != "0" for terminal in TERMINALS]
    if any(windows) or settings["visualisation.disable-visualisation"] != "1":
        sys.exit("Cannot open a display")
    return arguments.elf, settings


def start_qemu(elf):
    uart, theirs = socket.socketpair()
    entry = int.from_bytes(elf.read_bytes()[24:28], "little")
    options = (
        "-machine mps3-an547 -nodefaults -display none -nic none -icount shift=5 "
        f"-chardev socket,id=uart,fd={theirs.fileno()} -serial chardev:uart "
        f"-device loader,addr={entry:#x},cpu-num=0"
    )
    with theirs:
        command = ["qemu-system-arm", *options.split(), "-kernel", elf]
        return subprocess.Popen(command, pass_fds=[theirs.fileno()]), uart


def relay(client, uart, settings):
    """False once the model has ended."""
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        for source in select.select([client, uart], [], [])[0]:
            data = source.recv(4096)
            if not data:
                return source is client
            if settings["telnetterminal0.mode"] != "raw":
                data = data.replace(b"\xff", b"")
            if source is client:
                uart.sendall(data)
            elif b"\4" in data and settings["uart0.shutdown_on_eot"] == "1":
                return False
            elif settings["uart0.unbuffered_output"] == "1":
                client.sendall(data)


def main():
    elf, settings = read_arguments()
    qemu, uart = start_qemu(elf)
    servers = {terminal: socket.create_server(("127.0.0.1", 0)) for terminal in TERMINALS}
    for terminal in random.sample(TERMINALS, len(TERMINALS)):
        if settings.get(f"{terminal}.quiet") != "1":
            port = servers[terminal].getsockname()[1]
            print(f"{terminal}: Listening for serial connection on port {port}", flush=True)
    while True:
        with servers[TERMINALS[0]].accept()[0] as client, suppress(ConnectionError):
            # More than a pipe holds, so a launcher that stops reading stops the model.
            print("Info: a client has connected\n" * 4000, flush=True)
            if not relay(client, uart, settings):
                break
    qemu.kill()
    print("Info: /OSCI/SystemC: Simulation stopped by user.")


if __name__ == "__main__":
    main()
