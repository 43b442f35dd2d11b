import json
import random

import numpy as np
import pytest

from harness import Case, Quant, Tensor
from harness.errors import FileError
from harness.formats import saved
from harness.formats.saved import SUFFIX, load_case, save_case
from tests.formats.samples import OPERATORS, int4_case, odd_floats, sample_cases


@pytest.fixture
def path(tmp_path):
    return tmp_path / f"a failure{SUFFIX}"


def write_version_1(path, **changes):
    """Never change this to suit the code: files like it are in users' repositories."""
    header = {
        "version": 1,
        "op": "fully_connected",
        "inputs": [
            {"type": "int8", "zero_point": -3},
            {"type": "int4", "zero_point": 0},
            {"type": "int32", "zero_point": None},
        ],
        "output_zero_point": 2,
        "attributes": {"activation": "relu6"},
        "notes": {"board": "virtual-m4", "seed": 7},
    }
    arrays = {
        "input_0": np.int8([[10, -20, 30]]),
        "scale_0": np.float32(0.5),
        "input_1": np.int8([[-8, 7, 0], [1, -1, 2]]),
        "scale_1": np.float32([0.25, 0.125]),
        "input_2": np.int32([5, -6]),
        "output_scale": np.float32(0.7),
    }
    for name, value in changes.items():
        (header if name in header else arrays)[name] = value
    np.savez(path, case=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return path


def test_version_1_still_opens(path):
    case, notes = load_case(write_version_1(path))
    assert notes == {"board": "virtual-m4", "seed": 7}
    assert case == Case(
        "fully_connected",
        Tensor(np.int8([[10, -20, 30]]), Quant(0.5, -3)),
        Tensor(np.int8([[-8, 7, 0], [1, -1, 2]]), Quant([0.25, 0.125]), bits=4),
        Tensor(np.int32([5, -6])),
        output=Quant(0.7, 2),
        activation="relu6",
    )


@pytest.mark.parametrize("op", OPERATORS)
def test_a_saved_case_loads(op, path):
    for case in sample_cases(op, 1):
        save_case(path, case, {"fault": "wrong value ≠", "seed": 1 << 63})
        assert load_case(path) == (case, {"fault": "wrong value ≠", "seed": 1 << 63})


def test_every_bit_survives(path):
    floats = Tensor(odd_floats())
    tiny = Tensor(np.int8(1), Quant(np.finfo(np.float32).smallest_subnormal))
    for case in (Case("maximum", floats, floats), Case("maximum", tiny, tiny), int4_case()):
        save_case(path, case, {})
        assert load_case(path) == (case, {})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 2, "inputs": "something new"}, "version 2.*Upgrade"),
        ({"op": "fully_conected"}, "Did you mean"),
        ({"attributes": {"output": 1}}, "not an attribute"),
        ({"inputs": 3}, "valid case"),
        ({"input_0": np.int16([[10, -20, 30]])}, "valid case"),
        ({"input_0": np.array([{}])}, "pickled"),
        ({"scale_0": np.float32("nan")}, "scale"),
    ],
)
def test_files_that_hold_no_case(path, changes, words):
    with pytest.raises(FileError, match=words):
        load_case(write_version_1(path, **changes))


def test_other_arrays_are_not_a_case(path):
    np.savez(path, input_0=np.int8([1]))
    with pytest.raises(FileError, match="not a saved case"):
        load_case(path)


def test_a_compressed_header_cannot_grow_past_the_limit(path):
    np.savez_compressed(path, case=np.zeros(saved.MAX_HEADER_BYTES + 1, np.uint8))
    with pytest.raises(FileError, match="limit"):
        load_case(path)


def test_damage_is_refused_or_harmless(path):
    case, draw, refused = int4_case(), random.Random(2), 0
    save_case(path, case, {})
    content = path.read_bytes()
    for _ in range(400):
        mutant = bytearray(content)
        mutant[draw.randrange(len(mutant))] ^= 1 << draw.randrange(8)
        path.write_bytes(mutant[: draw.choice((None, None, draw.randrange(len(mutant))))])
        try:
            assert load_case(path) == (case, {})
        except FileError:
            refused += 1
    assert refused > 200


def test_a_failed_save_leaves_the_old_file_and_no_draft(path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    before = write_version_1(path).read_bytes()
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(FileError, match="No space left"):
        save_case(path, int4_case(), {})
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before


def test_what_could_not_be_loaded_is_not_saved(path):
    for notes in ({"log": "x" * saved.MAX_HEADER_BYTES}, {"ratio": 0.5}):
        with pytest.raises(FileError, match="notes"):
            save_case(path, int4_case(), notes)
    assert not path.exists()


def test_plain_numpy_opens_the_file(tmp_path):
    path = tmp_path / "new folder" / f"x{SUFFIX}"
    save_case(path, int4_case(), {})
    with np.load(path, allow_pickle=False) as file:
        assert json.loads(file["case"].tobytes())["op"] == "fully_connected"
        assert file["input_0"].tolist() == [[10, -20, 30]]
