/* Operators that only move values: RESHAPE, TRANSPOSE, PAD and CONCATENATION. */
#include "broadcast.h"
#include "codes.h"
#include "walk.h"

static size_t bytes_in(const kh_tensor *tensor, int32_t elements)
{
    static const uint8_t widths[] = {
        [KH_BOOL] = 1,  [KH_INT8] = 1,    [KH_UINT8] = 1, [KH_INT16] = 2,
        [KH_INT32] = 4, [KH_FLOAT32] = 4, [KH_INT64] = 8,
    };
    return (size_t)elements * widths[tensor->type];
}

static void copy(const kh_tensor *output, int32_t to, const kh_tensor *input, int32_t from,
                 int32_t count)
{
    __builtin_memcpy((char *)output->data + bytes_in(output, to),
                     (const char *)input->data + bytes_in(input, from), bytes_in(input, count));
}

static kh_status reshape(const kh_case *c)
{
    copy(c->output, 0, c->inputs, 0, c->output->count);
    return KH_OK;
}

static kh_status transpose(const kh_case *c)
{
    const kh_list *perm = &((const kh_transpose_attributes *)c->attributes)->perm;
    walk input = walk_over(c->inputs), source = walk_over(c->output);
    for (int32_t axis = 0; axis < perm->count; axis++)
        source.strides[axis] = input.strides[perm->at[axis]];
    for (int32_t i = 0; i < c->output->count; i++, advance(&source))
        copy(c->output, i, c->inputs, source.offset, 1);
    return KH_OK;
}

static kh_status pad(const kh_case *c)
{
    const kh_list *paddings = &((const kh_pad_attributes *)c->attributes)->paddings;
    /* Only the types of one byte have a zero point other than 0. */
    __builtin_memset(c->output->data, c->output->zero_point, bytes_in(c->output, c->output->count));
    walk inside = walk_over(c->output);
    for (int32_t axis = 0; axis < inside.rank; axis++) {
        inside.extents[axis] = c->inputs->shape[axis];
        inside.offset += paddings->at[2 * axis] * inside.strides[axis];
    }
    for (int32_t i = 0; i < c->inputs->count; i++, advance(&inside))
        copy(c->output, inside.offset, c->inputs, i, 1);
    return KH_OK;
}

/* LiteRT joins uint8 tensors of unlike quantization, with this float32 arithmetic. */
static void rescale(const kh_tensor *output, int32_t to, const kh_tensor *input, int32_t from,
                    int32_t count)
{
    const uint8_t *codes = (const uint8_t *)input->data + from;
    float factor = input->scale * (1 / output->scale);
    for (int32_t i = 0; i < count; i++)
        put_steps(output, to + i, kh_round(codes[i] * factor - (float)input->zero_point * factor));
}

static kh_status concatenation(const kh_case *c)
{
    const kh_tensor *output = c->output;
    int32_t axis = from_front(((const kh_concatenation_attributes *)c->attributes)->axis, output);
    int32_t stride = walk_over(output).strides[axis];
    for (int32_t row = 0, done = 0; done < output->count; row++) {
        for (const kh_tensor *input = c->inputs; input < c->inputs + c->input_count; input++) {
            int32_t count = input->shape[axis] * stride;
            bool alike = input->scale == output->scale && input->zero_point == output->zero_point;
            if (alike || input->type != KH_UINT8)
                copy(output, done, input, row * count, count);
            else
                rescale(output, done, input, row * count, count);
            done += count;
        }
    }
    return KH_OK;
}

KH_KERNEL(reshape, NUMBER_TYPES | KH_TYPE(BOOL), reshape);
KH_KERNEL(transpose, NUMBER_TYPES | KH_TYPE(BOOL), transpose);
KH_KERNEL(pad, NUMBER_TYPES, pad);
KH_KERNEL(concatenation, NUMBER_TYPES | KH_TYPE(BOOL), concatenation);
