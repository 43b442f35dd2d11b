import subprocess

import pytest

from harness.build.generated import kernel_headers
from harness.build.kernel_set import KernelSet
from harness.errors import BuildError
from harness.paths import FIRMWARE
from tests.build.kernels import answering

SETTINGS = 'sources = ["k.c"]\narchives = ["libk.a"]\n'
#: A float and a struct of enums cross between the runner's side and the archive's.
DECLARATIONS = (
    "typedef enum { A, B } e; typedef struct { e a, b; } s; int scaled(float, const s *);"
)
MEMBER = "a_name_of_over_sixteen_letters.c"
LIBRARY = {MEMBER: DECLARATIONS + "int scaled(float x, const s *p) { return x * 2 + p->b; }"}
CALLER = {"k.c": answering("scaled(x + 0.5f, &(s){A, B})", DECLARATIONS)}


def test_each_board_gets_its_own_archive(project, toolchain):
    settings = 'sources = ["k.c"]\narchives = ["{board}/{cpu}.a"]'
    project.write(CALLER | {"kernels.toml": settings})
    for board, cpu in [("virtual-m0", "cortex-m0"), ("virtual-m4", "cortex-m4")]:
        project.archive(f"{board}/{cpu}.a", LIBRARY, board, toolchain=toolchain)
        assert project.answer(board) == 16


def test_a_rebuilt_archive_is_linked_again(project, compiled):
    project.write({"kernels.toml": SETTINGS, "k.c": answering("f()", "int f(void);")})
    for value in (1, 2):
        compiled.clear()
        project.archive("libk.a", {"f.c": f"int f(void) {{ return {value}; }}"})
        assert project.answer() == value
    assert not compiled


def test_archives_may_register_kernels_and_need_one_another(project, toolchain):
    settings = f'archives = ["liba.a", "libb.a", "libc.a"]\ntoolchain = "{toolchain}"'
    project.write({"kernels.toml": settings, "k.c": ""})
    project.archive("liba.a", {"a.c": "int a(void) { return 42; }"})
    project.archive("libb.a", {"b.c": "int a(void); int b(void) { return a(); }"})
    project.write(kernel_headers(KernelSet(name="any")))
    headers = [f"-I{FIRMWARE / 'include'}", "-I."]
    members = {
        "k.c": answering("c_()", "int c_(void);"),
        "c.c": "int b(void); int c_(void) { return b(); }",
    }
    project.archive("libc.a", members, flags=headers)
    assert project.answer() == 42


@pytest.mark.parametrize(
    ("built_for", "flags", "board", "complaint"),
    [
        ("virtual-m4", [], "virtual-m0", "wrong CPU: Armv7E-M, and a cortex-m0 is Armv6-M"),
        ("corstone300-qemu", [], "virtual-m4", "wrong CPU: Armv8.1-M"),
        ("virtual-m4", [], "virtual-m33", "wrong CPU: Armv7E-M.*allow_older_cpu"),
        ("virtual-m7", [], "virtual-m4", "wrong CPU: its FPU is FPv5"),
        ("virtual-m4", ["-mfloat-abi=softfp"], "virtual-m4", "wrong float ABI, soft"),
        ("virtual-m4", ["-fno-short-enums"], "virtual-m4", "wrong enum size, 32 bits"),
    ],
)
def test_a_misfit_is_refused_by_name(project, toolchain, built_for, flags, board, complaint):
    project.write(CALLER | {"kernels.toml": SETTINGS})
    project.archive("libk.a", LIBRARY, built_for, flags, toolchain)
    with pytest.raises(
        BuildError, match=rf"libk\.a cannot be used on {board}: {MEMBER}.*{complaint}"
    ):
        project.build(board)


@pytest.mark.parametrize(
    ("built_for", "flags", "setting", "complaint"),
    [
        ("virtual-m4", ["-mfloat-abi=softfp"], 'float_abi = "soft"', "float ABI, hard"),
        ("virtual-m0", [], 'float_abi = "soft"\nallow_older_cpu = true', "float ABI, hard"),
        ("virtual-m4", ["-fno-short-enums"], 'cflags = ["-fno-short-enums"]', "enum size, short"),
    ],
)
def test_the_kernel_set_can_follow_the_archive(project, built_for, flags, setting, complaint):
    project.write(CALLER | {"kernels.toml": SETTINGS + setting})
    project.archive("libk.a", LIBRARY, built_for, flags)
    assert project.answer() == 16
    project.archive("libk.a", LIBRARY)
    with pytest.raises(BuildError, match=complaint):
        project.build()


def test_what_is_not_an_arm_archive_is_refused(project):
    project.write(CALLER | {"kernels.toml": SETTINGS})
    archive = project.folder / "libk.a"
    project.archive("libk.a", LIBRARY)
    good = archive.read_bytes()
    x86 = good.replace(b"\x01\x00\x28\x00\x01\x00\x00\x00", b"\x01\x00\x03\x00\x01\x00\x00\x00", 1)
    for data, complaint in [
        (b"", "not an archive"),
        (good[:-100], "damaged or cut short"),
        (good.replace(b"\x7fELF", b"BC\xc0\xde"), "not an ELF object"),
        (good.replace(b"!<arch>", b"!<thin>"), "thin archive"),
        (x86, "wrong CPU, x86"),
    ]:
        archive.write_bytes(data)
        with pytest.raises(BuildError, match=rf"libk\.a.*{complaint}"):
            project.build()


def test_an_archive_for_link_time_optimization_is_refused(project, toolchain):
    project.write(CALLER | {"kernels.toml": SETTINGS})
    project.archive("libk.a", LIBRARY, flags=["-flto"], toolchain=toolchain)
    with pytest.raises(BuildError, match=rf"{MEMBER}.*without -flto"):
        project.build()


def test_a_bsd_archive_is_read(project):
    project.write(CALLER | {"kernels.toml": SETTINGS})
    project.archive("gnu.a", LIBRARY)
    subprocess.run(
        [project.zig, "ar", "--format=bsd", "rcs", "libk.a", f"{MEMBER}.o"],
        cwd=project.folder,
        check=True,
    )
    assert project.answer() == 16
    with pytest.raises(BuildError, match=rf"{MEMBER}\.o is for the wrong CPU"):
        project.build("virtual-m0")
