/* The multipliers that scale a sum of products to the output. */
#include "kh_linear.h"

double kh_rescaling_factor(const kh_case *c, int32_t channel, bool product_in_float32)
{
    const kh_tensor *weights = &c->inputs[1];
    double product = (double)c->inputs[0].scale * weights->scales[channel % weights->scale_count];
    return (product_in_float32 ? (float)product : product) / c->output->scale;
}

kh_multiplier kh_convolution_multiplier(const kh_case *c, int32_t channel)
{
    bool product = c->inputs[0].type == KH_UINT8 ? KH_PROFILE_UINT8_CONVOLUTION_PRODUCT
                                                 : KH_PROFILE_CONVOLUTION_PRODUCT;
    return kh_quantize_multiplier(kh_rescaling_factor(c, channel, product));
}

kh_multiplier kh_fully_connected_multiplier(const kh_case *c, int32_t channel)
{
    bool product = c->inputs[1].scale_count > 1 ? KH_PROFILE_PER_CHANNEL_FULLY_CONNECTED_PRODUCT
                                                : KH_PROFILE_FULLY_CONNECTED_PRODUCT;
    return kh_quantize_multiplier(kh_rescaling_factor(c, channel, product));
}

kh_multiplier kh_batch_matmul_multiplier(const kh_case *c)
{
    return kh_quantize_multiplier(kh_rescaling_factor(c, 0, KH_PROFILE_BATCH_MATMUL_PRODUCT));
}

bool kh_has_wide_accumulator(const kh_case *c)
{
    return c->input_count == 3 ? c->inputs[2].type == KH_INT64 : c->output->type == KH_INT16;
}

int32_t kh_requantize_wide(int64_t value, kh_multiplier by)
{
    int32_t rounded = ((by.mantissa >> 15) + 1) >> 1;
    int32_t mantissa = rounded - (rounded >> 15); /* rounding may have reached 2^15 */
    return (int32_t)(((value * mantissa >> (14 - by.shift)) + 1) >> 1);
}
