"""The `kernel-harness` command. Each subcommand imports what it needs when it runs."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.errors import FileError, HarnessError

_BAD_INPUT_OR_LAB = 2
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return arguments.run(arguments) or 0
    except HarnessError as error:
        print(f"kernel-harness: {error}", file=sys.stderr)
        return _BAD_INPUT_OR_LAB
    except KeyboardInterrupt:
        return _INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernel-harness", description="Verify neural-network kernels on Cortex-M."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    command = commands.add_parser("init", help="write a project with a sample kernel and tests")
    command.add_argument("folder", type=Path, metavar="DIR")
    command.set_defaults(run=_init)

    command = commands.add_parser("boards", help="list the built-in boards")
    command.set_defaults(run=_boards)

    command = commands.add_parser("build", help="write the ELF and binary, to load them yourself")
    _add_image_options(command)
    command.add_argument(
        "--output", "-o", type=Path, default=Path("build"), metavar="DIR", help="default: build"
    )
    command.set_defaults(run=_build)

    command = commands.add_parser("doctor", help="check each step from the compiler to the link")
    _add_image_options(command)
    command.add_argument("--board-probe", metavar="ID", help="the debug probe")
    command.add_argument("--board-port", metavar="PORT", help="the serial port or URL")
    command.set_defaults(run=_doctor)

    command = commands.add_parser("lab", help="show a lab's units, and who holds each")
    command.add_argument("--lab", default="lab.toml", metavar="FILE", help="default: lab.toml")
    command.set_defaults(run=_lab)
    return parser


def _add_image_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--board", required=True, metavar="NAME_OR_FILE")
    command.add_argument(
        "--kernels", default="reference", metavar="NAME_OR_FILE", help="default: reference"
    )


def _init(arguments: argparse.Namespace) -> None:
    from harness.starter import write_project

    print(*write_project(arguments.folder.expanduser()), sep="\n")
    print("Run `pytest` in that folder, or `pytest --board NAME`.")


def _boards(_: argparse.Namespace) -> None:
    from harness.boards.files import built_in_boards, load_board

    boards = [load_board(name) for name in built_in_boards()]
    rows: list[tuple[str, str, str]]
    rows = [(board.name, board.cpu, board.description) for board in boards]
    rows.append(("pyocd:TARGET", "any", "Any target that pyOCD knows, from RAM, with no UART"))
    width = max(len(name) for name, _, _ in rows)
    for name, cpu, description in rows:
        print(f"{name:{width}}  {cpu:10}  {description}")


def _build(arguments: argparse.Namespace) -> None:
    import re
    import shutil

    from harness.boards.files import load_board
    from harness.build.firmware import build_image
    from harness.build.kernel_set import load_kernel_set

    board = load_board(arguments.board)
    image = build_image(board, load_kernel_set(arguments.kernels, board))
    stem = re.sub(r"[^\w.-]", "-", board.name)
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
        for source in (image.elf, image.bin):
            print(shutil.copyfile(source, arguments.output / f"{stem}{source.suffix}"))
    except OSError as error:
        raise FileError(
            f"Cannot write to {arguments.output}: {error.strerror}. Choose another --output."
        ) from None
    print(f"Image {image.identity}: {len(image.binary):,} bytes, to load at {image.start:#010x}.")


def _lab(arguments: argparse.Namespace) -> None:
    from harness.lab.files import load_lab
    from harness.lab.status import status_lines

    print(*status_lines(load_lab(arguments.lab)), sep="\n")


def _doctor(arguments: argparse.Namespace) -> None:
    from harness.boards.model import Unit
    from harness.doctor import examine

    unit = Unit(probe=arguments.board_probe, port=arguments.board_port)
    examine(arguments.board, arguments.kernels, unit)
