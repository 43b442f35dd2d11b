"""Damaged, foreign and oversized models."""

import random
import tracemalloc
from collections import Counter

import pytest

from harness import Case, read_tflite
from harness.errors import FileError
from harness.formats import tflite_graph
from harness.formats.files import MAX_FILE_BYTES
from harness.formats.tflite_writer import to_tflite
from tests.formats.samples import OPERATORS, chain, network, sample_cases


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a TFLite model"),
        (b"\x89PNG\r\n\x1a\n" + bytes(100), "not a TFLite model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\xff\xff\xff\xffTFL3" + bytes(100), "damaged"),
    ],
)
def test_foreign_files(path, content, words):
    path.write_bytes(content)
    with pytest.raises(FileError, match=words):
        read_tflite(path)


def test_paths_that_name_no_file(path):
    for wrong, words in [(path, "Cannot read"), (path.parent, "not a file"), (b"TFL3", "path")]:
        with pytest.raises(FileError, match=words):
            read_tflite(wrong)


def test_a_file_past_the_limit_is_not_read(path):
    with chain().save(path).open("r+b") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(FileError, match="limit"):
        read_tflite(path)


def reshaped(shape):
    return lambda draft: setattr(draft.graph.tensors[0], "shape", shape)


def many_large_layers(draft):
    draft.graph.tensors[0].shape = [1 << 24]
    draft.graph.operators *= 10


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (reshaped([1 << 16, 1 << 16, 1 << 16, 1 << 16]), "elements in tensor 'x'"),
        (reshaped([0, 1 << 30, 1 << 30, 1 << 30]), "elements in tensor 'x'"),
        (reshaped([1] * 33), "dimensions"),
        (reshaped([-2, 3]), "damaged"),
        (many_large_layers, "all its layers"),
        (lambda draft: setattr(draft.graph.tensors[2], "shape", [4]), "too few"),
        (lambda draft: setattr(draft.graph.tensors[2], "buffer", 9), "damaged"),
        (lambda draft: setattr(draft.graph.operators[0], "opcodeIndex", 3), "damaged"),
        (lambda draft: setattr(draft.graph.operators[0], "outputs", [-1]), "damaged"),
        (lambda draft: draft.graph.operators.reverse(), "before"),
        (lambda draft: setattr(draft.graph.tensors[2], "buffer", 0), "'k'"),
        (lambda draft: draft.graph.operators.clear(), "no operators"),
        (lambda draft: draft.model.subgraphs.clear(), "damaged"),
        (lambda draft: setattr(draft.model, "version", 4), "schema version 4"),
    ],
)
def test_models_that_cannot_be_right(path, edit, words):
    draft = chain()
    edit(draft)
    with pytest.raises(FileError, match=words):
        read_tflite(draft.save(path))


@pytest.mark.parametrize("limit", ["MAX_TENSORS", "MAX_OPERATORS"])
def test_counts_past_the_limit(path, monkeypatch, limit):
    monkeypatch.setattr(tflite_graph, limit, 2)
    with pytest.raises(FileError, match="the limit is 2"):
        read_tflite(chain().save(path))


def test_every_truncation_is_refused(path):
    content = network().to_bytes()
    # The last bytes may be padding.
    for length in range(0, len(content) - 4, 3):
        path.write_bytes(content[:length])
        with pytest.raises(FileError):
            read_tflite(path)


def mutated(content, draw):
    mutant = bytearray(content)
    for _ in range(draw.choice((1, 1, 2, 5))):
        at = draw.randrange(len(mutant))
        if draw.random() < 0.5:
            mutant[at] = draw.choice((0, 1, 2, 127, 128, 255, mutant[at] ^ 1 << draw.randrange(8)))
        else:
            word = draw.choice((0, 1, 4, 1 << 20, (1 << 31) - 1, 1 << 31, (1 << 32) - 1))
            mutant[at & ~3 : (at & ~3) + 4] = word.to_bytes(4, "little")
    return mutant


@pytest.mark.filterwarnings("ignore:invalid value")  # numpy, on a signalling NaN
def test_fuzzed_models_are_refused_or_read(path):
    draw = random.Random(5)
    originals = [to_tflite(case) for op in OPERATORS for case in sample_cases(op, 1)[:2]]
    originals += [chain().to_bytes(), network().to_bytes()] * 5
    outcomes = Counter()
    for _ in range(1200):
        path.write_bytes(mutated(draw.choice(originals), draw))
        try:
            model = read_tflite(path)
        except FileError:
            outcomes["refused"] += 1
        else:
            steps = model.steps(model.inputs_for())
            outcomes["read" if all(isinstance(s, Case) for s in steps) else "not modelled"] += 1
    assert len(outcomes) == 3 and min(outcomes.values()) > 50


def test_no_wrong_length_makes_the_reader_allocate(path):
    content = chain().to_bytes()
    read_tflite(chain().save(path))
    refused = 0
    tracemalloc.start()
    try:
        for at in range(8, len(content), 4):
            path.write_bytes(content[:at] + b"\xff\xff\xff\x0f" + content[at + 4 :])
            try:
                read_tflite(path)
            except FileError:
                refused += 1
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert refused > 50 and peak < 4 << 20
