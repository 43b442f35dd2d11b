import json
import sys
from zipfile import ZipFile

import pytest

from harness.boards.model import Region
from harness.boards.pyocd_targets import board_for_target, divide_ram
from harness.cli import main
from harness.errors import FileError


@pytest.mark.parametrize(
    ("name", "cpu", "fpu", "ram"),
    [
        ("nrf52840", "cortex-m4", True, (0x20000000, 0x20040000)),
        ("K64F", "cortex-m4", True, (0x1FFF0000, 0x20030000)),
        ("lpc55s16", "cortex-m33", True, (0x20000000, 0x20010000)),
    ],
)
def test_the_core_and_the_ram_come_from_pyocd(name, cpu, fpu, ram):
    board = board_for_target(name)
    assert (board.cpu, board.fpu) == (cpu, fpu)
    assert (board.memory.data.start, board.memory.code.end) == ram


def test_the_chip_is_asked_if_pyocd_does_not_describe_its_core():
    board = board_for_target("stm32f429xi", "virtual:nrf52840dk")
    assert (board.cpu, board.fpu) == ("cortex-m4", True)


PACK = """<package schemaVersion="1.4"><vendor>Acme</vendor><name>Chips</name>
<releases><release version="1.0.0"/></releases>
<devices><family Dfamily="Chips" Dvendor="Acme:0"><device Dname="ACME1">
<processor Dcore="Cortex-M4" Dfpu="SP_FPU"/><debug __ap="0"/>
<memory name="ROM" access="rx" start="0" size="0x100000" startup="1" default="1"/>
<memory name="RAM" access="rwx" start="0x20000000" size="0x30000" default="1"/>
</device></family></devices></package>"""


@pytest.mark.skipif(sys.platform != "linux", reason="packs lie elsewhere")
def test_doctor_starts_a_chip_that_only_an_installed_pack_knows(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    packs = tmp_path / "cmsis-pack-manager"
    (packs / "Acme/Chips").mkdir(parents=True)
    with ZipFile(packs / "Acme/Chips/1.0.0.pack", "w") as pack:
        pack.writestr("Acme.Chips.pdsc", PACK)
    source = {"vendor": "Acme", "pack": "Chips", "version": "1.0.0"}
    (packs / "index.json").write_text(json.dumps({"ACME1": {"from_pack": source}}))
    assert main(["doctor", "--board", "pyocd:ACME1", "--board-probe", "virtual:nrf52840dk"]) == 0
    assert "cortex-m4 DSP FPU" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("stm32f051", "has 8192 bytes of RAM.*takes 48128"),
        ("nrf52480", "Did you mean 'nrf52840'"),
        ("cortex_m", "no memory map"),
        ("", "Unknown pyOCD target"),
    ],
)
def test_a_target_that_cannot_work_is_refused(name, message):
    with pytest.raises(FileError, match=message):
        board_for_target(name)


@pytest.mark.parametrize("size", [50_000, 1 << 16, 100_001, 1 << 18, 1 << 22])
def test_ram_is_divided_without_overlap_and_the_vector_table_is_aligned(size):
    ram = Region(start=0x200000C0, size=size)
    memory = divide_ram("chip", ram)
    assert ram.start <= memory.data.start < memory.data.end == memory.code.start
    assert memory.code.end <= ram.end
    assert memory.code.start % 1024 == 0
    assert memory.data.size >= 23 << 10
