/* AVERAGE_POOL_2D and MAX_POOL_2D. They work on codes, and neither counts the padding. */
#include <float.h>

#include "products.h"

/* One channel of the part of a window that lies on the image. Indices count elements. */
typedef struct {
    int32_t start, rows, row_step, columns, column_step;
} patch;

#define FOR_EACH(index, patch)                                                                    \
    for (int32_t i = 0; i < (patch)->rows; i++)                                                   \
        for (int32_t j = 0, index = (patch)->start + i * (patch)->row_step; j < (patch)->columns; \
             j++, index += (patch)->column_step)

/* Ties go away from zero. */
static int32_t average_code(const kh_tensor *input, const patch *cells)
{
    int32_t sum = 0, count = cells->rows * cells->columns;
    FOR_EACH(index, cells)
        sum += code_at(input, index);
    return (sum < 0 ? sum - count / 2 : sum + count / 2) / count;
}

static float average_float(const float *input, const patch *cells)
{
    float sum = 0;
    FOR_EACH(index, cells)
        sum += input[index];
    return sum / (float)(cells->rows * cells->columns);
}

static int32_t largest_code(const kh_tensor *input, const patch *cells)
{
    int32_t largest = INT32_MIN;
    FOR_EACH(index, cells)
        if (code_at(input, index) > largest)
            largest = code_at(input, index);
    return largest;
}

/* NaN is skipped, and between 0 and -0 the first wins. */
static float largest_float(const float *input, const patch *cells)
{
    float largest = -FLT_MAX;
    FOR_EACH(index, cells)
        if (input[index] > largest)
            largest = input[index];
    return largest;
}

static kh_status pool(const kh_case *c, int32_t of_codes(const kh_tensor *, const patch *),
                      float of_floats(const float *, const patch *))
{
    const kh_pool_attributes *p = c->attributes;
    const kh_tensor *input = &c->inputs[0], *output = c->output;
    const int32_t *in = input->shape;
    const kh_window window =
        kh_window_over(input, p->filter, p->stride, (kh_pair){1, 1}, p->padding);
    const kh_range range = kh_activation_range(p->activation, output);
    const kh_float_range float_range = kh_float_activation_range(p->activation);

    for (int32_t batch = 0, index = 0; batch < in[0]; batch++)
        for (int32_t y = 0; y < window.height.outputs; y++)
            for (int32_t x = 0; x < window.width.outputs; x++) {
                const kh_taps rows = kh_taps_at(&window.height, y);
                const kh_taps columns = kh_taps_at(&window.width, x);
                int32_t corner = (batch * in[1] + rows.cell) * in[2] + columns.cell;
                patch cells = {corner * in[3], rows.count, in[2] * in[3], columns.count, in[3]};
                for (int32_t channel = 0; channel < in[3]; channel++, cells.start++, index++)
                    if (input->type == KH_FLOAT32)
                        ((float *)output->data)[index] =
                            kh_float_clamp(of_floats(input->data, &cells), float_range);
                    else
                        store_code(output, index, kh_clamp(of_codes(input, &cells), range));
            }
    return KH_OK;
}

static kh_status average_pool_2d(const kh_case *c)
{
    return pool(c, average_code, average_float);
}

static kh_status max_pool_2d(const kh_case *c)
{
    return pool(c, largest_code, largest_float);
}

KH_KERNEL(average_pool_2d, LINEAR_TYPES, average_pool_2d);
KH_KERNEL(max_pool_2d, LINEAR_TYPES, max_pool_2d);
