/* Multipliers for the operators with one input, from their scales. */
#include "kh_nonlinear.h"

int32_t kh_input_radius(int32_t integer_bits, int32_t shift)
{
    return ((1 << integer_bits) - 1) << (31 - integer_bits) >> shift;
}

/* Above the cap, even one step from a row's maximum gives an exponential that rounds to zero. */
static kh_input_scaling to_fixed_point(double scale, int32_t integer_bits)
{
    const double factor = scale * (1 << (31 - integer_bits)), cap = (1 << 30) - 1;
    kh_multiplier multiplier = kh_quantize_multiplier(factor < cap ? factor : cap);
    return (kh_input_scaling){multiplier, kh_input_radius(integer_bits, multiplier.shift)};
}

static double scale_times_beta(const kh_case *c)
{
    const kh_softmax_attributes *attributes = c->attributes;
    return (double)c->inputs->scale * attributes->beta;
}

kh_input_scaling kh_softmax_scaling(const kh_case *c)
{
    return to_fixed_point(scale_times_beta(c), 5);
}

kh_multiplier kh_softmax_int16_multiplier(const kh_case *c)
{
    return kh_quantize_multiplier(scale_times_beta(c) / (10.0 / 65535));
}

kh_input_scaling kh_sigmoid_scaling(const kh_case *c)
{
    return to_fixed_point(c->inputs->scale, 4);
}

kh_table_scaling kh_sigmoid_int16_scaling(const kh_case *c, bool is_tanh)
{
    /* The runtimes take these scales for a power of two: their float32 log2 is within 0.001. */
    float scale = c->inputs->scale;
    if (scale >= 0x1.ffa538p-13f && scale <= 0x1.002d6ap-12f)
        scale = 0x1p-12f;
    if (is_tanh && scale >= 0x1.ffa530p-12f && scale <= 0x1.002d6ep-11f)
        scale = 0x1p-11f;
    double factor = (double)scale * 24 * 512;
    int32_t shift = 0;
    for (; factor <= 32767 / 2.0; shift++)
        factor *= 2;
    return (kh_table_scaling){(int32_t)factor, shift};
}

kh_multiplier kh_rectifier_multiplier(const kh_case *c, float slope)
{
    if (KH_PROFILE_RECTIFIERS_FLOAT32)
        return kh_quantize_multiplier(c->inputs->scale * slope / c->output->scale);
    return kh_quantize_multiplier((double)c->inputs->scale * slope / c->output->scale);
}

kh_multiplier kh_conversion_multiplier(const kh_case *c)
{
    return kh_quantize_multiplier((double)c->inputs->scale / c->output->scale);
}

/* The division is of the finished mantissa, and rounds down. */
kh_multiplier kh_mean_multiplier(const kh_case *c)
{
    kh_multiplier ratio = kh_conversion_multiplier(c);
    int32_t count = c->inputs->count / c->output->count;
    int32_t headroom = 31 - __builtin_clz((unsigned)count);
    int64_t mantissa = ((int64_t)ratio.mantissa << headroom) / count;
    return kh_multiplier_or_zero((int32_t)mantissa, ratio.shift - headroom);
}
