/* Multipliers from scales, as a runtime derives them when it prepares an operator. */
#include "kh_arithmetic.h"

kh_multiplier kh_quantize_multiplier(double real)
{
    union {
        double real;
        uint64_t bits;
    } number = {real};
    int32_t shift = (int32_t)(number.bits >> 52) - 1022;
    uint64_t fraction = (number.bits & (((uint64_t)1 << 52) - 1)) | (uint64_t)1 << 52;
    uint32_t mantissa = (uint32_t)((fraction + (1 << 21)) >> 22);
    uint32_t carry = mantissa >> 31; /* rounding may have reached 2^31 */
    shift += (int32_t)carry;
    if (shift < -31)
        return (kh_multiplier){0, 0};
    return (kh_multiplier){(int32_t)(mantissa >> carry), shift};
}

static kh_multiplier ratio(double above, double below, bool in_float32)
{
    return kh_quantize_multiplier(in_float32 ? (float)above / (float)below : above / below);
}

static kh_sum_multipliers sum_multipliers(const kh_case *c, bool in_float32)
{
    float a = c->inputs[0].scale, b = c->inputs[1].scale;
    int32_t left_shift = c->output->type == KH_INT16 ? 15 : 20;
    double common = 2 * (double)(a > b ? a : b);
    return (kh_sum_multipliers){
        .left_shift = left_shift,
        .a = ratio(a, common, in_float32),
        .b = ratio(b, common, in_float32),
        .output = ratio(common, (double)c->output->scale * (1 << left_shift), in_float32),
    };
}

kh_sum_multipliers kh_add_multipliers(const kh_case *c)
{
    return sum_multipliers(c, false);
}

kh_sum_multipliers kh_sub_multipliers(const kh_case *c)
{
    return sum_multipliers(c, KH_PROFILE_SUB_FLOAT32);
}

kh_multiplier kh_mul_multiplier(const kh_case *c)
{
    double product = (double)c->inputs[0].scale * c->inputs[1].scale;
    return ratio(product, c->output->scale, KH_PROFILE_MUL_FLOAT32);
}
