/* The exponential and the reciprocal, without a maths library. */
#include <float.h>

#include "kh_nonlinear.h"

#define multiply kh_rounding_doubling_high_multiply

/* These are folded when compiling. */
#define Q31(real) ((int32_t)((real) * 0x1p31 + 0.5))
#define Q29(real) Q31((real) / 4)
#define SQUARE(x) ((x) * (x))
#define EXP_MINUS_EIGHTH 0.8824969025845955
#define EXP_MINUS_ONE SQUARE(SQUARE(SQUARE(EXP_MINUS_EIGHTH)))
#define EXP_MINUS_FOUR SQUARE(SQUARE(EXP_MINUS_ONE))

/* x is split into whole quarters and a rest in [-1/4, 0). The rest goes through a Taylor series of
 * degree 4 about -1/8, and each bit of the quarters then multiplies by a constant. */
int32_t kh_exp_of_negative(int32_t x, int32_t integer_bits)
{
    static const int32_t factors[] = {
        Q31(SQUARE(EXP_MINUS_EIGHTH)),
        Q31(SQUARE(SQUARE(EXP_MINUS_EIGHTH))),
        Q31(EXP_MINUS_ONE),
        Q31(SQUARE(EXP_MINUS_ONE)),
        Q31(EXP_MINUS_FOUR),
        Q31(SQUARE(EXP_MINUS_FOUR)),
        Q31(SQUARE(SQUARE(EXP_MINUS_FOUR))),
    };
    if (x == 0)
        return INT32_MAX;
    int32_t quarter_bits = 29 - integer_bits;
    int32_t t = ((x & ((1 << quarter_bits) - 1)) << integer_bits) - Q31(1.0 / 8);
    int32_t t2 = multiply(t, t);
    int32_t upper_terms = kh_rounding_shift_right(multiply(t2, t2), 2) + multiply(t2, t);
    int32_t series = t + kh_rounding_shift_right(multiply(upper_terms, Q31(1.0 / 3)) + t2, 1);
    int32_t result = Q31(EXP_MINUS_EIGHTH) + multiply(Q31(EXP_MINUS_EIGHTH), series);
    const int32_t *factor = factors;
    for (int32_t quarters = ~x >> quarter_bits; quarters; quarters >>= 1, factor++)
        if (quarters & 1)
            result = multiply(result, *factor);
    return result;
}

/* Three Newton steps, in Q2.29, on half of 1 + x. */
int32_t kh_one_over_one_plus(int32_t x)
{
    int32_t half = (x >> 1) + Q31(0.5);
    int32_t inverse = Q29(48.0 / 17) + multiply(half, -Q29(32.0 / 17));
    for (int32_t step = 0; step < 3; step++)
        inverse += 4 * multiply(inverse, Q29(1.0) - multiply(half, inverse));
    return inverse < Q29(2.0) ? 2 * inverse : INT32_MAX;
}

/* A power of two, times a Taylor series whose terms are brought over the denominator 10!. */
double kh_exp(double x)
{
    const double ln2 = 0.6931471805599453;
    if (!(__builtin_fabs(x) < 700))
        return x < 0 ? 0 : x * DBL_MAX;
    int32_t biased_exponent = (int32_t)(x * (1 / ln2) + 1023.5);
    union {
        uint64_t bits;
        double real;
    } power = {(uint64_t)biased_exponent << 52};
    double rest = x - (biased_exponent - 1023) * ln2, sum = 1;
    int32_t coefficient = 1;
    for (int32_t n = 10; n > 0; n--) {
        coefficient *= n;
        sum = sum * rest + coefficient;
    }
    return sum / coefficient * power.real;
}
