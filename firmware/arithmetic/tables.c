/* The tables through which the int16 kernels interpolate. */
#include "kh_nonlinear.h"

#if KH_PROFILE_SOFTMAX_TABLES_FLOAT32
typedef float real;
#else
typedef double real;
#endif

enum { SEGMENTS = KH_SOFTMAX_TABLE_SIZE - 1 };

static int32_t nearest(real positive)
{
    return ((int32_t)(positive * 2) + 1) >> 1;
}

/* The start of a segment, moved by half of the error that its middle would have. */
static int16_t fit(real start, real middle, real end)
{
    int32_t entry = nearest(start);
    int32_t error = nearest(((real)entry + end) / 2) - nearest(middle);
    return (int16_t)kh_clamp(entry - kh_rounding_shift_right(error, 1), kh_type_range(KH_INT16));
}

void kh_fill_exp_table(int16_t table[KH_SOFTMAX_TABLE_SIZE])
{
    double half_step = kh_exp(-5.0 / SEGMENTS), end = 32768;
    table[SEGMENTS] = INT16_MAX;
    for (int32_t i = SEGMENTS - 1; i >= 0; i--) {
        double middle = end * half_step, start = middle * half_step;
        table[i] = fit((real)start, (real)middle, (real)end);
        end = start;
    }
}

void kh_fill_reciprocal_table(int16_t table[KH_SOFTMAX_TABLE_SIZE])
{
    const real one = 32768 * SEGMENTS;
    for (int32_t i = 0; i < SEGMENTS; i++) {
        real x = (real)(SEGMENTS + i);
        table[i] = fit(one / x, one / (x + (real)0.5), one / (x + 1));
    }
    table[SEGMENTS] = 32768 / 2;
}

/* Chords sag below the curve, by an eighth of its second difference. Each entry is raised by half
 * of that, and the last is full scale. The curve is worked out in Q0.31. */
void kh_fill_sigmoid_table(uint16_t table[KH_SIGMOID_TABLE_SIZE])
{
    int32_t step = (int32_t)(kh_exp(-1.0 / 24) * 0x1p31), exp = step;
    int32_t here = 1 << 30, rise = kh_one_over_one_plus(exp) - here;
    for (int32_t i = 0; i < KH_SIGMOID_TABLE_SIZE - 1; i++) {
        int32_t next_rise = kh_one_over_one_plus(exp) - here;
        table[i] = (uint16_t)kh_rounding_shift_right(here + (rise - next_rise) / 16, 15);
        rise = next_rise;
        here += rise;
        exp = kh_rounding_doubling_high_multiply(exp, step);
    }
    table[KH_SIGMOID_TABLE_SIZE - 1] = UINT16_MAX;
}
