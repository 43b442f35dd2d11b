#include "broadcast.h"

/* Shapes line up at their last axis, so `depth` counts back from there. */
static int32_t extent(const kh_tensor *tensor, int32_t depth)
{
    return depth < tensor->rank ? tensor->shape[tensor->rank - 1 - depth] : 1;
}

kh_status broadcast(const kh_case *c, row_function *const by_type[], const void *parameters)
{
    broadcast_axis axes[KH_MAX_RANK], *axis = axes;
    *axis = (broadcast_axis){.extent = 1};
    /* Within the axes so far: each input's elements, and how far a walk over them takes it. */
    int32_t a_count = 1, b_count = 1, a_moved = 0, b_moved = 0, pattern = 0;
    for (int32_t depth = 0; depth < c->output->rank; depth++) {
        int32_t a = extent(&c->inputs[0], depth), b = extent(&c->inputs[1], depth);
        int32_t spans = (a > 1) | (b > 1) << 1;
        if (spans && spans != pattern) {
            axis += pattern != 0;
            *axis = (broadcast_axis){1, 0, (a > 1) * a_count - a_moved, (b > 1) * b_count - b_moved};
            pattern = spans;
        }
        axis->extent *= extent(c->output, depth);
        a_count *= a;
        b_count *= b;
        /* A walk stops one step past the last element of its last row. */
        a_moved = a_count - 1 + axes[0].a_step;
        b_moved = b_count - 1 + axes[0].b_step;
    }
    by_type[c->inputs[0].type](c, axes, parameters);
    return KH_OK;
}
