/* The window slides over the output. Gathering what reaches each cell there needs no scratch. */
#include "products.h"

/* The inputs whose windows cover `cell`: `count` of them, going back from the one returned as
 * `cell`. It meets tap `first`, and each earlier one meets the tap a stride later. */
static kh_taps reaching(const kh_axis *axis, int32_t cell)
{
    int32_t padded = cell + axis->padding / 2;
    int32_t last = kh_clamp(padded / axis->stride, (kh_range){0, axis->outputs - 1});
    kh_taps taps = {.first = padded - last * axis->stride, .cell = last};
    while (taps.count <= last && taps.first + taps.count * axis->stride < axis->filter)
        taps.count++;
    return taps;
}

static kh_status transpose_conv(const kh_case *c)
{
    const kh_transpose_conv_attributes *p = c->attributes;
    const int32_t *in = c->inputs[0].shape, *filter = c->inputs[1].shape;
    const kh_window window = kh_window_over(c->output, (kh_pair){filter[1], filter[2]}, p->stride,
                                            (kh_pair){1, 1}, p->padding);
    const int32_t channels = filter[0], depth = filter[3];

    for (int32_t channel = 0; channel < channels; channel++) {
        accumulator a = start_channel(c, channel, p->activation, kh_convolution_multiplier);
        int32_t output = channel;
        for (int32_t batch = 0; batch < in[0]; batch++)
            for (int32_t y = 0; y < window.height.size; y++) {
                const kh_taps rows = reaching(&window.height, y);
                for (int32_t x = 0; x < window.width.size; x++, output += channels) {
                    const kh_taps columns = reaching(&window.width, x);
                    for (int32_t i = 0; i < rows.count; i++) {
                        int32_t row = batch * in[1] + rows.cell - i;
                        int32_t tap_row = channel * filter[1] + rows.first + i * p->stride.height;
                        for (int32_t j = 0; j < columns.count; j++) {
                            int32_t cell = row * in[2] + columns.cell - j;
                            int32_t tap = tap_row * filter[2] + columns.first + j * p->stride.width;
                            accumulate(&a, depth, cell * depth, 1, tap * depth, 1);
                        }
                    }
                    finish(&a, output);
                }
            }
    }
    return KH_OK;
}

KH_KERNEL(transpose_conv, LINEAR_TYPES, transpose_conv);
