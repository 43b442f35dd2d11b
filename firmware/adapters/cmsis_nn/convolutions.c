/* CONV_2D, DEPTHWISE_CONV_2D and TRANSPOSE_CONV, through the functions that choose a kernel. */
#include "glue.h"

typedef struct {
    const kh_case *c;
    cmsis_nn_dims input, filter, bias, output;
    cmsis_nn_per_channel_quant_params multipliers;
} layer;

static layer layer_of(const kh_case *c)
{
    const cmsis_nn_dims output = dims_of(c->output), bias = {1, 1, 1, output.c};
    return (layer){c, dims_of(&c->inputs[0]), dims_of(&c->inputs[1]), bias, output,
                   channel_multipliers(c, output.c, kh_convolution_multiplier)};
}

/* What every wrapper takes after its parameters. */
#define OPERANDS(l, bias_data)                                                                    \
    &(l).multipliers, &(l).input, (l).c->inputs[0].data, &(l).filter, (l).c->inputs[1].data,      \
        &(l).bias, bias_data, &(l).output, (l).c->output->data

/* Asks a wrapper how much scratch it needs, and calls it with that. */
#define CALL(wrapper, params, l, bias_data)                                                       \
    ({                                                                                            \
        const cmsis_nn_context context =                                                          \
            context_of(wrapper##_get_buffer_size(&params, &(l).input, &(l).filter, &(l).output)); \
        status_of(wrapper(&context, &params, OPERANDS(l, bias_data)));                            \
    })

static kh_pair filter_of(const kh_case *c)
{
    return (kh_pair){c->inputs[1].shape[1], c->inputs[1].shape[2]};
}

static cmsis_nn_conv_params params_of(const kh_case *c)
{
    const kh_convolution_attributes *p = c->attributes;
    kh_window window = kh_window_over(c->inputs, filter_of(c), p->stride, p->dilation, p->padding);
    return (cmsis_nn_conv_params){
        .input_offset = -c->inputs[0].zero_point,
        .output_offset = c->output->zero_point,
        .stride = tile_of(p->stride),
        .padding = padding_of(window),
        .dilation = tile_of(p->dilation),
        .activation = activation_of(p->activation, c->output),
    };
}

static kh_status conv_2d(const kh_case *c)
{
    const layer l = layer_of(c);
    const cmsis_nn_conv_params params = params_of(c);
    if (c->output->type == KH_INT8 && c->inputs[1].type == KH_INT8)
        return CALL(arm_convolve_wrapper_s8, params, l, bias_of(c));
    if (l.filter.c != l.input.c)
        return kh_decline("CMSIS-NN has grouped convolution only for int8 inputs and weights");
    if (c->inputs[1].type == KH_INT4)
        return CALL(arm_convolve_wrapper_s4, params, l, bias_of(c));
    const cmsis_nn_bias_data bias = {bias_of(c), .is_int32_bias = !kh_has_wide_accumulator(c)};
    return CALL(arm_convolve_wrapper_s16, params, l, &bias);
}

static kh_status depthwise_conv_2d(const kh_case *c)
{
    const layer l = layer_of(c);
    const cmsis_nn_conv_params plain = params_of(c);
    const cmsis_nn_dw_conv_params params = {
        .input_offset = plain.input_offset,
        .output_offset = plain.output_offset,
        .ch_mult = l.output.c / l.input.c,
        .stride = plain.stride,
        .padding = plain.padding,
        .dilation = plain.dilation,
        .activation = plain.activation,
    };
    if (c->output->type == KH_INT16)
        return CALL(arm_depthwise_conv_wrapper_s16, params, l, bias_of(c));
    if (c->inputs[1].type == KH_INT4)
        return CALL(arm_depthwise_conv_wrapper_s4, params, l, bias_of(c));
    return CALL(arm_depthwise_conv_wrapper_s8, params, l, bias_of(c));
}

static kh_status transpose_conv(const kh_case *c)
{
    const kh_transpose_conv_attributes *p = c->attributes;
    const layer l = layer_of(c);
    const kh_window window =
        kh_window_over(c->output, filter_of(c), p->stride, (kh_pair){1, 1}, p->padding);
    const cmsis_nn_transpose_conv_params params = {
        .input_offset = -c->inputs[0].zero_point,
        .output_offset = c->output->zero_point,
        .stride = tile_of(p->stride),
        .padding = padding_of(window),
        .padding_offsets = {.w = window.width.padding % 2, .h = window.height.padding % 2},
        .dilation = {1, 1},
        .activation = activation_of(p->activation, c->output),
    };
    const cmsis_nn_context sums =
        context_of(arm_transpose_conv_s8_get_buffer_size(&params, &l.input, &l.filter, &l.output));
    const cmsis_nn_context reversed = context_of(
        arm_transpose_conv_s8_get_reverse_conv_buffer_size(&params, &l.input, &l.filter));
    return status_of(
        arm_transpose_conv_wrapper_s8(&sums, &reversed, &params, OPERANDS(l, bias_of(c))));
}

KH_KERNEL(conv_2d, KH_TYPE(INT8) | KH_TYPE(INT16), conv_2d);
KH_KERNEL(depthwise_conv_2d, KH_TYPE(INT8) | KH_TYPE(INT16), depthwise_conv_2d);
KH_KERNEL(transpose_conv, KH_TYPE(INT8), transpose_conv);
