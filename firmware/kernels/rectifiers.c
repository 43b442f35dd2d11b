/* RELU, RELU6 and LEAKY_RELU. */
#include "codes.h"

static kh_status rectify(const kh_case *c, int32_t activation)
{
    kh_multiplier multiplier = kh_rectifier_multiplier(c, 1);
    kh_range range = kh_activation_range(activation, c->output);
    int32_t zero = c->output->zero_point;
    for (int32_t i = 0; i < c->output->count; i++) {
        int32_t code = zero + kh_requantize(steps_at(c->inputs, i), multiplier);
        put_steps(c->output, i, kh_clamp(code, range) - zero);
    }
    return KH_OK;
}

static kh_status relu(const kh_case *c)
{
    return rectify(c, KH_ACTIVATION_RELU);
}

static kh_status relu6(const kh_case *c)
{
    /* TFLite Micro only clamps, as if the output had the input's quantization. */
    kh_tensor output = *c->output;
    if (output.type == KH_UINT8 ? KH_PROFILE_UINT8_RELU6_CLAMP : KH_PROFILE_RELU6_CLAMP) {
        output.scale = c->inputs->scale;
        output.zero_point = c->inputs->zero_point;
    }
    return rectify(&(kh_case){.inputs = c->inputs, .output = &output}, KH_ACTIVATION_RELU6);
}

static kh_status leaky_relu(const kh_case *c)
{
    float alpha = ((const kh_leaky_relu_attributes *)c->attributes)->alpha;
    kh_multiplier above = kh_rectifier_multiplier(c, 1);
    kh_multiplier below = kh_rectifier_multiplier(c, __builtin_fabsf(alpha));
    int32_t sign = alpha < 0 ? -1 : 1;
    for (int32_t i = 0; i < c->output->count; i++) {
        int32_t x = steps_at(c->inputs, i);
        put_steps(c->output, i, x < 0 ? sign * kh_requantize(x, below) : kh_requantize(x, above));
    }
    return KH_OK;
}

static kh_status rectify_floats(const kh_case *c, float ceiling)
{
    const float *input = c->inputs->data;
    float *output = c->output->data;
    for (int32_t i = 0; i < c->output->count; i++)
        output[i] = kh_float_clamp(input[i], (kh_float_range){0, ceiling});
    return KH_OK;
}

static kh_status relu_floats(const kh_case *c)
{
    return rectify_floats(c, __builtin_inff());
}

static kh_status relu6_floats(const kh_case *c)
{
    return rectify_floats(c, 6);
}

static kh_status leaky_relu_floats(const kh_case *c)
{
    float alpha = ((const kh_leaky_relu_attributes *)c->attributes)->alpha;
    const float *input = c->inputs->data;
    float *output = c->output->data;
    for (int32_t i = 0; i < c->output->count; i++)
        output[i] = input[i] > 0 ? input[i] : input[i] * alpha;
    return KH_OK;
}

KH_KERNEL(relu, QUANTIZED_TYPES, relu);
KH_KERNEL(relu, KH_TYPE(FLOAT32), relu_floats);
KH_KERNEL(relu6, QUANTIZED_TYPES, relu6);
KH_KERNEL(relu6, KH_TYPE(FLOAT32), relu6_floats);
KH_KERNEL(leaky_relu, QUANTIZED_TYPES, leaky_relu);
KH_KERNEL(leaky_relu, KH_TYPE(FLOAT32), leaky_relu_floats);
