"""Builds the image for a board and a kernel set, or finds it in the cache."""

import re
from collections.abc import Mapping
from pathlib import Path

import msgspec

from harness.boards.model import Board, SerialLink
from harness.build import generated
from harness.build.adapters import find_adapter
from harness.build.image import Image
from harness.build.kernel_set import CXX_SUFFIXES, KernelSet
from harness.build.objects import Compilation, ObjectCache, digest
from harness.build.toolchains import Toolchain, find_toolchain, run
from harness.errors import BuildError
from harness.paths import FIRMWARE, cache_folder

_COMMON_FLAGS = ("-O2", "-g", "-ffunction-sections", "-fdata-sections", "-ffp-contract=off")
_OUR_FLAGS = ("-std=gnu11", "-ffreestanding", "-Wall", "-Wextra")
_CXX_FLAGS = ("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")
#: In the small build of these, what would throw an exception calls abort().
_CXX_LIBRARIES = ("--specs=nano.specs", "-lstdc++")
_DOORBELL_BAUD = 115200


def build_image(board: Board, kernels: KernelSet) -> Image:
    toolchain = find_toolchain(kernels.toolchain, board, kernels.float_abi)
    try:
        compilations = list_compilations(board, kernels, toolchain)
        objects = ObjectCache(cache_folder() / "objects", toolchain)
        found = [path for c in compilations if (path := objects.find(c))]
        if len(found) == len(compilations):
            folder = _image_folder(board, kernels, toolchain, found)
            if image := _cached(folder):
                return image
        from filelock import FileLock

        with FileLock(cache_folder() / f"{digest(map(repr, compilations))}.lock"):
            found = objects.compile_all(compilations)
            folder = _image_folder(board, kernels, toolchain, found)
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                return _cached(folder) or link_image(board, kernels, toolchain, found, folder)
    except OSError as error:
        raise BuildError(
            f"The build failed: {error}. KERNEL_HARNESS_CACHE moves the build cache."
        ) from None


def list_compilations(board: Board, kernels: KernelSet, toolchain: Toolchain) -> list[Compilation]:
    shared = [
        *_COMMON_FLAGS,
        f"-I{FIRMWARE / 'include'}",
        f"-I{_write_headers(generated.kernel_headers(kernels))}",
        *_define_flags(board.defines),
    ]
    ours = [*shared, *_OUR_FLAGS, *toolchain.no_vectors]
    runner = [*ours, f"-I{_write_headers(generated.runner_headers(board, kernels))}"]

    compilations = [
        Compilation(source.absolute(), [*shared, *_their_flags(source, kernels)])
        for source in kernels.sources
    ]
    adapter = find_adapter(kernels.adapter)
    for source in adapter.sources:
        base = ours if source.suffix == ".c" else [*shared, *adapter.cxx_flags]
        flags = [*base, *adapter.choosing(kernels.operators), *_their_flags(source, kernels)]
        compilations.append(Compilation(source, flags))
    compilations += [Compilation(source, ours) for source in _sources_in("arithmetic")]
    unused_link = "link_memory" if isinstance(board.link, SerialLink) else "link_uart"
    compilations += [Compilation(s, runner) for s in _sources_in("runner") if s.stem != unused_link]
    if board.link.driver:
        baud = board.link.baud if isinstance(board.link, SerialLink) else _DOORBELL_BAUD
        compilations.append(Compilation(board.link.driver, [*ours, f"-DKH_BAUD={baud}"]))
    return compilations


def _their_flags(source: Path, kernels: KernelSet) -> list[str]:
    """A -std among the cflags goes only to the language that it names."""
    cxx = source.suffix in CXX_SUFFIXES
    return [
        *(_CXX_FLAGS if cxx else ()),
        *(f"-I{folder.absolute()}" for folder in kernels.include),
        *_define_flags(kernels.defines),
        *(flag for flag in kernels.cflags if not flag.startswith("-std=") or ("++" in flag) == cxx),
    ]


