import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from harness import golden
from harness.errors import FileError
from harness.operators import all_operators
from harness.report.cost_cases import cost_case, fingerprint
from harness.report.costs import find_like, load_baseline, regressions, save_baseline
from harness.report.records import Measurement

BOTH = ("-k", "planned and (maximum or reshape) and int8 and not uint8")
ONE = ("-k", "planned and maximum and int8 and not uint8")
#: Every later release must open this. Never change it.
VERSION_1 = """{"format": "kernel-harness-costs", "version": 1, "costs": [
    {"board": "b", "cpu": "cortex-m4", "kernels": "k", "op": "add", "dtype": "int8",
     "case": "5d03e60f", "shapes": "[1]", "unit": "cycles", "count": 1000, "stack_bytes": 200}]}"""
ADD = Measurement("b", "cortex-m4", "k", "add", "int8", "5d03e60f", "[1]", "cycles", 1000, 200)


def test_the_life_of_a_baseline(project):
    assert project.run("--cost-save=costs.json", *BOTH).returncode == 0
    maximum, reshape = saved = project.json("costs.json")["costs"]
    assert maximum["unit"] == "instructions" and maximum["count"] > 512 > maximum["stack_bytes"]

    compare = ("--cost-baseline=costs.json", "--cost-save=costs.json", "--kernel-report=out")
    result = project.run(*compare, *BOTH, "--case-seed=5", "--cost-threshold=0", slow=True)
    assert result.returncode == 1 and "2 compared with costs.json, 1 regressed" in result.stdout
    assert f"instructions, up from {maximum['count']:,}" in result.stdout
    assert project.page().cell("maximum int8")["class"] == "cell costlier"
    assert project.json("costs.json")["costs"] == saved

    assert project.run("--cost-save=costs.json", *ONE, slow=True).returncode == 0
    slower, kept = project.json("costs.json")["costs"]
    assert slower["count"] > 2 * maximum["count"] and kept == reshape


def test_a_baseline_with_nothing_to_compare_fails_the_run(project):
    project.write("costs.json", VERSION_1)
    result = project.run("--cost-baseline=costs.json", "--kernel-report=out", *ONE)
    report = project.json()
    assert (result.returncode, report["status"]) == (1, "failed")
    assert "No cost on virtual-m4 was compared" in report["objections"][0]


@pytest.mark.parametrize("field", ["board", "cpu", "unit", "op", "dtype", "case"])
def test_unlike_things_are_never_compared(field):
    assert find_like([ADD], replace(ADD, count=1)) == ADD
    assert find_like([ADD], replace(ADD, **{field: "other"})) is None


def test_kernel_sets_are_told_apart_if_there_are_several():
    second, third = replace(ADD, kernels="second"), replace(ADD, kernels="third")
    assert find_like([ADD], third) == ADD
    assert find_like([ADD, second], second) == second
    assert find_like([ADD, second], third) is None


def test_threshold():
    assert regressions(replace(ADD, count=1050, stack_bytes=210), ADD, 5) == []
    assert regressions(replace(ADD, count=1051, stack_bytes=212), ADD, 5) == [
        "1,051 cycles, up from 1,000 (+5.1%)",
        "212 bytes of stack, up from 200 (+6.0%)",
    ]
    assert regressions(ADD, replace(ADD, stack_bytes=0), 5) == ["200 bytes of stack, up from 0"]
    interrupted = replace(ADD, count=2_000_000)
    assert regressions(replace(interrupted, stack_bytes=308), interrupted, 0) == []


def test_version_1_opens_as_windows_saves_it(tmp_path):
    (tmp_path / "costs.json").write_text(VERSION_1, "utf-8-sig", newline="\r\n")
    assert load_baseline(tmp_path / "costs.json") == [ADD]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "notes",
        '{"format": "kernel-harness-report", "version": 1}',
        VERSION_1.replace('"version": 1', '"version": 2'),
        VERSION_1.replace("1000", '"many"'),
    ],
)
def test_another_file_is_never_overwritten(tmp_path, text):
    path = tmp_path / "costs.json"
    path.write_text(text)
    with pytest.raises(FileError, match="cost baseline"):
        save_baseline(path, [ADD])
    assert path.read_text() == text


def test_saving_at_the_same_time_loses_nothing(tmp_path):
    path, entries = tmp_path / "new" / "costs.json", [replace(ADD, board=name) for name in "abcdef"]
    with ThreadPoolExecutor(len(entries)) as pool:
        list(pool.map(lambda entry: save_baseline(path, [entry]), entries))
    assert load_baseline(path) == entries


def test_cost_cases_are_defined_and_never_change():
    """Changing one makes its entry useless in every user's baseline."""
    cases = [
        cost_case(name, dtype)
        for name, operator in sorted(all_operators().items())
        if type(operator).__module__ != "harness.ops.custom"
        for dtype in operator.types
    ]
    for case in cases:
        assert len(set(golden(case).ravel().tolist())) > 1 or "equal" in case.op, case
    assert zlib.crc32(" ".join(map(fingerprint, cases)).encode()) == 1517178967
