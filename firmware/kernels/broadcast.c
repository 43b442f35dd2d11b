#include "broadcast.h"

/* Shapes line up at their last axis, so `depth` counts back from there. */
static int32_t extent(const kh_tensor *tensor, int32_t depth)
{
    return depth < tensor->rank ? tensor->shape[tensor->rank - 1 - depth] : 1;
}

/* The element of `input` that meets element `index` of the output. */
static int32_t source_of(int32_t index, const kh_tensor *input, const kh_tensor *output)
{
    int32_t source = 0, stride = 1;
    for (int32_t depth = 0; depth < input->rank; depth++) {
        source += index % extent(input, depth) * stride;
        stride *= extent(input, depth);
        index /= extent(output, depth);
    }
    return source;
}

kh_status broadcast(const kh_case *c, row_function *const by_type[], const void *parameters)
{
    const kh_tensor *a = &c->inputs[0], *b = &c->inputs[1], *output = c->output;
    broadcast_row row = {.length = output->count, .a_step = 1, .b_step = 1};
    if (a->count != output->count || b->count != output->count) {
        row.length = extent(output, 0);
        row.a_step = extent(a, 0) > 1;
        row.b_step = extent(b, 0) > 1;
    }
    for (; row.output < output->count; row.output += row.length) {
        row.a = source_of(row.output, a, output);
        row.b = source_of(row.output, b, output);
        by_type[a->type](c, &row, parameters);
    }
    return KH_OK;
}
