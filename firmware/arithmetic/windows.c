/* Where a sliding window lies on an image: output sizes and padding. */
#include "kh_linear.h"

static int32_t at_least_zero(int32_t value)
{
    return value < 0 ? 0 : value;
}

static kh_axis axis_of(int32_t size, int32_t filter, int32_t stride, int32_t dilation,
                       int32_t padding)
{
    int32_t span = (filter - 1) * dilation + 1;
    int32_t outputs = (size - (padding == KH_PADDING_SAME ? 1 : span)) / stride + 1;
    int32_t overhang = (outputs - 1) * stride + span - size;
    return (kh_axis){size, filter, stride, dilation, outputs, at_least_zero(overhang)};
}

kh_window kh_window_over(const kh_tensor *image, kh_pair filter, kh_pair stride, kh_pair dilation,
                         int32_t padding)
{
    return (kh_window){
        axis_of(image->shape[1], filter.height, stride.height, dilation.height, padding),
        axis_of(image->shape[2], filter.width, stride.width, dilation.width, padding),
    };
}

/* How many taps lie within so many cells of the filter's start. */
static int32_t taps_within(const kh_axis *axis, int32_t cells)
{
    int32_t taps = cells > 0 ? (cells - 1) / axis->dilation + 1 : 0;
    return taps < axis->filter ? taps : axis->filter;
}

kh_taps kh_taps_at(const kh_axis *axis, int32_t output)
{
    int32_t start = output * axis->stride - axis->padding / 2;
    int32_t first = taps_within(axis, -start);
    int32_t end = taps_within(axis, axis->size - start);
    return (kh_taps){first, end - first, start + first * axis->dilation};
}
