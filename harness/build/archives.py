"""Reads archives, and refuses those that would link but not fit the rest of the image."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import ARMAttributesSection

from harness.boards.model import Board
from harness.build.kernel_set import KernelSet
from harness.errors import BuildError

#: Values of Tag_CPU_arch, from the addenda to the Arm ABI.
_ARCHITECTURES = {
    10: "Armv7-M",
    11: "Armv6-M",
    12: "Armv6-M",
    13: "Armv7E-M",
    16: "Armv8-M Baseline",
    17: "Armv8-M Mainline",
    21: "Armv8.1-M",
}
_MAINLINE = ("Armv8-M Mainline", "Armv8-M Baseline", "Armv7E-M", "Armv7-M", "Armv6-M")
#: Each core's own architecture, then the older ones whose code it runs.
_RUNS = {
    "cortex-m0": ("Armv6-M",),
    "cortex-m0plus": ("Armv6-M",),
    "cortex-m3": ("Armv7-M", "Armv6-M"),
    "cortex-m4": ("Armv7E-M", "Armv7-M", "Armv6-M"),
    "cortex-m7": ("Armv7E-M", "Armv7-M", "Armv6-M"),
    "cortex-m23": ("Armv8-M Baseline", "Armv6-M"),
    "cortex-m33": _MAINLINE,
    "cortex-m55": ("Armv8.1-M", *_MAINLINE),
    "cortex-m85": ("Armv8.1-M", *_MAINLINE),
}
_MICROCONTROLLER = ord("M")
_FPV5 = 7
_FLOATS_IN_CORE_REGISTERS, _FLOATS_IN_FPU_REGISTERS = 0, 1
_SHORT_ENUMS, _INT_ENUMS = 1, 2

_MAGIC, _THIN_MAGIC = b"!<arch>\n", b"!<thin>\n"
_HEADER_BYTES = 60
_INDEXES = ("/", "/SYM64/", "__.SYMDEF", "__.SYMDEF SORTED")


def check_archive(path: Path, board: Board, kernels: KernelSet) -> list[bytes]:
    """The members that register kernels. Nothing refers to those, so a linker would skip them."""
    registering = []
    for name, member in _members(path):
        try:
            elf = ELFFile(BytesIO(member))
            problem = _misfit(elf, board, kernels)
        except ELFError:
            problem = "is not an ELF object. Build it with an Arm compiler, and without -flto."
        if b"__gnu_lto_slim\0" in member:  # its kernels would go unregistered
            problem = "holds no machine code. Build it without -flto."
        if problem:
            raise BuildError(f"{path} cannot be used on {board.name}: {name} {problem}")
        if b".kh_kernels\0" in member:
            registering.append(member)
    return registering


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    data = path.read_bytes()
    if data.startswith(_THIN_MAGIC):
        raise BuildError(f"{path} is a thin archive, which holds no code. Make it with `ar rcs`.")
    if not data.startswith(_MAGIC):
        raise BuildError(f"{path} is not an archive. Make one of your objects with `ar rcs`.")
    at, long_names = len(_MAGIC), b""
    while at < len(data):
        name, size = data[at : at + 16].rstrip(), data[at + 48 : at + 58].strip()
        at += _HEADER_BYTES
        if not size.isdigit() or at + int(size) > len(data):
            raise BuildError(f"{path} is damaged or cut short. Build it again.")
        member = data[at : at + int(size)]
        at += len(member) + len(member) % 2
        if name == b"//":
            long_names = member
            continue
        if name[:1] == b"/" and name[1:].isdigit():  # GNU ar: an offset among the long names
            name = long_names[int(name[1:]) :].partition(b"/\n")[0]
        elif name[:3] == b"#1/" and name[3:].isdigit():  # BSD ar: the name's length
            name, member = member[: int(name[3:])].rstrip(b"\0"), member[int(name[3:]) :]
        if (text := name.decode(errors="replace")) not in _INDEXES:
            yield text.rstrip("/"), member


def _misfit(elf: ELFFile, board: Board, kernels: KernelSet) -> str | None:
    if elf["e_machine"] != "EM_ARM" or not elf.little_endian:
        machine = "big-endian Arm" if elf["e_machine"] == "EM_ARM" else elf.get_machine_arch()
        return f"is for the wrong CPU, {machine}. Build it with -mcpu={board.cpu}."
    tags = _attributes(elf)
    return (
        _wrong_cpu(tags, board, kernels)
        or _wrong_floats(tags, board, kernels)
        or _wrong_enums(tags, kernels)
    )


def _attributes(elf: ELFFile) -> dict[str, int]:
    """The Arm build attributes. One that is absent means 0."""
    # They come late, and a C++ object has hundreds of sections.
    sections = map(elf.get_section, reversed(range(elf.num_sections())))
    section = next((s for s in sections if isinstance(s, ARMAttributesSection)), None)
    return {
        attribute.tag: attribute.value
        for subsection in (section.iter_subsections("aeabi") if section else ())
        for group in subsection.iter_subsubsections()
        for attribute in group.iter_attributes()
        if isinstance(attribute.value, int)
    }


def _wrong_cpu(tags: dict[str, int], board: Board, kernels: KernelSet) -> str | None:
    if "TAG_CPU_ARCH" not in tags:
        return None  # data alone, such as objcopy makes
    built_for = "a core other than a Cortex-M"
    if tags.get("TAG_CPU_ARCH_PROFILE", _MICROCONTROLLER) == _MICROCONTROLLER:
        built_for = _ARCHITECTURES.get(tags["TAG_CPU_ARCH"], built_for)
    own, *older = _RUNS[board.cpu]
    if built_for == own or (built_for in older and kernels.allow_older_cpu):
        return None
    allow = ", or set allow_older_cpu = true if that is what you ship" * (built_for in older)
    return (
        f"is for the wrong CPU: {built_for}, and a {board.cpu} is {own}. "
        f"Build it with -mcpu={board.cpu}{allow}."
    )


def _wrong_floats(tags: dict[str, int], board: Board, kernels: KernelSet) -> str | None:
    fpu = tags.get("TAG_FP_ARCH", 0)
    if fpu and not board.fpu:
        return "has the wrong float ABI: it needs an FPU. Build it with -mfloat-abi=soft."
    if fpu >= _FPV5 and board.cpu == "cortex-m4":
        return "is for the wrong CPU: its FPU is FPv5. Build it with -mfpu=fpv4-sp-d16."
    passing = tags.get("TAG_ABI_VFP_ARGS", _FLOATS_IN_CORE_REGISTERS)
    hard = board.fpu and kernels.float_abi == "hard"
    if passing == _FLOATS_IN_FPU_REGISTERS and not hard:
        return "has the wrong float ABI, hard. Build it with -mfloat-abi=soft or softfp."
    # An assembler says nothing of floats, which is not to say that it passes them one way.
    if passing == _FLOATS_IN_CORE_REGISTERS and hard and tags.get("TAG_ABI_FP_NUMBER_MODEL"):
        return (
            "has the wrong float ABI, soft. Build it with -mfloat-abi=hard, "
            'or set float_abi = "soft" in the kernel set.'
        )
    return None


def _wrong_enums(tags: dict[str, int], kernels: KernelSet) -> str | None:
    choices = [flag for flag in kernels.cflags if flag in ("-fshort-enums", "-fno-short-enums")]
    short = choices[-1:] != ["-fno-short-enums"]
    if tags.get("TAG_ABI_ENUM_SIZE") == _INT_ENUMS and short:
        return (
            "has the wrong enum size, 32 bits. Build it with -fshort-enums, "
            "or add -fno-short-enums to the kernel set's cflags."
        )
    if tags.get("TAG_ABI_ENUM_SIZE") == _SHORT_ENUMS and not short:
        return "has the wrong enum size, short. Take -fno-short-enums out of cflags."
    return None
