"""The golden model against answers recorded from the runtimes, and the boards against both."""

from typing import NamedTuple

import numpy as np
import pytest

import harness
from harness import Case, golden, read_tflite
from harness.ops.binary import Binary
from tests.oracles import agrees, departs_from_tflm, has_kernel


class Record(NamedTuple):
    name: str
    case: Case
    #: By profile.
    answers: dict


@pytest.fixture(scope="module")
def records(reference_data):
    with np.load(reference_data / "oracle-cases-tflm-2021.npz") as file:
        older = dict(file)

    def record(name):
        model = read_tflite(reference_data / "oracle-cases" / f"{name}.tflite")
        (case,) = model.cases(*model.inputs_for())
        with np.load(model.path.with_suffix(".npz")) as file:
            answers = {runtime: file[runtime] for runtime in ("tflm", "litert") if runtime in file}
        # What TFLite Micro lacks or gets wrong, its profiles do as LiteRT does.
        if departs_from_tflm(case) or not has_kernel("tflm", case.op, case.dtype):
            answers["tflm"] = answers["litert"]
        if "tflm" in answers:
            answers["tflm-2021"] = older.get(name, answers["tflm"])
        return Record(name, case, answers)

    names = sorted(path.stem for path in (reference_data / "oracle-cases").glob("*.tflite"))
    assert older.keys() <= set(names)
    return list(map(record, names))


@pytest.mark.parametrize("profile", ["tflm", "tflm-2021", "litert"])
def test_golden_equals_the_recorded_answers(records, profile):
    answered = [record for record in records if profile in record.answers]
    # LiteRT aborts on, or refuses, three int16 additions with power-of-two scales.
    assert len(answered) == (468 if profile == "litert" else 471)
    assert not [
        name
        for name, case, answers in answered
        if not agrees(case, answers[profile], golden(case, profile))
    ]


def test_virtual_m4_equals_golden(records, m4):
    check_every_one(m4, [record.case for record in records])


def test_the_twin_equals_golden_on_the_elementwise_cases(records):
    cases = [record.case for record in records if isinstance(record.case.operator, Binary)]
    assert len(cases) == 291
    with harness.connect("virtual-evkmimx8mq") as device:
        check_every_one(device, cases)


def check_every_one(device, cases):
    declined = device.ledger.declined.total()
    device.check_all(cases)
    assert device.ledger.declined.total() == declined
