import subprocess

import pytest

import harness
from harness.boards.files import load_board
from harness.build import objects
from harness.build.firmware import build_image
from harness.build.kernel_set import load_kernel_set
from harness.build.toolchains import find_toolchain
from tests.build.kernels import PROBE
from tests.programs import GCC, need


class Project:
    """A user's folder, with a name that would trip a careless build."""

    def __init__(self, folder):
        self.folder = folder
        self.kernels = folder / "kernels.toml"
        self.zig = find_toolchain("zig", load_board("virtual-m4")).command[0]

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(text.encode())

    def archive(self, name, members, board="virtual-m4", flags=(), toolchain="zig"):
        """Built as for that board. zig is the archiver."""
        tools = find_toolchain(toolchain, load_board(board))
        self.write(members)
        for source in members:
            command = [*tools.command, *tools.compile_flags, "-O2", *flags, "-c", source]
            subprocess.run([*command, "-o", f"{source}.o"], cwd=self.folder, check=True)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        made = [f"{source}.o" for source in members]
        subprocess.run([self.zig, "ar", "rcs", name, *made], cwd=self.folder, check=True)

    def build(self, board="virtual-m4"):
        board = load_board(board)
        return build_image(board, load_kernel_set(self.kernels, board))

    def answer(self, board="virtual-m4"):
        """What the kernel that `answering` made gives on the target."""
        with harness.connect(board, self.kernels) as device:
            return int(device.run(PROBE).output[0])


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my kérnels #1 [$v] 50%, b")


@pytest.fixture
def compiled(monkeypatch):
    """The names of the sources that the compiler is run on."""
    names, run = [], objects.run

    def recording(command, folder):
        names.append(command[command.index("-c") + 1].rpartition("/")[2])
        return run(command, folder)

    monkeypatch.setattr(objects, "run", recording)
    return names


@pytest.fixture(params=["zig", "gcc"])
def toolchain(request):
    if request.param == "gcc":
        need(GCC)
    return request.param
