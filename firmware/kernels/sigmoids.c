/* LOGISTIC and TANH. They share their arithmetic, since tanh(x) = 2 * logistic(2x) - 1. */
#include "codes.h"

static float real_value(float x, bool is_tanh)
{
    if (!is_tanh)
        return 1 / (1 + (float)kh_exp(-x));
    /* Here the quotient would lose its digits, and x is the nearest float32 anyway. */
    if (__builtin_fabsf(x) < 0x1p-13f)
        return x;
    return (float)(2 / (1 + kh_exp(-2.0 * x)) - 1);
}

static void of_floats(const kh_case *c, bool is_tanh)
{
    const float *input = c->inputs->data;
    float *output = c->output->data;
    for (int32_t i = 0; i < c->output->count; i++)
        output[i] = real_value(input[i], is_tanh);
}

static void through_float(const kh_case *c, bool is_tanh)
{
    for (int32_t i = 0; i < c->output->count; i++) {
        float real = real_value((float)steps_at(c->inputs, i) * c->inputs->scale, is_tanh);
        put_steps(c->output, i, kh_round(real * (1 / c->output->scale)));
    }
}

static void in_fixed_point(const kh_case *c, bool is_tanh)
{
    kh_input_scaling scaling = kh_sigmoid_scaling(c);
    for (int32_t i = 0; i < c->output->count; i++) {
        int32_t x = steps_at(c->inputs, i), logistic = INT32_MAX; /* of the magnitude */
        if (__builtin_abs(x) < scaling.radius) {
            int32_t magnitude = __builtin_abs(kh_requantize(x, scaling.multiplier));
            logistic = kh_one_over_one_plus(kh_exp_of_negative(-magnitude, 4 + is_tanh));
        }
        int32_t offset = is_tanh ? 1 << 30 : 0;
        /* tanh's symmetry is about 2^31, but `logistic` is even, so one less rounds the same. */
        int32_t result = (x < 0 ? INT32_MAX - logistic : logistic) - offset;
        put_steps(c->output, i, kh_rounding_shift_right(result, 23));
    }
}

static void through_table(const kh_case *c, bool is_tanh)
{
    uint16_t *table = kh_scratch(KH_SIGMOID_TABLE_SIZE * sizeof *table);
    kh_fill_sigmoid_table(table);
    kh_table_scaling scaling = kh_sigmoid_int16_scaling(c, is_tanh);
    int32_t half = (int32_t)((1u << scaling.shift) >> 1), bits = 9 - is_tanh;
    kh_range positions = {0, ((KH_SIGMOID_TABLE_SIZE - 1) << bits) - 1};
    for (int32_t i = 0; i < c->output->count; i++) {
        int32_t x = (steps_at(c->inputs, i) * scaling.factor + half) >> scaling.shift;
        int32_t logistic = kh_interpolate(table, kh_clamp(__builtin_abs(x), positions), bits);
        int32_t swing = kh_rounding_shift_right(logistic - (32768 << bits), is_tanh ? 8 : 10);
        put_steps(c->output, i, (is_tanh ? 0 : 16384) + (x < 0 ? -swing : swing));
    }
}

static kh_status sigmoid(const kh_case *c, bool is_tanh)
{
    if (c->output->type == KH_FLOAT32)
        of_floats(c, is_tanh);
    else if (c->output->type == KH_INT16)
        through_table(c, is_tanh);
    else if (c->output->type == KH_UINT8 || KH_PROFILE_SIGMOIDS_FLOAT32)
        through_float(c, is_tanh);
    else
        in_fixed_point(c, is_tanh);
    return KH_OK;
}

static kh_status logistic(const kh_case *c)
{
    return sigmoid(c, false);
}

static kh_status hyperbolic_tangent(const kh_case *c)
{
    return sigmoid(c, true);
}

KH_KERNEL(logistic, QUANTIZED_TYPES | KH_TYPE(FLOAT32), logistic);
KH_KERNEL(tanh, QUANTIZED_TYPES | KH_TYPE(FLOAT32), hyperbolic_tangent);
