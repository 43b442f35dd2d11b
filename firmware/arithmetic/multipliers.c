/* Multipliers from scales, as a runtime derives them when it prepares an operator. */
#include "kh_arithmetic.h"

kh_multiplier kh_multiplier_or_zero(int32_t mantissa, int32_t shift)
{
    return shift < -31 ? (kh_multiplier){0, 0} : (kh_multiplier){mantissa, shift};
}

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
    return kh_multiplier_or_zero((int32_t)(mantissa >> carry), shift + (int32_t)carry);
}

/* Rounding a float64 quotient of float32 operands gives their float32 quotient. */
static kh_multiplier ratio(double above, double below, bool in_float32)
{
    double quotient = above / below;
    return kh_quantize_multiplier(in_float32 ? (float)quotient : quotient);
}

static kh_sum_multipliers sum_multipliers(const kh_case *c, bool in_float32)
{
    double a = c->inputs[0].scale, b = c->inputs[1].scale;
    int32_t left_shift = c->output->type == KH_INT16 ? 15 : 20;
    double common = 2 * (a > b ? a : b);
    return (kh_sum_multipliers){
        .left_shift = left_shift,
        .a = ratio(a, common, in_float32),
        .b = ratio(b, common, in_float32),
        .output = ratio(common / (1 << left_shift), c->output->scale, in_float32),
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
    bool in_float32 = KH_PROFILE_MUL_FLOAT32;
    return ratio(in_float32 ? (float)product : product, c->output->scale, in_float32);
}
