/* Sums of products, for the convolutions and the matrix products. */
#ifndef PRODUCTS_H
#define PRODUCTS_H

#include "kh_linear.h"

#define LINEAR_TYPES (KH_TYPE(INT8) | KH_TYPE(UINT8) | KH_TYPE(INT16) | KH_TYPE(FLOAT32))

/* Makes the outputs of one channel, one after another. */
typedef struct {
    const kh_case *c;
    int64_t sum, bias;
    float float_sum, float_bias;
    kh_multiplier multiplier;
    bool wide;
    double real_factor; /* if not 0, it takes the multiplier's place */
    kh_range range;
    kh_float_range float_range;
} accumulator;

accumulator start_channel(const kh_case *c, int32_t channel, int32_t activation,
                          kh_multiplier multiplier_of(const kh_case *, int32_t));

/* Adds `count` products. The indices and their steps count elements. */
void accumulate(accumulator *a, int32_t count, int32_t input, int32_t input_step, int32_t weight,
                int32_t weight_step);

/* Adds the bias, rescales, clamps, stores at `index` of the output, and clears the sum. */
void finish(accumulator *a, int32_t index);

static inline void store_code(const kh_tensor *tensor, int32_t index, int32_t code)
{
    if (tensor->type == KH_INT16)
        ((int16_t *)tensor->data)[index] = (int16_t)code;
    else
        ((uint8_t *)tensor->data)[index] = (uint8_t)code;
}

#endif
