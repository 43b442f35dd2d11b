/* What a runtime works out when it prepares a convolution, a matrix product or a pooling. */
#ifndef KH_LINEAR_H
#define KH_LINEAR_H

#include "kh_arithmetic.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A window's course along the height or the width. */
typedef struct {
    int32_t size, filter, stride, dilation;
    int32_t outputs;
    int32_t padding; /* at both ends together: padding / 2 ahead of the image, the rest behind */
} kh_axis;

typedef struct {
    kh_axis height, width;
} kh_window;

/* `image` is [batches, height, width, channels]. For a transposed convolution it is the output. */
kh_window kh_window_over(const kh_tensor *image, kh_pair filter, kh_pair stride, kh_pair dilation,
                         int32_t padding);

/* The `count` taps of a filter that lie on the image, from tap `first`, which is over `cell`. */
typedef struct {
    int32_t first, count, cell;
} kh_taps;

kh_taps kh_taps_at(const kh_axis *axis, int32_t output);

/* Input scale times this channel's weight scale, over the output scale. */
double kh_rescaling_factor(const kh_case *c, int32_t channel, bool product_in_float32);

/* For plain, depthwise and transposed convolutions. */
kh_multiplier kh_convolution_multiplier(const kh_case *c, int32_t channel);
kh_multiplier kh_fully_connected_multiplier(const kh_case *c, int32_t channel);
kh_multiplier kh_batch_matmul_multiplier(const kh_case *c);

/* int16 products are summed in 64 bits, unless the bias is int32. */
bool kh_has_wide_accumulator(const kh_case *c);

/* kh_requantize() for such a sum. The mantissa is cut to 15 bits, and there is one rounding. */
int32_t kh_requantize_wide(int64_t value, kh_multiplier by);

#ifdef __cplusplus
}
#endif
#endif
