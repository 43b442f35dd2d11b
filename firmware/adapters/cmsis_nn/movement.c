/* RESHAPE, TRANSPOSE, PAD and CONCATENATION. */
#include "glue.h"

static kh_status reshape(const kh_case *c)
{
    arm_reshape_s8(c->inputs->data, c->output->data, (uint32_t)c->output->count);
    return KH_OK;
}

/* Here alone, a short shape has its ones behind. A kh_tensor's has too. */
static cmsis_nn_dims leading_dims_of(const kh_tensor *tensor)
{
    return (cmsis_nn_dims){tensor->shape[0], tensor->shape[1], tensor->shape[2], tensor->shape[3]};
}

static kh_status transpose(const kh_case *c)
{
    if (c->output->rank > MOST_AXES)
        return kh_decline(TOO_MANY_AXES);
    const kh_list *perm = &((const kh_transpose_attributes *)c->attributes)->perm;
    uint32_t order[MOST_AXES] = {0};
    for (int32_t axis = 0; axis < perm->count; axis++)
        order[axis] = (uint32_t)perm->at[axis];
    const cmsis_nn_transpose_params params = {perm->count ? perm->count : 1, order};
    const cmsis_nn_dims input = leading_dims_of(c->inputs), output = leading_dims_of(c->output);
    return status_of(arm_transpose_s8(c->inputs->data, c->output->data, &input, &output, &params));
}

/* `side` is 0 for the padding ahead of each axis, and 1 for that behind. */
static cmsis_nn_dims padding_on(const kh_case *c, int32_t side)
{
    const kh_list *paddings = &((const kh_pad_attributes *)c->attributes)->paddings;
    int32_t cells[MOST_AXES] = {0};
    for (int32_t axis = 0; axis < c->output->rank; axis++)
        cells[MOST_AXES - c->output->rank + axis] = paddings->at[2 * axis + side];
    return (cmsis_nn_dims){cells[0], cells[1], cells[2], cells[3]};
}

static kh_status pad(const kh_case *c)
{
    if (c->output->rank > MOST_AXES)
        return kh_decline(TOO_MANY_AXES);
    const cmsis_nn_dims input = dims_of(c->inputs);
    const cmsis_nn_dims ahead = padding_on(c, 0), behind = padding_on(c, 1);
    return status_of(arm_pad_s8(c->inputs->data, c->output->data, (int8_t)c->output->zero_point,
                                &input, &ahead, &behind));
}

/* The library calls the axes x, y, z and w, counting from the last. */
static void place(const kh_tensor *input, const kh_tensor *output, int32_t axis, uint32_t offset)
{
    const cmsis_nn_dims dims = dims_of(input);
    const uint16_t x = (uint16_t)dims.c, y = (uint16_t)dims.w;
    const uint16_t z = (uint16_t)dims.h, w = (uint16_t)dims.n;
    const uint16_t total = (uint16_t)output->shape[axis];
    switch (output->rank - axis) {
    case 1:
        arm_concatenation_s8_x(input->data, x, y, z, w, output->data, total, offset);
        break;
    case 2:
        arm_concatenation_s8_y(input->data, x, y, z, w, output->data, total, offset);
        break;
    case 3:
        arm_concatenation_s8_z(input->data, x, y, z, w, output->data, total, offset);
        break;
    default:
        arm_concatenation_s8_w(input->data, x, y, z, w, output->data, offset);
    }
}

static kh_status concatenation(const kh_case *c)
{
    const kh_tensor *output = c->output;
    if (output->rank > MOST_AXES)
        return kh_decline(TOO_MANY_AXES);
    for (int32_t axis = 0; axis < output->rank; axis++)
        if (output->shape[axis] > UINT16_MAX)
            return kh_decline("CMSIS-NN's concatenation takes extents of at most 65,535");
    int32_t axis = ((const kh_concatenation_attributes *)c->attributes)->axis;
    axis += axis < 0 ? output->rank : 0;
    uint32_t offset = 0;
    for (const kh_tensor *input = c->inputs; input < c->inputs + c->input_count; input++) {
        bool alike = input->scale == output->scale && input->zero_point == output->zero_point;
        if (!alike && input->type == KH_UINT8)
            return kh_decline("CMSIS-NN's concatenation does not rescale");
        place(input, output, axis, offset);
        offset += (uint32_t)input->shape[axis];
    }
    return KH_OK;
}

KH_KERNEL(reshape, KH_TYPE(INT8), reshape);
KH_KERNEL(transpose, KH_TYPE(INT8), transpose);
KH_KERNEL(pad, KH_TYPE(INT8), pad);
KH_KERNEL(concatenation, KH_TYPE(INT8) | KH_TYPE(UINT8), concatenation);
