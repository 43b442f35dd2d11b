/* From a case to the structures that CMSIS-NN takes.
 *
 * The adapter does what a runtime does before it calls the library, and none of the library's
 * work. It declines a case only if arm_nnfunctions.h rules it out, or the library refuses it. */
#ifndef GLUE_H
#define GLUE_H

#include "arm_nnfunctions.h"
#include "kh_linear.h"

#define MOST_AXES 4
#define TOO_MANY_AXES "CMSIS-NN takes at most 4 dimensions"

/* A shape of at most MOST_AXES, with ones in front. */
cmsis_nn_dims dims_of(const kh_tensor *tensor);

cmsis_nn_activation activation_of(int32_t activation, const kh_tensor *output);

/* Guarded scratch of exactly the size that the library asked for, even if that is 0. */
cmsis_nn_context context_of(int32_t bytes);

/* A multiplier and a shift for each channel, in scratch. */
cmsis_nn_per_channel_quant_params channel_multipliers(const kh_case *c, int32_t channels,
                                                      kh_multiplier of(const kh_case *, int32_t));

kh_status status_of(arm_cmsis_nn_status status);

/* Calls function_s8 or function_s16, as the case `c` needs. Only their pointers' types differ. */
#define CALL_BY_TYPE(function, ...)                                                               \
    status_of(c->output->type == KH_INT8 ? function##_s8(__VA_ARGS__) : function##_s16(__VA_ARGS__))

static inline const void *bias_of(const kh_case *c)
{
    return c->input_count == 3 ? c->inputs[2].data : NULL;
}

static inline cmsis_nn_tile tile_of(kh_pair pair)
{
    return (cmsis_nn_tile){.w = pair.width, .h = pair.height};
}

/* The padding ahead of the image. */
static inline cmsis_nn_tile padding_of(kh_window window)
{
    return (cmsis_nn_tile){.w = window.width.padding / 2, .h = window.height.padding / 2};
}

#endif
