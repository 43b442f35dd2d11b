/* Visits the places of a shape in row-major order, keeping an offset by any strides. */
#ifndef WALK_H
#define WALK_H

#include "kernel_harness.h"

typedef struct {
    int32_t rank, offset;
    int32_t extents[KH_MAX_RANK], strides[KH_MAX_RANK], indices[KH_MAX_RANK];
} walk;

/* At the first element of a tensor, with its own extents and strides. */
static inline walk walk_over(const kh_tensor *tensor)
{
    walk w = {.rank = tensor->rank};
    for (int32_t axis = w.rank - 1, stride = 1; axis >= 0; stride *= tensor->shape[axis--]) {
        w.extents[axis] = tensor->shape[axis];
        w.strides[axis] = stride;
    }
    return w;
}

/* After the last place it comes back to the first. */
static inline void advance(walk *w)
{
    for (int32_t axis = w->rank - 1; axis >= 0; axis--) {
        w->offset += w->strides[axis];
        if (++w->indices[axis] < w->extents[axis])
            return;
        w->offset -= w->strides[axis] * w->extents[axis];
        w->indices[axis] = 0;
    }
}

/* An axis that may be counted from the back, counted from the front. */
static inline int32_t from_front(int32_t axis, const kh_tensor *tensor)
{
    return axis < 0 ? axis + tensor->rank : axis;
}

#endif
