"""The EVK's twin, started by U-Boot, by Linux or by hand."""

import sys
from contextlib import closing
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from harness import HarnessError, Mismatch, connect
from harness.boards.files import load_board
from harness.build.firmware import build_image
from harness.build.kernel_set import load_kernel_set
from tests.lab.farm import write_lab
from tests.programs import GCC, need
from tests.stand_ins.uboot import M4RCR, Uboot
from tests.verify.faulty import faulty_kernel_set, product_of
from tests.virtual.served import serve_twin

LINUX = Path(__file__).parents[1] / "stand_ins/linux.py"


@pytest.fixture(scope="module")
def served():
    with serve_twin("evkmimx8mq") as twin:
        yield twin


@pytest.fixture
def twin(served):
    served.remote().set_power(False)
    served.remote().set_power(True)
    return served


@pytest.fixture
def board(tmp_path, twin):
    def write(kind, settings=""):
        path = tmp_path / "desk.toml"
        path.write_text(
            f"extends = 'evkmimx8mq'\nlink.port = '{twin.port}'\n"
            f"[loader]\nkind = '{kind}'\nemulated = true\n{settings}"
        )
        return path

    return write


@pytest.fixture
def uboot(twin):
    with closing(Uboot(twin.remote())) as stand_in:
        yield stand_in


@pytest.fixture
def by_uboot(board, uboot):
    return lambda settings="": board("uboot", f"console = '{uboot.console}'\n{settings}")


@pytest.fixture
def by_linux(tmp_path, board, twin):
    root = tmp_path / "it's a $board"
    (root / "firmware").mkdir(parents=True)
    (root / "remoteproc").mkdir()

    def write(settings="host = 'root@evk'", devices=1):
        for number in range(devices):
            device = root / f"remoteproc/remoteproc{number}"
            device.mkdir()
            (device / "state").write_text("offline\n")
        ssh = ", ".join(f'"{word}"' for word in (sys.executable, LINUX, root, twin.control, "ssh"))
        folders = f'firmware = "{root}/firmware"\ndevices = "{root}/remoteproc"'
        return board("remoteproc", f"command = [{ssh}]\n{folders}\n{settings}")

    return write


@pytest.fixture
def kernels(tmp_path):
    return lambda fault="NONE": faulty_kernel_set(tmp_path, fault)


def assert_refused(board, kernels, words):
    with pytest.raises(HarnessError, match=words), connect(board, kernels):
        pass


@pytest.mark.parametrize(
    "loader",
    ["kind = 'running'", "kind = 'uboot', console = 'a'", "kind = 'remoteproc', host = 'a'"],
)
def test_the_loader_does_not_change_the_image(tmp_path, kernels, loader):
    path = tmp_path / "other.toml"
    path.write_text(f"extends = 'evkmimx8mq'\nloader = {{ {loader} }}")
    boards = map(load_board, (path, "evkmimx8mq"))
    ours, theirs = (build_image(each, load_kernel_set(kernels(), each)) for each in boards)
    assert ours.elf.read_bytes() == theirs.elf.read_bytes()


@pytest.mark.parametrize("toolchain", ["zig", "gcc"])
def test_loading_the_elf_writes_every_byte_of_the_binary(tmp_path, toolchain):
    need(*[GCC] * (toolchain == "gcc"))
    (tmp_path / "data.c").write_text(
        "volatile int count = 7;\n__attribute__((constructor)) static void up(void) { count++; }"
    )
    (tmp_path / "set.toml").write_text(f"sources = ['data.c']\ntoolchain = '{toolchain}'")
    evk = load_board("evkmimx8mq")
    image = build_image(evk, load_kernel_set(tmp_path / "set.toml", evk))
    memory = bytearray(b"\xa5" * len(image.binary))
    with ELFFile.load_from_path(image.elf) as elf:
        for segment in elf.iter_segments("PT_LOAD"):
            offset, data = segment["p_paddr"] - image.start, segment.data()
            memory[offset : offset + len(data)] = data
    assert memory == image.binary


