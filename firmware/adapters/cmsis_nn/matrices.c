/* FULLY_CONNECTED and BATCH_MATMUL. */
#include "glue.h"

static cmsis_nn_fc_params params_of(const kh_case *c, int32_t activation)
{
    return (cmsis_nn_fc_params){
        .input_offset = -c->inputs[0].zero_point,
        .filter_offset = -c->inputs[1].zero_point,
        .output_offset = c->output->zero_point,
        .activation = activation_of(activation, c->output),
    };
}

static kh_status fully_connected(const kh_case *c)
{
    const kh_fully_connected_attributes *p = c->attributes;
    const kh_tensor *weights = &c->inputs[1];
    const int32_t units = weights->shape[0], depth = weights->shape[1];
    const int32_t rows = c->output->count / units;
    const bool per_channel = weights->scale_count > 1;
    const cmsis_nn_dims input = {rows, 1, 1, depth}, filter = {depth, 1, 1, units};
    const cmsis_nn_dims bias = {1, 1, 1, units}, output = {rows, 1, 1, units};
    const cmsis_nn_fc_params params = params_of(c, p->activation);
    const cmsis_nn_per_channel_quant_params each =
        channel_multipliers(c, weights->scale_count, kh_fully_connected_multiplier);
#define CALL(function, multipliers)                                                               \
    status_of(function(&context, &params, &multipliers, &input, c->inputs[0].data, &filter,       \
                       weights->data, &bias, bias_of(c), &output, c->output->data))

    if (c->output->type == KH_INT8 && weights->type == KH_INT8) {
        const cmsis_nn_quant_params either = {each.multiplier, each.shift, per_channel};
        const cmsis_nn_context context =
            context_of(arm_fully_connected_s8_get_buffer_size(&filter));
        if (context.size) /* the caller fills it, as the weights are constant */
            arm_vector_sum_s8(context.buf, depth, units, weights->data, params.input_offset,
                              params.filter_offset, bias_of(c));
        return CALL(arm_fully_connected_wrapper_s8, either);
    }
    if (per_channel)
        return kh_decline("CMSIS-NN's per-channel fully_connected takes only int8 by int8");
    const cmsis_nn_per_tensor_quant_params one = {*each.multiplier, *each.shift};
    if (weights->type == KH_INT4) {
        const cmsis_nn_context context = context_of(0);
        return CALL(arm_fully_connected_s4, one);
    }
    if (!kh_has_wide_accumulator(c))
        return kh_decline("CMSIS-NN's int16 fully_connected takes only an int64 bias");
    const cmsis_nn_context context = context_of(arm_fully_connected_s16_get_buffer_size(&filter));
    return CALL(arm_fully_connected_s16, one);
}

typedef struct {
    cmsis_nn_dims dims;
    const void *data;
} matrices;

/* The library multiplies rows by rows, and leaves any transposing to its caller. */
static matrices as_rows(const kh_tensor *tensor, bool transpose)
{
    const cmsis_nn_dims dims = dims_of(tensor);
    if (!transpose)
        return (matrices){dims, tensor->data};
    const size_t width = tensor->type == KH_INT16 ? 2 : 1, row_bytes = (size_t)dims.c * width;
    char *const transposed = kh_scratch((size_t)tensor->count * width), *to = transposed;
    const char *matrix = tensor->data;
    for (int32_t left = dims.n * dims.h; left; left--, matrix += (size_t)dims.w * row_bytes)
        for (size_t column = 0; column < row_bytes; column += width)
            for (size_t row = 0; row < (size_t)dims.w; row++, to += width)
                __builtin_memcpy(to, matrix + row * row_bytes + column, width);
    return (matrices){{dims.n, dims.h, dims.c, dims.w}, transposed};
}

static kh_status batch_matmul(const kh_case *c)
{
    if (c->output->rank > MOST_AXES)
        return kh_decline(TOO_MANY_AXES);
    const kh_batch_matmul_attributes *p = c->attributes;
    const matrices x = as_rows(&c->inputs[0], p->adj_x), y = as_rows(&c->inputs[1], !p->adj_y);
    const cmsis_nn_dims output = dims_of(c->output);
    const cmsis_nn_bmm_params params = {.fc_params = params_of(c, KH_ACTIVATION_NONE)};
    const kh_multiplier by = kh_batch_matmul_multiplier(c);
    const cmsis_nn_per_tensor_quant_params multiplier = {by.mantissa, by.shift};
    const cmsis_nn_context context = context_of(arm_fully_connected_s8_get_buffer_size(&output));
    return CALL_BY_TYPE(arm_batch_matmul, &context, &params, &multiplier, &x.dims, x.data, &y.dims,
                        y.data, &output, c->output->data);
}

KH_KERNEL(fully_connected, KH_TYPE(INT8) | KH_TYPE(INT16), fully_connected);
KH_KERNEL(batch_matmul, KH_TYPE(INT8) | KH_TYPE(INT16), batch_matmul);
