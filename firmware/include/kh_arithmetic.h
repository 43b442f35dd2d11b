/* TFLite's fixed-point arithmetic, in the variant that the kernel set's profile names. */
#ifndef KH_ARITHMETIC_H
#define KH_ARITHMETIC_H

#include "kernel_harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/* mantissa * 2^(shift - 31) */
typedef struct {
    int32_t mantissa, shift;
} kh_multiplier;

typedef struct {
    int32_t min, max;
} kh_range;

typedef struct {
    float min, max;
} kh_float_range;

/* Addition and subtraction bring both operands to a common scale, 2^left_shift times finer than
 * twice the coarser of theirs, and then the result to the output's. */
typedef struct {
    int32_t left_shift;
    kh_multiplier a, b, output;
} kh_sum_multipliers;

/* Zero if it would shift right by more than 31 bits. */
kh_multiplier kh_multiplier_or_zero(int32_t mantissa, int32_t shift);

/* The nearest multiplier with a 31-bit mantissa. Factors below 2^-32 become zero. */
kh_multiplier kh_quantize_multiplier(double real);

kh_sum_multipliers kh_add_multipliers(const kh_case *c);
kh_sum_multipliers kh_sub_multipliers(const kh_case *c);
kh_multiplier kh_mul_multiplier(const kh_case *c);

/* All the values of an integer type of at most 32 bits. */
kh_range kh_type_range(int32_t type);

/* The codes that a fused activation leaves to an output of at most 32 bits. */
kh_range kh_activation_range(int32_t activation, const kh_tensor *output);
kh_float_range kh_float_activation_range(int32_t activation);

/* a * b / 2^31, with ties rounded up: VQRDMULH, for operands that are not both INT32_MIN. */
static inline int32_t kh_rounding_doubling_high_multiply(int32_t a, int32_t b)
{
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

/* value / 2^bits, with ties rounded away from zero. */
static inline int32_t kh_rounding_shift_right(int32_t value, int32_t bits)
{
    uint32_t sign = (uint32_t)(value >> 31);
    uint32_t magnitude = ((uint32_t)value ^ sign) - sign;
    uint32_t half = (1u << bits) >> 1;
    return (int32_t)((((magnitude + half) >> bits) ^ sign) - sign);
}

/* TFLite's MultiplyByQuantizedMultiplier. */
static inline int32_t kh_requantize(int32_t value, kh_multiplier by)
{
#if KH_PROFILE_ROUNDING_SINGLE
    int32_t bits = 31 - by.shift;
    return (int32_t)(((int64_t)value * by.mantissa + ((int64_t)1 << (bits - 1))) >> bits);
#else
    int32_t left = by.shift > 0 ? by.shift : 0;
    int32_t product = kh_rounding_doubling_high_multiply(value * (1 << left), by.mantissa);
    return kh_rounding_shift_right(product, left - by.shift);
#endif
}

/* The nearest integer, with ties away from zero. */
static inline int32_t kh_round(float value)
{
    int32_t whole = (int32_t)value;
    return whole + (int32_t)((value - (float)whole) * 2);
}

static inline int32_t kh_clamp(int32_t value, kh_range range)
{
    value = value < range.min ? range.min : value;
    return value > range.max ? range.max : value;
}

/* NaN and -0 pass through. */
static inline float kh_float_clamp(float value, kh_float_range range)
{
    value = value < range.min ? range.min : value;
    return value > range.max ? range.max : value;
}

#ifdef __cplusplus
}
#endif
#endif
