/* SOFTMAX, LOGISTIC, TANH, RELU and RELU6. */
#include "glue.h"
#include "kh_nonlinear.h"

/* The library's CMake build leaves arm_softmax_u8 out. */
#ifndef KH_CMSIS_NN_SOFTMAX_U8
#define KH_CMSIS_NN_SOFTMAX_U8 0
#endif

static int32_t depth_of(const kh_case *c)
{
    return c->output->shape[c->output->rank - 1];
}

static kh_status softmax_of_bytes(const kh_case *c)
{
    const kh_input_scaling scaling = kh_softmax_scaling(c);
    const kh_multiplier by = scaling.multiplier;
    if (by.shift < 0)
        return kh_decline("CMSIS-NN's 8-bit softmax takes no negative shift");
#define CALL(function)                                                                            \
    function(c->inputs->data, c->output->count / depth_of(c), depth_of(c),                        \
             by.mantissa, by.shift, -scaling.radius, c->output->data)
    if (KH_CMSIS_NN_SOFTMAX_U8 && c->output->type == KH_UINT8)
        CALL(arm_softmax_u8);
    else if (c->output->type == KH_INT16)
        CALL(arm_softmax_s8_s16);
    else
        CALL(arm_softmax_s8);
    return KH_OK;
}

static kh_status softmax_int16(const kh_case *c)
{
    int16_t *exps = kh_scratch(KH_SOFTMAX_TABLE_SIZE * sizeof *exps);
    int16_t *reciprocals = kh_scratch(KH_SOFTMAX_TABLE_SIZE * sizeof *reciprocals);
    kh_fill_exp_table(exps);
    kh_fill_reciprocal_table(reciprocals);
    const cmsis_nn_softmax_lut_s16 tables = {exps, reciprocals};
    const kh_multiplier by = kh_softmax_int16_multiplier(c);
    return status_of(arm_softmax_s16(c->inputs->data, c->output->count / depth_of(c), depth_of(c),
                                     by.mantissa, by.shift, &tables, c->output->data));
}

/* The input's scale is given as 2^(left_shift - 12), so the factor is 3 times a power of two. */
static kh_status sigmoid(const kh_case *c, arm_nn_activation_type type)
{
    const kh_table_scaling scaling = kh_sigmoid_int16_scaling(c, type == ARM_TANH);
    const int32_t left_shift = 13 - scaling.shift;
    if (scaling.factor != 3 << 13 || left_shift >= 3)
        return kh_decline("CMSIS-NN's sigmoids take only power-of-two scales up to 2^-10");
    return status_of(arm_nn_activation_s16(c->inputs->data, c->output->data, c->output->count,
                                           left_shift, type));
}

static kh_status logistic(const kh_case *c)
{
    return sigmoid(c, ARM_SIGMOID);
}

static kh_status hyperbolic_tangent(const kh_case *c)
{
    return sigmoid(c, ARM_TANH);
}

/* The library's rectifiers clamp codes in place, and know nothing of quantization. */
static kh_status rectify(const kh_case *c, int32_t activation, int32_t highest_code)
{
    const kh_tensor *input = c->inputs, *output = c->output;
    const kh_range range = kh_activation_range(activation, output);
    if (input->scale != output->scale || input->zero_point || output->zero_point)
        return kh_decline("CMSIS-NN's rectifiers take no zero point, and do not rescale");
    if (range.max != highest_code)
        return kh_decline("CMSIS-NN's relu6 clamps at the code 6, whatever the scale");
    if (output->count > UINT16_MAX)
        return kh_decline("CMSIS-NN's rectifiers take at most 65,535 elements");
    const uint16_t count = (uint16_t)output->count;
    __builtin_memcpy(output->data, input->data, output->type == KH_INT16 ? 2u * count : count);
    if (activation == KH_ACTIVATION_RELU6)
        arm_relu6_s8(output->data, count);
    else if (output->type == KH_INT8)
        arm_relu_q7(output->data, count);
    else
        arm_relu_q15(output->data, count);
    return KH_OK;
}

static kh_status relu(const kh_case *c)
{
    return rectify(c, KH_ACTIVATION_RELU, kh_type_range(c->output->type).max);
}

static kh_status relu6(const kh_case *c)
{
    return rectify(c, KH_ACTIVATION_RELU6, 6);
}

KH_KERNEL(softmax, KH_TYPE(INT8) | (KH_CMSIS_NN_SOFTMAX_U8 ? KH_TYPE(UINT8) : 0), softmax_of_bytes);
KH_KERNEL(softmax, KH_TYPE(INT16), softmax_int16);
KH_KERNEL(logistic, KH_TYPE(INT16), logistic);
KH_KERNEL(tanh, KH_TYPE(INT16), hyperbolic_tangent);
KH_KERNEL(relu, KH_TYPE(INT8) | KH_TYPE(INT16), relu);
KH_KERNEL(relu6, KH_TYPE(INT8), relu6);
