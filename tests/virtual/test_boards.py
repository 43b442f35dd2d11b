import msgspec
import pytest

from harness import connect, generate
from harness.boards.files import load_board
from harness.boards.model import MemoryLink, Region
from harness.errors import FileError
from harness.loaders.unicorn import UnicornLoader


@pytest.mark.parametrize("board", ["virtual-m0", "virtual-m7", "virtual-m33"])
def test_each_core_verifies_integers_and_floats(board):
    with connect(board) as device:
        device.check_all(generate("add", "int8", count=20, seed=1))
        device.check_all(generate("mul", "float32", count=20, seed=1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cpu": "cortex-m55"}, "Unicorn has no cortex-m55"),
        ({"cpu": "cortex-m0"}, "boots from 0"),
        ({"link": load_board("evkmimx8mq").link}, "link.kind"),
        ({"link": MemoryLink(address=0x2120_0000)}, "0x21200000, are not in its RAM"),
        ({"link": MemoryLink(address=0x5F23_F000)}, "4,112 bytes at link.address"),
    ],
)
def test_a_board_that_unicorn_cannot_be_is_refused(change, message):
    with pytest.raises(FileError, match=message):
        UnicornLoader(msgspec.structs.replace(load_board("virtual-m4"), **change))


def test_regions_must_be_whole_pages():
    board = load_board("virtual-m4")
    memory = msgspec.structs.replace(board.memory, data=Region(start=0x20000000, size=0x8020))
    with pytest.raises(FileError, match="aligned to 1024"):
        UnicornLoader(msgspec.structs.replace(board, memory=memory))
