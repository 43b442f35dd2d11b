/* MEAN, over any set of axes. */
#include "codes.h"
#include "walk.h"

/* An input element's offset is the sum of those of the two walks. */
typedef struct {
    walk kept, reduced;
    int32_t count;
} reduction;

static reduction reduction_of(const kh_case *c)
{
    const kh_list *axes = &((const kh_mean_attributes *)c->attributes)->axes;
    reduction r = {walk_over(c->inputs), walk_over(c->inputs), c->inputs->count / c->output->count};
    for (int32_t i = 0; i < axes->count; i++)
        r.kept.extents[from_front(axes->at[i], c->inputs)] = 1;
    for (int32_t axis = 0; axis < c->inputs->rank; axis++)
        r.reduced.extents[axis] /= r.kept.extents[axis];
    return r;
}

static kh_status of_codes(const kh_case *c)
{
    reduction r = reduction_of(c);
    kh_multiplier multiplier = kh_mean_multiplier(c);
    for (int32_t i = 0; i < c->output->count; i++, advance(&r.kept)) {
        uint32_t sum = 0; /* only the whole sum is sure to fit */
        for (int32_t n = 0; n < r.count; n++, advance(&r.reduced))
            sum += (uint32_t)steps_at(c->inputs, r.kept.offset + r.reduced.offset);
        put_steps(c->output, i, kh_requantize((int32_t)sum, multiplier));
    }
    return KH_OK;
}

static kh_status of_floats(const kh_case *c)
{
    reduction r = reduction_of(c);
    const float *input = c->inputs->data;
    float *output = c->output->data;
    for (int32_t i = 0; i < c->output->count; i++, advance(&r.kept)) {
        float sum = 0;
        for (int32_t n = 0; n < r.count; n++, advance(&r.reduced))
            sum += input[r.kept.offset + r.reduced.offset];
        output[i] = sum / (float)r.count;
    }
    return KH_OK;
}

KH_KERNEL(mean, QUANTIZED_TYPES, of_codes);
KH_KERNEL(mean, KH_TYPE(FLOAT32), of_floats);
