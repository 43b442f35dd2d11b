import pytest

from harness.boards.files import load_board
from harness.build.kernel_set import load_kernel_set
from harness.errors import FileError


def load(project, text, board="virtual-m4"):
    project.write({"kernels.toml": text, "src/a.c": "", "src/b.c": "", "src/a.h": ""})
    return load_kernel_set(project.kernels, load_board(board))


def test_a_file_as_windows_saves_it(project):
    text = '\ufeffAdapter = "CMSIS-NN"\r\nROUNDING = "Single"\r\nsources = [\'src\\a.c\']\r\n'
    kernels = load(project, text + "defines = { MixedCase = 1, On = true, Off = false }\r\n")
    assert (kernels.adapter, kernels.rounding) == ("cmsis-nn", "single")
    assert kernels.sources == (project.folder / "src/a.c",)
    assert [f"{name}={value}" for name, value in kernels.defines.items()] == [
        "MixedCase=1",
        "On=1",
        "Off=0",
    ]


def test_each_source_counts_once(project):
    kernels = load(project, 'sources = ["src/b.c", "src/*.c", "src/../src/a.c"]')
    assert [source.name for source in kernels.sources] == ["b.c", "a.c"]


def test_a_known_fault_may_be_of_some_cores_only(project):
    text = """
        adapter = "reference"
        [[known_faults]]
        op = "add"
        kind = "crash"
        when = "broadcast"
        boards = ["Cortex-M0"]
    """
    assert [len(load(project, text, b).known_faults) for b in ("virtual-m0", "virtual-m4")] == [
        1,
        0,
    ]


def fault(when, kind="crash"):
    return f'adapter = "reference"\n[[known_faults]]\nop = "add"\nkind = "{kind}"\nwhen = "{when}"'


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "names no kernels"),
        ('source = ["src/a.c"]', "Did you mean 'sources'"),
        ('sources = "src/a.c"', "Expected `array`.*sources"),
        ('sources = ["src/c.c"]', r"src/c\.c, which does not exist"),
        ('sources = ["src/*.cc"]', "does not exist"),
        ('sources = ["src/**.c"]', "a pattern like"),
        ('sources = ["src"]', "not a file"),
        ('sources = ["src/a.h"]', "folders of headers in `include`"),
        ('sources = ["~nobody-at-all/a.c"]', "does not exist"),
        ('archives = ["{cpu}/k.a"]', r"cortex-m4/k\.a, which does not exist"),
        ('sources = ["src/a.c"]\ninclude = ["src/a.h"]', "not a folder"),
        ('sources = ["src/a.c"]\ncflags = ["\\u0000"]', "NUL"),
        ('adapter = "cmsis_nn"', "Did you mean 'cmsis-nn'"),
        ('adapter = "reference"\nprofile = "tflite"', "Unknown profile"),
        ('adapter = "reference"\nalignment = 3', "alignment"),
        ("format = 2", "Upgrade"),
        ('format = "1"', "format is a number"),
        (fault("a.size > 1", "wrong"), "Did you mean 'wrong-value'"),
        (fault("a.sizes > 1"), "Did you mean 'size'"),
        (fault("stride == 2"), "Unknown name in a condition on add"),
        (fault("open('f')"), "may only compare"),
        (fault("a.size >"), "not an expression"),
    ],
)
def test_a_mistake_is_named(project, text, complaint):
    with pytest.raises(FileError, match=rf"kernels\.toml.*{complaint}"):
        load(project, text)
