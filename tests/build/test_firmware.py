import os
import subprocess
import sys

import pytest

import harness
from harness.build import objects
from harness.errors import BuildError
from tests.build.kernels import PROBE, answering

ONE_SOURCE = {"kernels.toml": 'sources = ["k.c"]'}


def test_an_edit_rebuilds_just_what_read_the_file(project, compiled, toolchain):
    project.write(
        {
            "kernels.toml": f'sources = ["*.c"]\ninclude = ["inc"]\ntoolchain = "{toolchain}"',
            "k.c": answering("x + STEP + other()", '#include "sub/step.h"\nint other(void);'),
            "other.c": "int other(void) { return 100; }",
            "inc/sub/step.h": "#define STEP 1",
        }
    )

    def after(edits):
        compiled.clear()
        project.write(edits)
        return project.answer(), sorted(compiled)

    assert project.answer() == 108
    assert after({"unrelated.h": "", "inc/unrelated.h": ""}) == (108, [])
    assert after({"other.c": "int other(void) { return 200; }"}) == (208, ["other.c"])
    assert after({"inc/sub/step.h": "#define STEP 2"}) == (209, ["k.c"])
    assert after({"inc/sub/step.h": "#define STEP 1"}) == (208, [])
    assert after({"sub/step.h": "#define STEP 3"}) == (210, ["k.c"])  # it hides the other
    (project.folder / "sub/step.h").unlink()
    assert project.answer() == 208


def test_an_edit_counts_though_size_and_time_are_as_before(project):
    project.write(ONE_SOURCE | {"k.c": answering("N", '#include "n.h"')})
    for answer in (1, 2):
        project.write({"n.h": f"#define N {answer}"})
        os.utime(project.folder / "n.h", (1e9, 1e9))
        assert project.answer() == answer


@pytest.mark.parametrize("moment", ["before", "after"])
def test_an_edit_during_a_build_does_not_poison_the_cache(project, monkeypatch, moment):
    project.write(ONE_SOURCE | {"k.c": answering("0")})
    project.build()
    project.write({"k.c": answering("1")})
    run, edits = objects.run, [{"k.c": answering("2")}]

    def edit(now):
        if now == moment and edits:
            project.write(edits.pop())

    def racing(command, folder):
        edit("before")
        run(command, folder)
        edit("after")

    monkeypatch.setattr(objects, "run", racing)
    assert project.answer() == 2
    project.write({"k.c": answering("1")})
    assert project.answer() == 1


def test_builds_at_the_same_time_agree(project):
    project.write(ONE_SOURCE | {"k.c": answering(f"{os.getpid()}")})
    command = [sys.executable, "-c", "from harness.cli import main; raise SystemExit(main())"]
    command += ["build", "--board", "virtual-m4", "--kernels", str(project.kernels), "--output"]
    outputs = [project.folder / f"out{n}" for n in range(3)]
    builds = [subprocess.Popen([*command, output]) for output in outputs]
    assert [build.wait() for build in builds] == [0, 0, 0]
    assert {(output / "virtual-m4.bin").read_bytes() for output in outputs} == {
        project.build().binary
    }


def test_a_damaged_image_is_built_again(project):
    project.write(ONE_SOURCE | {"k.c": answering("5")})
    image = project.build()
    image.bin.write_bytes(image.binary[:100])
    assert project.answer() == 5
    image.elf.unlink()
    assert project.build().elf.exists()


def test_a_cache_that_cannot_be_written_is_named(project, monkeypatch):
    project.write(ONE_SOURCE | {"k.c": answering("x")})
    monkeypatch.setenv("KERNEL_HARNESS_CACHE", str(project.kernels / "cache"))
    with pytest.raises(BuildError, match="KERNEL_HARNESS_CACHE"):
        project.build()


def test_compiler_and_linker_errors_come_whole_and_once(project, toolchain):
    settings = f'sources = ["k.c"]\ntoolchain = "{toolchain}"'
    project.write({"kernels.toml": settings, "k.c": answering("first_typo + second_typo")})
    with pytest.raises(BuildError, match=r"k\.c does not compile") as caught:
        project.build()
    errors = [line for line in str(caught.value).splitlines() if "error:" in line]
    assert ["first_typo" in errors[0], "second_typo" in errors[1], len(errors)] == [True, True, 2]
    assert f"{project.folder / 'k.c'}:7:" in errors[0]

    project.write({"k.c": answering("absent(x)", "int absent(int);")})
    with pytest.raises(BuildError, match="does not link") as caught:
        project.build()
    assert str(caught.value).count("absent") == 1


def test_an_image_that_does_not_fit_says_by_how_much(project, toolchain):
    source = answering("table[x]", "const char table[1200000] = {1};")
    project.write({"kernels.toml": f'sources = ["k.c"]\ntoolchain = "{toolchain}"', "k.c": source})
    with pytest.raises(BuildError, match=r"needs 1,2\d\d,\d+ bytes of code .* has 1,048,576"):
        project.build()


def test_c_and_cxx_and_assembly_link_together(project, toolchain):
    project.write(
        {
            "kernels.toml": f"""
                sources = ["k.cpp", "c.c", "twice.s", "thrice.S"]
                cflags = ["-std=c11", "-std=c++17", "-Iinc"]
                defines = {{ Offset = "(1 + 1)" }}
                toolchain = "{toolchain}"
            """,
            "k.cpp": answering(
                "early.get() + from_c() + twice(x) + thrice(x)",
                """#include <string.h>
                extern "C" { int from_c(void), twice(int), thrice(int); }
                volatile int seed = 1000;
                struct Early {
                    int value = seed;
                    virtual int get() { return value; }
                    ~Early() { seed = 0; }
                } early;""",
            ),
            "c.c": '#include "hundred.h"\nint from_c(void) { return HUNDRED + Offset; }',
            "inc/hundred.h": "#define HUNDRED 100",
            "twice.s": ".syntax unified\n.global twice\n.thumb_func\ntwice: lsls r0, #1\nbx lr\n",
            "thrice.S": ".syntax unified\n.global thrice\n.thumb_func\n"
            "thrice: add r0, r0, r0, lsl #1\nbx lr\n",
        }
    )
    assert project.answer() == 1000 + 102 + 14 + 21


def test_the_common_library_headers_work(project, toolchain):
    names = [
        "assert",
        "float",
        "inttypes",
        "limits",
        "math",
        "stdbool",
        "stdint",
        "stdio",
        "stdlib",
        "string",
    ]
    preamble = "".join(f"#include <{name}.h>\n" for name in names)
    preamble += """
        static int32_t library(int32_t x) {
            int exponent;
            printf("x is %" PRId32 "\\n", x);
            printf("plain\\n");
            assert(x == 7);
            double sum = frexp(x, &exponent) * 8 + lroundf(x / 2.0f) + abs(-x) + floorf(expf(x));
            return sum + exponent + fmaxf(x, 10) + round(sqrt(x * 7)) + llround(log2(x + 1));
        }"""
    settings = f'sources = ["k.c"]\ntoolchain = "{toolchain}"'
    project.write({"kernels.toml": settings, "k.c": answering("library(x)", preamble)})
    with harness.connect("virtual-m4", project.kernels) as device:
        result = device.run(PROBE)
        assert result.output[0] == 7 + 4 + 7 + 1096 + 3 + 10 + 7 + 3
        assert result.log == "x is 7\nplain\n"
        other = PROBE.replace([PROBE.inputs[0].with_data(PROBE.inputs[0].data + 1)])
        with pytest.raises(harness.Mismatch, match=r"(?s)aborted in .*k\.c:\d+.*x == 7"):
            device.run(other)
