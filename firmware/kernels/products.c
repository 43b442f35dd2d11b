#include "products.h"

accumulator start_channel(const kh_case *c, int32_t channel, int32_t activation,
                          kh_multiplier multiplier_of(const kh_case *, int32_t))
{
    accumulator a = {.c = c};
    const void *bias = c->input_count == 3 ? c->inputs[2].data : NULL;
    if (c->output->type == KH_FLOAT32) {
        a.float_range = kh_float_activation_range(activation);
        if (bias)
            a.float_bias = ((const float *)bias)[channel];
        return a;
    }
    a.range = kh_activation_range(activation, c->output);
    a.multiplier = multiplier_of(c, channel);
    a.wide = kh_has_wide_accumulator(c);
    if (bias)
        a.bias = a.wide ? ((const int64_t *)bias)[channel] : ((const int32_t *)bias)[channel];
    return a;
}

static int32_t int4_at(const uint8_t *bytes, int32_t index)
{
    return (int8_t)(index & 1 ? bytes[index >> 1] : bytes[index >> 1] << 4) >> 4;
}

#define AT(Type, data, index) ((const Type *)(data))[index]
#define SUM(total, product)                                                                       \
    for (; count > 0; count--, input += input_step, weight += weight_step)                        \
    total += (product)

void accumulate(accumulator *a, int32_t count, int32_t input, int32_t input_step, int32_t weight,
                int32_t weight_step)
{
    const kh_tensor *inputs = a->c->inputs;
    const void *x = inputs[0].data, *w = inputs[1].data;
    const int32_t x_zero = inputs[0].zero_point, w_zero = inputs[1].zero_point;
    /* The products of 8-bit codes may wrap this on the way, but their sum fits an int32. */
    uint32_t narrow = 0;
    if (inputs[0].type == KH_INT8 && inputs[1].type == KH_INT8)
        SUM(narrow, (AT(int8_t, x, input) - x_zero) * (AT(int8_t, w, weight) - w_zero));
    else if (inputs[1].type == KH_INT4)
        SUM(narrow, (AT(int8_t, x, input) - x_zero) * int4_at(w, weight));
    else if (inputs[1].type == KH_UINT8)
        SUM(narrow, (AT(uint8_t, x, input) - x_zero) * (AT(uint8_t, w, weight) - w_zero));
    else if (inputs[1].type == KH_INT8)
        SUM(a->sum, AT(int16_t, x, input) * AT(int8_t, w, weight));
    else if (inputs[1].type == KH_INT16)
        SUM(a->sum, AT(int16_t, x, input) * AT(int16_t, w, weight));
    else
        SUM(a->float_sum, AT(float, x, input) * AT(float, w, weight));
    a->sum += (int32_t)narrow;
}

static int32_t rescaled(const accumulator *a, int64_t total)
{
#if KH_PROFILE_FULLY_CONNECTED_REAL || KH_PROFILE_PER_CHANNEL_FULLY_CONNECTED_REAL
    if (a->real_factor != 0) {
        double steps = (double)(a->wide ? total : (int32_t)total) * a->real_factor;
        int32_t whole = (int32_t)steps;
        return whole + (int32_t)((steps - whole) * 2); /* ties go away from zero */
    }
#endif
    return a->wide ? kh_requantize_wide(total, a->multiplier)
                   : kh_requantize((int32_t)total, a->multiplier);
}

void finish(accumulator *a, int32_t index)
{
    const kh_tensor *output = a->c->output;
    if (output->type == KH_FLOAT32) {
        float total = a->float_sum + a->float_bias;
        ((float *)output->data)[index] = kh_float_clamp(total, a->float_range);
        a->float_sum = 0;
    } else {
        int32_t code = rescaled(a, a->sum + a->bias) + output->zero_point;
        store_code(output, index, kh_clamp(code, a->range));
        a->sum = 0;
    }
}
