"""Builds the small bare-metal programs that these tests run."""

import functools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.build.image import Image
from harness.paths import FIRMWARE

_SCRIPT = """SECTIONS {{
  .text {start:#x} : {{ KEEP(*(.vectors)) *(.text*) *(.rodata*) }}
  /DISCARD/ : {{ *(.ARM.exidx*) }}
}}"""


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory()


@functools.cache
def build(source, start, cpu="cortex-m4", *flags):
    """`source` is C, or assembly if it begins with a directive. It has no variables."""
    folder = Path(tempfile.mkdtemp(dir=_folder().name))
    main = folder / ("main.S" if source.lstrip().startswith(".") else "main.c")
    main.write_text(source)
    (folder / "link.ld").write_text(_SCRIPT.format(start=start))
    zig = [sys.executable, "-m", "ziglang"]
    target = ["-target", "thumb-freestanding-eabi", f"-mcpu={cpu.replace('-', '_')}"]
    options = ["-O2", "-Wall", "-Wextra", "-Werror", "-nostdlib", f"-I{FIRMWARE / 'include'}"]
    link = ["-T", "link.ld", "-Wl,-e,reset", "-o", "runner.elf"]
    for command in (
        ["cc", *target, *options, *flags, main.name, *link],
        ["objcopy", "-O", "binary", "runner.elf", "runner.bin"],
    ):
        subprocess.run(zig + command, cwd=folder, check=True)
    return Image(folder=str(folder), identity="test", compiler="zig", start=start, symbols={})


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
