"""The two compilers, and how each is told about a core."""

import shutil
import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from harness.boards.model import Board
from harness.errors import BuildError
from harness.paths import FIRMWARE

#: What zig must add to a core's name to use its FPU. Without it, an M55 silently loses MVE.
_ZIG_FPU = {
    "cortex-m4": "+vfp4d16sp",
    "cortex-m7": "+fp_armv8d16sp",
    "cortex-m33": "+dsp+fp_armv8d16sp",
    "cortex-m55": "+mve_fp",
    "cortex-m85": "+mve_fp",
}
#: The least that any part with that core has: a Cortex-M7 need not have double precision.
_GCC_FPU = {"cortex-m4": "fpv4-sp-d16", "cortex-m7": "fpv5-sp-d16", "cortex-m33": "fpv5-sp-d16"}


class Toolchain(NamedTuple):
    #: The driver, with the flags that select the core.
    command: list[str]
    compile_flags: list[str]
    link_flags: list[str]
    #: Keeps float loops scalar, since MVE would flush their subnormals.
    no_vectors: list[str]

    @property
    def fingerprint(self) -> str:
        """Changes when the compiler is replaced, and costs no process to learn."""
        status = Path(self.command[0]).stat()
        return f"{status.st_size} {status.st_mtime_ns}"

    def version(self) -> str:
        program = Path(self.command[0])
        name, flag = ("zig", "version") if program.stem == "zig" else ("gcc", "-dumpfullversion")
        return f"{name} {run([str(program), flag]).strip()}"


def find_toolchain(name: str, board: Board, float_abi: str = "hard") -> Toolchain:
    if board.fpu and board.cpu not in _ZIG_FPU:
        raise BuildError(f"A {board.cpu} has no FPU. Set fpu = false in the board file.")
    # With softfp the FPU is still switched on, for archives that use it.
    abi = "soft" if not board.fpu else "hard" if float_abi == "hard" else "softfp"
    return _zig(board, abi) if name == "zig" else _gcc(board, abi)


def _zig(board: Board, abi: str) -> Toolchain:
    cpu = board.cpu.replace("-", "_") + (_ZIG_FPU[board.cpu] if board.fpu else "")
    target = "thumb-freestanding-eabi" + "hf" * (abi == "hard")
    return Toolchain(
        [_zig_program(), "cc", "-target", target, f"-mcpu={cpu}"]
        + ["-mfloat-abi=softfp"] * (abi == "softfp"),
        # As with Arm GCC, which builds most users' archives, enums are packed and assertions on.
        [
            *("-fshort-enums", "-UNDEBUG", "-fno-sanitize=undefined"),
            *("-idirafter", str(FIRMWARE / "include/libc")),
        ],
        [],
        ["-fno-vectorize", "-fno-slp-vectorize"],
    )


@cache
def _zig_program() -> str:
    package = find_spec("ziglang")
    if (
        package
        and package.origin
        and (program := shutil.which("zig", path=Path(package.origin).parent))
    ):
        return program
    raise BuildError("The ziglang package is missing. Reinstall pytest-kernel-harness with pip.")


def _gcc(board: Board, abi: str) -> Toolchain:
    program = shutil.which("arm-none-eabi-gcc")
    if not program:
        raise BuildError(
            "arm-none-eabi-gcc is not on PATH. Install the Arm GNU Toolchain (on Debian, "
            'gcc-arm-none-eabi), or set toolchain = "zig" in the kernel set.'
        )
    command = [str(Path(program).absolute()), "-mthumb", f"-mcpu={board.cpu}", f"-mfloat-abi={abi}"]
    if board.fpu and board.cpu in _GCC_FPU:
        command += [f"-mfpu={_GCC_FPU[board.cpu]}"]
    return Toolchain(command, [], ["-nostartfiles", "-lm"], ["-fno-tree-vectorize"])


def run(command: list[str], folder: Path | None = None) -> str:
    """What the compiler printed. If it failed, a BuildError holds all of that."""
    done = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise BuildError(done.stdout.strip())
    return done.stdout
