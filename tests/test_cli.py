import subprocess
import sys

import pytest

from harness import doctor
from harness.boards.files import built_in_boards
from harness.cli import main
from tests.verify.faulty import faulty_kernel_set
from tests.virtual.served import serve_twin


@pytest.fixture
def run(capsys, tmp_path):
    def command(*arguments):
        status = main([*map(str, arguments), "--kernels", str(faulty_kernel_set(tmp_path, "NONE"))])
        return status, *capsys.readouterr()

    return command


def steps(output):
    return [" ".join(line.split()[:2]) for line in output.splitlines()]


def test_boards_lists_them_all_without_the_heavy_imports():
    script = (
        "import sys; from harness.cli import main; main(['boards'])\n"
        "assert not {'numpy', 'pyocd', 'unicorn', 'pytest'} & sys.modules.keys()"
    )
    listing = subprocess.check_output([sys.executable, "-c", script], text=True)
    names = [line.split()[0] for line in listing.splitlines()]
    assert names == [*built_in_boards(), "pyocd:TARGET"]


def test_build_writes_an_elf_and_a_binary_that_starts_with_its_vectors(run, tmp_path):
    status, output, _ = run("build", "--board", "evkmimx8mq", "-o", tmp_path / "my images")
    elf, binary = ((tmp_path / f"my images/evkmimx8mq.{s}").read_bytes() for s in ("elf", "bin"))
    assert status == 0
    assert elf[:4] == b"\x7fELF"
    assert binary[4:8] == elf[24:28], "the reset vector is the entry point"
    assert f"{len(binary):,} bytes, to load at 0x1ffe0000" in output


def test_an_error_is_one_line_and_status_2(run, tmp_path):
    status, _, error = run("build", "--board", "virtual-m5")
    assert (status, error.count("\n")) == (2, 1)
    assert error.startswith("kernel-harness: Unknown board 'virtual-m5'. Did you mean")
    (tmp_path / "file").touch()
    status, _, error = run("build", "--board", "evkmimx8mq", "-o", tmp_path / "file")
    assert (status, "Choose another --output" in error) == (2, True)


@pytest.fixture(scope="module")
def twin():
    with serve_twin("evkmimx8mq") as served:
        yield served


def test_doctor_walks_through_every_step(run, twin):
    unit = ("--board-probe", twin.probe, "--board-port", twin.port)
    status, output, _ = run("doctor", "--board", "evkmimx8mq", *unit)
    names = ["files", "compiler", "probe", "permissions", "port", "load", "handshake", "link"]
    assert (status, steps(output)) == (0, [f"ok {name}" for name in names])
    assert "emulated" in output


def test_doctor_stops_at_a_missing_port(run, twin, tmp_path):
    unit = ("--board-probe", twin.probe, "--board-port", tmp_path / "ttyUSB9")
    status, output, error = run("doctor", "--board", "evkmimx8mq", *unit)
    assert (status, steps(output)[-2:]) == (2, ["ok permissions", "FAILED port"])
    assert "There is no" in error


def test_doctor_blames_permissions_for_a_probe_that_it_may_not_open(run, tmp_path, monkeypatch):
    arguments = ("doctor", "--board", "evkmimx8mq", "--board-probe", "virtual:absent")
    monkeypatch.setattr(doctor, "_USB_DEVICES", tmp_path)
    monkeypatch.setattr(doctor, "_USB_NODES", tmp_path / "nodes")
    assert steps(run(*arguments)[1])[-1] == "FAILED probe"
    (tmp_path / "1-2").mkdir()
    for name, text in {"product": "DAPLink CMSIS-DAP\n", "busnum": "1\n", "devnum": "7\n"}.items():
        (tmp_path / "1-2" / name).write_text(text)
    _, output, error = run(*arguments)
    assert steps(output)[-1] == "FAILED permissions"
    assert "nodes/001/007" in error and "udev" in error
