"""Builds a mutant in a copy of the firmware, and tells which functions it changed."""

import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection

from benchmarks.mutation.mutants import Mutant
from harness.boards.model import Board
from harness.build.firmware import build_image, link_image, list_compilations
from harness.build.image import Image
from harness.build.kernel_set import KernelSet
from harness.build.objects import Compilation, ObjectCache, digest
from harness.build.toolchains import find_toolchain
from harness.paths import FIRMWARE, cache_folder

#: Object files, by the source that each came from.
Objects = Mapping[Path, Path]


class Builder:
    """For one kernel set. `scratch` is a folder of its own."""

    def __init__(self, board: Board, kernels: KernelSet, scratch: Path) -> None:
        self._board, self._kernels, self._scratch = board, kernels, scratch
        self._toolchain = find_toolchain(kernels.toolchain, board)
        self._copy = shutil.copytree(FIRMWARE, scratch / "firmware")
        self._compilations = list_compilations(board, kernels, self._toolchain)
        #: The unchanged kernels, as the suite runs them.
        self.image = build_image(board, kernels)
        built = ObjectCache(cache_folder() / "objects", self._toolchain)
        sources = [compilation.source for compilation in self._compilations]
        self.objects = dict(zip(sources, built.compile_all(self._compilations), strict=True))
        self._original_code = cache(lambda source: _code_of(self.objects[source]))

    def users_of(self, mutant: Mutant) -> list[Path]:
        """The sources to compile again. Debug information names the inline functions in use."""
        if mutant.file.endswith(".c"):
            return [FIRMWARE / mutant.file]
        name = mutant.scope.encode()
        return [
            source
            for source, made in self.objects.items()
            if source.parent.name in ("kernels", "arithmetic")
            and (name in made.read_bytes() or name in self._copied(source).read_bytes())
        ]

    def functions_in(self, sources: Iterable[Path]) -> set[str]:
        return {name for source in sources for name in self._original_code(source)}

    def compile(self, mutant: Mutant) -> Objects:
        """Raises BuildError if the mutant is not C."""
        path = self._copy / mutant.file
        original, users = path.read_text("utf-8"), self.users_of(mutant)
        path.write_text(mutant.apply(original), "utf-8")
        try:
            copies = [self._on_copy(c) for c in self._compilations if c.source in users]
            made = ObjectCache(self._scratch / "objects", self._toolchain).compile_all(copies)
        finally:
            path.write_text(original, "utf-8")
        return {
            FIRMWARE / copy.source.relative_to(self._copy): file
            for copy, file in zip(copies, made, strict=True)
        }

    def _on_copy(self, compilation: Compilation) -> Compilation:
        flags = [flag.replace(str(FIRMWARE), str(self._copy)) for flag in compilation.flags]
        return Compilation(self._copied(compilation.source), flags)

    def _copied(self, source: Path) -> Path:
        return self._copy / source.relative_to(FIRMWARE)

    def changed_functions(self, objects: Objects) -> set[str]:
        changed: set[str] = set()
        for source, made in objects.items():
            if made != self.objects[source]:
                before, after = self._original_code(source), _code_of(made)
                changed.update(name for name in before if before[name] != after.get(name))
        return changed

    def link(self, objects: Objects) -> Image:
        """It takes the place of the last image that was linked."""
        images = self._scratch / "images"
        with suppress(FileNotFoundError):
            shutil.rmtree(images)
        folder = images / digest(made.read_bytes() for made in objects.values())[:16]
        folder.mkdir(parents=True)
        everything = list({**self.objects, **objects}.values())
        return link_image(self._board, self._kernels, self._toolchain, everything, folder)


def _code_of(path: Path) -> dict[str, list[object]]:
    """For each function of an object file: its bytes, what it refers to, and the file's data."""
    with ELFFile.load_from_path(str(path)) as elf:
        sections = list(elf.iter_sections())
        parts: dict[str, list[object]] = {
            section.name: [section.data()]
            for section in sections
            if section.name.startswith((".text.", ".rodata", ".data"))
        }
        for section in sections:
            if isinstance(section, RelocationSection) and section.name[4:] in parts:
                symbol = sections[section["sh_link"]].get_symbol  # type: ignore[attr-defined]
                parts[section.name[4:]] += [
                    (entry["r_offset"], symbol(entry["r_info_sym"]).name)
                    for entry in section.iter_relocations()
                ]
    data = [part for name, part in parts.items() if not name.startswith(".text.")]
    return {
        name.removeprefix(".text."): [part, data]
        for name, part in parts.items()
        if name.startswith(".text.")
    }
