import numpy as np
import pytest

from harness import HarnessError, define_operator, exhaustive, generate, golden
from harness.operators import all_operators


@pytest.mark.parametrize("part", [slice(1, 3), slice(None, None, -2), slice(4, 4), slice(-2, 99)])
def test_generated_cases_slice_as_a_list_does(part):
    cases = generate("add", "int8", 7)
    assert cases[part] == list(cases)[part]


def test_only_a_case_can_be_made_exhaustive():
    with pytest.raises(HarnessError, match="Expected a Case, not a str"):
        exhaustive("add")


def test_a_users_model_need_not_broadcast(request):
    @define_operator("larger", types=["int8"], inputs=["a", "b"], pointwise=True)
    def larger(case):
        a, b = (tensor.data for tensor in case.inputs)
        return np.int8(list(map(max, a.flat, b.flat, strict=True))).reshape(a.shape)

    request.addfinalizer(lambda: all_operators().pop("larger"))
    case = exhaustive(generate("larger", "int8")[0])
    assert np.array_equal(golden(case), np.maximum(*(tensor.data for tensor in case.inputs)))
