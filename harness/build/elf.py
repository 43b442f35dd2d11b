"""What we read from a linked image."""

import re
import shutil
from functools import lru_cache
from pathlib import Path, PurePath

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Symbol, SymbolTableSection

from harness.boards.model import Region
from harness.build.toolchains import run
from harness.errors import BuildError


def read_layout(path: Path, code: Region) -> tuple[bytes, dict[str, int]]:
    """The bytes to load at the start of `code`, and the addresses of the runner's symbols."""
    with ELFFile.load_from_path(str(path)) as elf:
        symbols = {s.name: s["st_value"] for s in _symbols(elf) if s.name.startswith("kh_")}
        binary = bytearray(symbols["kh_image_end"] - code.start)
        for section in elf.iter_sections():
            if section["sh_type"] == "SHT_NOBITS" or not section["sh_flags"] & 2:  # SHF_ALLOC
                continue
            data = section.data()
            address = symbols["kh_data_image"] if section.name == ".data" else section["sh_addr"]
            if data and not 0 <= address - code.start <= len(binary) - len(data):
                raise BuildError(
                    f"The kernels use a section, {section.name}, that the runner does not load. "
                    "Build them without that section attribute."
                )
            binary[address - code.start : address - code.start + len(data)] = data
    return bytes(binary), symbols


@lru_cache(maxsize=256)
def describe_address(path: Path, address: int) -> str | None:
    """The function and source line of an instruction: "add_s8 (add.c:12)"."""
    with ELFFile.load_from_path(str(path)) as elf:
        for symbol in _symbols(elf):
            offset = address - (symbol["st_value"] & ~1)
            if symbol["st_info"]["type"] == "STT_FUNC" and 0 <= offset < symbol["st_size"]:
                line = _source_line(elf, address, symbol["st_value"] & ~1)
                name = _demangled(symbol.name)
                return f"{name} ({line})" if line else name
    return None


def _demangled(name: str) -> str:
    """A C++ function's name without its parameters, if Arm's binutils are there to tell it."""
    if name.startswith("_Z") and (program := shutil.which("arm-none-eabi-c++filt")):
        return re.sub("<.*>", "<...>", run([program, "--no-params", name]).strip())
    return name


def _symbols(elf: ELFFile) -> list[Symbol]:
    table = elf.get_section_by_name(".symtab")
    return list(table.iter_symbols()) if isinstance(table, SymbolTableSection) else []


def _source_line(elf: ELFFile, address: int, function: int) -> str | None:
    dwarf = elf.get_dwarf_info()
    for unit in dwarf.iter_CUs():
        program = dwarf.line_program_for_CU(unit)
        if program is None:
            continue
        start = best = None
        for state in (entry.state for entry in program.get_entries() if entry.state):
            start = state.address if start is None else start
            # The linker leaves the lines of discarded functions at address 0.
            if best and state.address > address and (start or not function):
                file = program["file_entry"][best.file - (program["version"] < 5)]
                return f"{PurePath(file.name.decode(errors='replace')).name}:{best.line}"
            if state.end_sequence:
                start = best = None
            elif state.line and function <= state.address <= address:
                best = state
    return None
