import numpy as np

from harness import Case, Tensor

PROBE = Case("reshape", Tensor(np.int32([7])), shape=(1,))


def answering(expression, preamble=""):
    """A kernel whose output for PROBE is a C expression of x, which is 7."""
    return f"""
#include "kernel_harness.h"
{preamble}
static kh_status answer(const kh_case *c)
{{
    const int32_t x = *(const int32_t *)c->inputs[0].data;
    *(int32_t *)c->output->data = (int32_t)({expression});
    return KH_OK;
}}
KH_KERNEL(reshape, KH_TYPE(INT32), answer);
"""
