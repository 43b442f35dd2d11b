/* AVERAGE_POOL_2D and MAX_POOL_2D. */
#include "glue.h"

typedef struct {
    cmsis_nn_pool_params params;
    cmsis_nn_dims input, filter, output;
} layer;

static layer layer_of(const kh_case *c)
{
    const kh_pool_attributes *p = c->attributes;
    kh_window window = kh_window_over(c->inputs, p->filter, p->stride, (kh_pair){1, 1}, p->padding);
    return (layer){
        {tile_of(p->stride), padding_of(window), activation_of(p->activation, c->output)},
        dims_of(c->inputs),
        {1, p->filter.height, p->filter.width, 1},
        dims_of(c->output),
    };
}

static kh_status average_pool_2d(const kh_case *c)
{
    const layer l = layer_of(c);
    const cmsis_nn_context context = context_of(
        c->output->type == KH_INT8 ? arm_avgpool_s8_get_buffer_size(l.output.w, l.input.c)
                                   : arm_avgpool_s16_get_buffer_size(l.output.w, l.input.c));
    return CALL_BY_TYPE(arm_avgpool, &context, &l.params, &l.input, c->inputs->data, &l.filter,
                        &l.output, c->output->data);
}

static kh_status max_pool_2d(const kh_case *c)
{
    const layer l = layer_of(c);
    const cmsis_nn_context context = context_of(0);
    return CALL_BY_TYPE(arm_max_pool, &context, &l.params, &l.input, c->inputs->data, &l.filter,
                        &l.output, c->output->data);
}

KH_KERNEL(average_pool_2d, KH_TYPE(INT8) | KH_TYPE(INT16), average_pool_2d);
KH_KERNEL(max_pool_2d, KH_TYPE(INT8) | KH_TYPE(INT16), max_pool_2d);
