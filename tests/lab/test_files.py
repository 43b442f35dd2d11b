import sys

import pytest

from harness import HarnessError, connect
from harness.errors import FileError
from harness.lab.files import load_lab
from harness.lab.locks import port_key
from tests.lab.farm import write_lab

UNIT = {"name": "a", "board": "evkmimx8mq", "probe": "0240", "port": "socket://localhost:1"}


def test_a_file_as_windows_saves_it_with_paths_relative_to_itself(tmp_path):
    folder = tmp_path / "my lab"
    folder.mkdir()
    (folder / "mine.toml").write_text("extends = 'evkmimx8mq'\nname = 'custom'")
    text = "[[Units]]\r\nName = 'a'\r\nBoard = 'mine.toml'\r\npower_cycle = ['./pdu', './1']\r\n"
    (folder / "lab.toml").write_bytes(text.encode("utf-8-sig"))
    (unit,) = load_lab(folder / "lab.toml").units
    assert (unit.board, unit.power_cycle) == ("custom", (str(folder / "pdu"), "./1"))


@pytest.mark.parametrize(
    ("units", "words"),
    [
        ([], "has no units"),
        ([UNIT, UNIT | {"name": "A", "board": "other"}], "both have the name a"),
        ([UNIT, UNIT | {"name": "b", "port": "COM3"}], "both have the probe 0240"),
        ([UNIT, UNIT | {"name": "b", "probe": "1", "port": "rfc2217://127.0.0.1:1"}], "the port"),
        ([UNIT | {"power_cycle": "off; on"}], "Expected `array"),
        ([UNIT | {"prob": "1"}], "Did you mean 'units.probe'"),
        ([{"name": "a"}], "missing required field `board`"),
    ],
)
def test_mistakes_are_named(tmp_path, units, words):
    with pytest.raises(FileError, match=words):
        load_lab(write_lab(tmp_path, *units))


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "lab.toml").write_text("format = 2")
    with pytest.raises(FileError, match="Upgrade"):
        load_lab(tmp_path / "lab.toml")


def test_a_real_board_must_be_in_the_lab_and_an_emulator_need_not(tmp_path):
    lab = write_lab(tmp_path, UNIT)
    with pytest.raises(HarnessError, match="no nrf52840dk, only evkmimx8mq"):
        connect("nrf52840dk", lab=lab).__enter__()
    with connect("virtual-m4", lab=lab), connect("virtual-m4", lab=lab) as second:
        assert second.emulated


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_every_name_of_a_port_is_one_lock(tmp_path):
    (tmp_path / "by-id").symlink_to(tmp_path / "ttyUSB0")
    assert port_key(str(tmp_path / "by-id")) == port_key(str(tmp_path / "ttyUSB0"))
    assert port_key("RFC2217://localhost:7?ign_set_control") == port_key("socket://127.0.0.1:7")
    assert port_key("socket://127.0.0.1:7") != port_key("socket://127.0.0.1:70")
