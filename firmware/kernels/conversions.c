/* QUANTIZE and DEQUANTIZE. */
#include "codes.h"

static kh_status quantize_floats(const kh_case *c)
{
    const float *input = c->inputs->data;
    for (int32_t i = 0; i < c->output->count; i++)
        put_steps(c->output, i, kh_round(input[i] / c->output->scale));
    return KH_OK;
}

static kh_status quantize_codes(const kh_case *c)
{
    kh_multiplier multiplier = kh_conversion_multiplier(c);
    for (int32_t i = 0; i < c->output->count; i++)
        put_steps(c->output, i, kh_requantize(steps_at(c->inputs, i), multiplier));
    return KH_OK;
}

static kh_status dequantize(const kh_case *c)
{
    float *output = c->output->data;
    for (int32_t i = 0; i < c->output->count; i++)
        output[i] = (float)steps_at(c->inputs, i) * c->inputs->scale;
    return KH_OK;
}

KH_KERNEL(quantize, KH_TYPE(FLOAT32), quantize_floats);
KH_KERNEL(quantize, QUANTIZED_TYPES | KH_TYPE(INT32), quantize_codes);
KH_KERNEL(dequantize, QUANTIZED_TYPES, dequantize);