def _sources_in(folder: str) -> list[Path]:
    return sorted((FIRMWARE / folder).glob("*.c"))


def _define_flags(defines: Mapping[str, int | str]) -> list[str]:
    return [f"-D{name}={value}" for name, value in defines.items()]


def _write_headers(headers: Mapping[str, str]) -> Path:
    folder = cache_folder() / "headers" / digest(headers.values())
    if not (folder / "complete").exists():
        from filelock import FileLock

        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / "complete").exists():
                for name, text in (*headers.items(), ("complete", "")):
                    (folder / name).write_text(text, "utf-8")
    return folder


def _link_flags(kernels: KernelSet, toolchain: Toolchain) -> list[str]:
    adapter = find_adapter(kernels.adapter)
    has_cxx = any(path.suffix in CXX_SUFFIXES for path in (*kernels.sources, *adapter.sources))
    cxx_libraries = _CXX_LIBRARIES if has_cxx and kernels.toolchain == "gcc" else ()
    return [*adapter.link_flags, *cxx_libraries, *toolchain.link_flags]


def _image_folder(
    board: Board, kernels: KernelSet, toolchain: Toolchain, objects: list[Path]
) -> Path:
    parts: list[str | bytes] = [
        generated.linker_script(board, ""),
        *_link_flags(kernels, toolchain),
    ]
    parts += [path.stem for path in objects]
    parts.append(
        f"{kernels.allow_older_cpu} {kernels.cflags}"
    )  # so that a cached image skips no check
    parts += [archive.read_bytes() for archive in kernels.archives]
    return cache_folder() / "images" / digest(parts)[:16]


def _cached(folder: Path) -> Image | None:
    try:
        image = msgspec.json.decode((folder / "image.json").read_bytes(), type=Image)
        whole = len(image.binary) == image.symbols["kh_image_end"] - image.start
    except FileNotFoundError, msgspec.DecodeError:
        return None
    return image if whole and image.folder == str(folder) and image.elf.exists() else None


def link_image(
    board: Board, kernels: KernelSet, toolchain: Toolchain, objects: list[Path], folder: Path
) -> Image:
    from harness.build.archives import check_archive
    from harness.build.elf import read_layout

    objects = list(objects)
    for archive in kernels.archives:
        for member in check_archive(archive, board, kernels):
            objects.append(folder / f"member{len(objects)}.o")
            objects[-1].write_bytes(member)
    script = folder / "runner.ld"
    script.write_text(generated.linker_script(board, folder.name), "utf-8")
    image = Image(str(folder), folder.name, toolchain.version(), board.memory.code.start, {})
    command = [*toolchain.command, "-g", "-O2", "-T", str(script), "-o", str(image.elf)]
    command += ["-Wl,--gc-sections", "-Wl,--entry=reset_entry"]
    command += map(str, objects)
    # They may need one another in any order.
    command += ["-Wl,--start-group", *map(str, kernels.archives), "-Wl,--end-group"]
    try:
        run([*command, *_link_flags(kernels, toolchain)])
    except BuildError as error:
        raise BuildError(_link_failure(str(error), board)) from None
    binary, symbols = read_layout(image.elf, board.memory.code)
    image.bin.write_bytes(binary)
    image.symbols.update(symbols)
    (folder / "image.json").write_bytes(msgspec.json.encode(image))
    return image


def _link_failure(output: str, board: Board) -> str:
    overflows = re.findall(r"region .(code|data)'.* overflowed by (\d+) bytes", output)
    if not overflows:
        return f"The image does not link:\n{output}"
    name, excess = max(overflows, key=lambda overflow: int(overflow[1]))
    size = getattr(board.memory, name).size
    return (
        f"The image does not fit {board.name}: it needs {size + int(excess):,} bytes of {name} "
        f"memory, and the board has {size:,}. Link fewer kernels, or build them with -Os."
    )