@pytest.mark.parametrize("route", ["by_uboot", "by_linux"])
def test_a_running_image_is_replaced(request, twin, kernels, route):
    board = request.getfixturevalue(route)()
    with connect(board, kernels("CRASH")) as device, pytest.raises(Mismatch):
        device.run(product_of(8))
    with connect(board, kernels()) as device:
        device.check(product_of(8))
        assert device.emulated
    assert twin.remote().read(M4RCR, 4)[0] & 0xF0 == 0xA0, "the watchdog's bits must be kept"


def test_uboot_gets_refused_blocks_again_and_an_image_only_once(by_uboot, uboot, kernels):
    uboot.blocks_to_refuse = 2
    for _ in range(2):
        with connect(by_uboot(), kernels()) as device:
            device.check(product_of(8))
    assert uboot.blocks_to_refuse == 0
    assert (uboot.commands.count("loady"), uboot.commands.count("bootaux")) == (1, 2)


def test_each_unit_of_a_lab_is_started_from_its_own_console(tmp_path, board, twin, uboot, kernels):
    desk = board("uboot", f"console = '{tmp_path / 'absent'}'")
    ours = {"name": "a", "board": "desk", "port": twin.port}
    other = {"name": "b", "board": "desk", "port": str(tmp_path / "b"), "console": "b"}
    with pytest.raises(HarnessError, match="Give each its own `console`"):
        connect(desk, kernels(), lab=write_lab(tmp_path, ours, other)).__enter__()
    lab = write_lab(tmp_path, ours | {"console": uboot.console}, other)
    with connect(desk, kernels(), lab=lab) as device:
        device.check(product_of(8))
        assert device.target.unit == "a"


@pytest.mark.parametrize("route", ["by_uboot", "by_linux"])
def test_the_console_or_host_of_a_board_in_use_is_locked(request, tmp_path, kernels, route):
    board = request.getfixturevalue(route)()
    with connect(board, kernels()), pytest.raises(HarnessError, match="This process is using"):
        connect(board, kernels(), port=str(tmp_path / "another")).__enter__()


def test_already_up_is_not_taken_for_success(by_uboot, uboot, kernels):
    with connect(by_uboot(), kernels()):
        uboot.locked = True
    assert_refused(by_uboot(), kernels(), "^load: .*already up.*Power-cycle")


@pytest.mark.parametrize("command", ["loady", "crc32", "bootaux"])
def test_a_command_that_uboot_lacks_is_named(by_uboot, uboot, kernels, command):
    uboot.missing = {command}
    assert_refused(by_uboot(), kernels(), f"^load: .*Unknown command '{command}'")


def test_nothing_is_typed_at_a_console_that_shows_another_prompt(by_uboot, uboot, kernels):
    assert_refused(by_uboot("prompt = 'mine# '\ntimeout = 0.3"), kernels(), "No U-Boot prompt")
    assert not uboot.commands


@pytest.mark.parametrize(
    ("settings", "devices", "words"),
    [
        ("host = 'nobody@evk'", 1, "ssh nobody@evk.*Permission denied"),
        ("host = '-oProxyCommand=x'", 1, "Permission denied"),
        ("host = 'root@evk'", 0, "device tree"),
        ("host = 'root@evk'", 2, "Choose with loader.device"),
        ("host = 'root@evk'\ndevice = 'remoteproc7'", 2, "There is no .*remoteproc7"),
    ],
)
def test_remoteproc_says_what_is_wrong(by_linux, kernels, settings, devices, words):
    assert_refused(by_linux(settings, devices), kernels(), f"(?s)^load: .*{words}")


def test_a_board_started_by_hand_survives_a_hang_and_must_run_our_image(by_uboot, board, kernels):
    with connect(by_uboot(), kernels("HANG")):
        pass
    with connect(board("running"), kernels("HANG")) as device:
        with pytest.raises(Mismatch, match="stopped in spin_forever"):
            device.run(product_of(8))
        device.check(product_of(4))
    assert_refused(board("running"), kernels(), "^handshake: The board runs image .* Load .*elf")


def test_a_memory_link_is_refused(tmp_path):
    (tmp_path / "a.toml").write_text("extends = 'virtual-m4'\nloader.kind = 'running'")
    assert_refused(tmp_path / "a.toml", "reference", 'needs link.kind = "serial"')
