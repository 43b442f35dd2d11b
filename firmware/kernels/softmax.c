/* SOFTMAX, along the last axis. */
#include "codes.h"

static int32_t depth_of(const kh_case *c)
{
    return c->output->shape[c->output->rank - 1];
}

static int32_t highest(const kh_case *c, int32_t start, int32_t end)
{
    int32_t most = INT32_MIN;
    for (int32_t i = start; i < end; i++) {
        int32_t steps = steps_at(c->inputs, i);
        most = steps > most ? steps : most;
    }
    return most;
}

static int32_t exp_of(int32_t difference, kh_input_scaling scaling)
{
    if (difference < -scaling.radius)
        return 0;
    return kh_exp_of_negative(kh_requantize(difference, scaling.multiplier), 5);
}

static kh_status in_fixed_point(const kh_case *c)
{
    kh_input_scaling scaling = kh_softmax_scaling(c);
    int32_t output_bits = c->output->type == KH_INT16 ? 16 : 8;
    for (int32_t start = 0; start < c->output->count; start += depth_of(c)) {
        int32_t end = start + depth_of(c), most = highest(c, start, end);
        int32_t sum = 0; /* Q12.19 */
        for (int32_t i = start; i < end; i++)
            sum += kh_rounding_shift_right(exp_of(steps_at(c->inputs, i) - most, scaling), 12);
        int32_t headroom = __builtin_clz((unsigned)sum);
        int32_t inverse = kh_one_over_one_plus((int32_t)((uint32_t)sum << headroom & INT32_MAX));
        for (int32_t i = start; i < end; i++) {
            int32_t exp = exp_of(steps_at(c->inputs, i) - most, scaling);
            int32_t share = kh_rounding_doubling_high_multiply(exp, inverse);
            put_steps(c->output, i, kh_rounding_shift_right(share, 43 - headroom - output_bits));
        }
    }
    return KH_OK;
}

static int32_t look_up(const int16_t *table, int32_t position)
{
    position = kh_clamp(position, (kh_range){0, UINT16_MAX});
    return kh_rounding_shift_right(kh_interpolate((const uint16_t *)table, position, 7), 7);
}

static kh_status through_tables(const kh_case *c)
{
    int16_t *exps = kh_scratch(KH_SOFTMAX_TABLE_SIZE * sizeof *exps);
    int16_t *reciprocals = kh_scratch(KH_SOFTMAX_TABLE_SIZE * sizeof *reciprocals);
    kh_fill_exp_table(exps);
    kh_fill_reciprocal_table(reciprocals);
    kh_multiplier multiplier = kh_softmax_int16_multiplier(c);
    int16_t *output = c->output->data;
    for (int32_t start = 0; start < c->output->count; start += depth_of(c)) {
        int32_t end = start + depth_of(c), most = highest(c, start, end), sum = 0;
        for (int32_t i = start; i < end; i++) {
            int32_t difference = kh_requantize(steps_at(c->inputs, i) - most, multiplier);
            output[i] = (int16_t)look_up(exps, UINT16_MAX + difference);
            sum += output[i];
        }
        int32_t headroom = __builtin_clz((unsigned)sum) - 1;
        int32_t mantissa = kh_rounding_shift_right(sum << headroom, 14); /* 1 to 2, in Q16 */
        int32_t inverse = look_up(reciprocals, mantissa - 65536);
        for (int32_t i = start; i < end; i++)
            put_steps(c->output, i, kh_rounding_shift_right(output[i] * inverse, 30 - headroom));
    }
    return KH_OK;
}

static kh_status of_floats(const kh_case *c)
{
    float beta = ((const kh_softmax_attributes *)c->attributes)->beta;
    const float *input = c->inputs->data;
    float *output = c->output->data;
    for (int32_t start = 0; start < c->output->count; start += depth_of(c)) {
        int32_t end = start + depth_of(c);
        float most = -__builtin_inff(), sum = 0;
        for (int32_t i = start; i < end; i++)
            most = input[i] > most ? input[i] : most;
        for (int32_t i = start; i < end; i++) {
            output[i] = (float)kh_exp((input[i] - most) * beta);
            sum += output[i];
        }
        for (int32_t i = start; i < end; i++)
            output[i] /= sum;
    }
    return KH_OK;
}

KH_KERNEL(softmax, KH_TYPE(INT8) | KH_TYPE(UINT8), in_fixed_point);
KH_KERNEL(softmax, KH_TYPE(INT16), through_tables);
KH_KERNEL(softmax, KH_TYPE(FLOAT32), of_floats);
