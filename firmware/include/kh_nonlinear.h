/* What a runtime works out when it prepares an activation, a softmax, a mean or a conversion,
 * and the functions from which those kernels are built. Qm.n has m integer and n fraction bits. */
#ifndef KH_NONLINEAR_H
#define KH_NONLINEAR_H

#include "kh_arithmetic.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { KH_SOFTMAX_TABLE_SIZE = 513, KH_SIGMOID_TABLE_SIZE = 256 };

/* Brings an 8-bit input to fixed point. Further than `radius` steps from zero, it may not fit. */
typedef struct {
    kh_multiplier multiplier;
    int32_t radius;
} kh_input_scaling;

/* Brings an int16 input to 1/512 of a step of the sigmoid table: (input * factor) >> shift. */
typedef struct {
    int32_t factor, shift;
} kh_table_scaling;

int32_t kh_input_radius(int32_t integer_bits, int32_t shift);

/* To Q5.26. TFLite's diff_min is the negated radius. */
kh_input_scaling kh_softmax_scaling(const kh_case *c);
kh_multiplier kh_softmax_int16_multiplier(const kh_case *c);

/* For LOGISTIC and TANH. The 8-bit one is to Q4.27. */
kh_input_scaling kh_sigmoid_scaling(const kh_case *c);
kh_table_scaling kh_sigmoid_int16_scaling(const kh_case *c, bool is_tanh);

/* Input scale times `slope` over output scale, for the RELUs. A slope is not negative. */
kh_multiplier kh_rectifier_multiplier(const kh_case *c, float slope);

/* Input scale over output scale, in float64. */
kh_multiplier kh_conversion_multiplier(const kh_case *c);

/* The same, over the number of elements in each mean. */
kh_multiplier kh_mean_multiplier(const kh_case *c);

/* e^x from -10 to 0, and 1 / (1 + x) from 0 to 1, in Q0.15. */
void kh_fill_exp_table(int16_t table[KH_SOFTMAX_TABLE_SIZE]);
void kh_fill_reciprocal_table(int16_t table[KH_SOFTMAX_TABLE_SIZE]);

/* The logistic function in Q0.16, at steps of 1/24 from zero. */
void kh_fill_sigmoid_table(uint16_t table[KH_SIGMOID_TABLE_SIZE]);

/* e^x in Q0.31, for x <= 0 with at most 5 integer bits. */
int32_t kh_exp_of_negative(int32_t x, int32_t integer_bits);

/* 1 / (1 + x) in Q0.31, for x in [0, 1). */
int32_t kh_one_over_one_plus(int32_t x);

/* e^x to 12 digits, which is enough to round it to float32. */
double kh_exp(double x);

/* A table's value between two entries, with `bits` more fraction bits than they have. */
static inline int32_t kh_interpolate(const uint16_t *table, int32_t position, int32_t bits)
{
    const uint16_t *entry = table + (position >> bits);
    return (entry[0] << bits) + (position & ((1 << bits) - 1)) * (entry[1] - entry[0]);
}

#ifdef __cplusplus
}
#endif
#endif
