"""Stands in for ssh, and for the Linux that it reaches on the A53 cores of a twin.

    python tests/stand_ins/linux.py ROOT CONTROL ssh [OPTIONS] HOST COMMAND

COMMAND runs in a real shell. ROOT holds `firmware/` and `remoteproc/`, and writes to the latter
go through a `tee` of our own, which does what the kernel's remoteproc driver would.
"""

import getopt
import os
import shlex
import subprocess
import sys
from pathlib import Path
from xmlrpc.client import ServerProxy

HOST = "root@evk"
M4RCR = 0x3039_000C
#: Each TCM's address for the M4, and for Linux.
TCMS, TCM_SIZE = {0x1FFE_0000: 0x007E_0000, 0x2000_0000: 0x0080_0000}, 0x2_0000


def ssh(root, control, arguments):
    options, (host, *command) = getopt.getopt(arguments, "To:")
    if host != HOST or ("-o", "BatchMode=yes") not in options:
        print(f"{host}: Permission denied (publickey).", file=sys.stderr)
        return 255
    tee = root / "tee"
    us = shlex.join([sys.executable, __file__, str(root), control])
    tee.write_text(f'#!/bin/sh\nexec {us} tee "$@"\n')
    tee.chmod(0o755)
    return subprocess.call(" ".join(command), shell=True, env={"PATH": f"{root}:{os.defpath}"})


def tee(root, control, arguments):
    attribute, text = Path(arguments[0]), sys.stdin.read()
    state = attribute.with_name("state")
    offline = state.read_text().strip() == "offline"
    if offline == (text == "stop"):
        return f"tee: {attribute}: {'Invalid argument' if offline else 'Device or resource busy'}"
    if attribute.name == "firmware":
        attribute.write_text(text)
        return 0
    bus = ServerProxy(f"http://127.0.0.1:{control}", use_builtin_types=True)
    if text == "start":
        load_segments(bus, root / "firmware" / attribute.with_name("firmware").read_text())
    bits = int.from_bytes(bus.read(M4RCR, 4), "little") & ~0xF | {"start": 0xE, "stop": 0xB}[text]
    bus.write(M4RCR, bits.to_bytes(4, "little"))
    state.write_text("running\n" if text == "start" else "offline\n")
    return 0


def load_segments(bus, path):
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        for segment in ELFFile(file).iter_segments("PT_LOAD"):
            address, size = segment["p_paddr"], segment["p_memsz"]
            (start,) = (s for s in TCMS if s <= address and address + size < s + TCM_SIZE)
            bus.write(TCMS[start] + address - start, segment.data().ljust(size, b"\0"))


if __name__ == "__main__":
    _, root, control, program, *rest = sys.argv
    sys.exit({"ssh": ssh, "tee": tee}[program](Path(root), control, rest))
