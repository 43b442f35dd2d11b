#include "products.h"

/* Shapes line up at their last axis, so `back` counts from there, starting at 1. */
static int32_t extent(const kh_tensor *tensor, int32_t back)
{
    return tensor->shape[tensor->rank - back];
}

/* Where the matrix of `input` starts that meets matrix `batch` of the output. */
static int32_t matrix_start(int32_t batch, const kh_tensor *input, const kh_tensor *output)
{
    int32_t start = 0, stride = extent(input, 1) * extent(input, 2);
    for (int32_t back = 3; back <= input->rank; back++) {
        start += batch % extent(input, back) * stride;
        stride *= extent(input, back);
        batch /= extent(output, back);
    }
    return start;
}

static kh_multiplier multiplier_of(const kh_case *c, int32_t channel)
{
    (void)channel;
    return kh_batch_matmul_multiplier(c);
}

static kh_status batch_matmul(const kh_case *c)
{
    const kh_batch_matmul_attributes *p = c->attributes;
    const kh_tensor *x = &c->inputs[0], *y = &c->inputs[1];
    const int32_t rows = extent(c->output, 2), columns = extent(c->output, 1);
    const int32_t depth = extent(x, p->adj_x ? 2 : 1);
    accumulator a = start_channel(c, 0, KH_ACTIVATION_NONE, multiplier_of);
    a.float_range = (kh_float_range){-__builtin_inff(), __builtin_inff()}; /* nothing clamps */

    for (int32_t batch = 0, output = 0; output < c->output->count; batch++) {
        int32_t x_start = matrix_start(batch, x, c->output);
        int32_t y_start = matrix_start(batch, y, c->output);
        for (int32_t row = 0; row < rows; row++)
            for (int32_t column = 0; column < columns; column++) {
                accumulate(&a, depth, x_start + (p->adj_x ? row : row * depth), p->adj_x ? rows : 1,
                           y_start + (p->adj_y ? column * depth : column), p->adj_y ? 1 : columns);
                finish(&a, output++);
            }
    }
    return KH_OK;
}

KH_KERNEL(batch_matmul, KH_TYPE(INT8) | KH_TYPE(INT16) | KH_TYPE(FLOAT32), batch_matmul);
