#include "products.h"

static kh_status fully_connected(const kh_case *c)
{
    const kh_fully_connected_attributes *p = c->attributes;
    const kh_tensor *weights = &c->inputs[1];
    const int32_t units = weights->shape[0], depth = weights->shape[1];

    for (int32_t unit = 0; unit < units; unit++) {
        accumulator a = start_channel(c, unit, p->activation, kh_fully_connected_multiplier);
#if KH_PROFILE_FULLY_CONNECTED_REAL || KH_PROFILE_PER_CHANNEL_FULLY_CONNECTED_REAL
        if (weights->scale_count > 1 ? KH_PROFILE_PER_CHANNEL_FULLY_CONNECTED_REAL
                                     : weights->scale_count * KH_PROFILE_FULLY_CONNECTED_REAL != 0)
            a.real_factor = kh_rescaling_factor(c, unit, false);
#endif
        for (int32_t row = 0; row * units < c->output->count; row++) {
            accumulate(&a, depth, row * depth, 1, unit * depth, 1);
            finish(&a, row * units + unit);
        }
    }
    return KH_OK;
}

KH_KERNEL(fully_connected, LINEAR_TYPES, fully_connected);
