#include "glue.h"

cmsis_nn_dims dims_of(const kh_tensor *tensor)
{
    int32_t extents[MOST_AXES] = {1, 1, 1, 1};
    for (int32_t axis = 0; axis < tensor->rank; axis++)
        extents[MOST_AXES - tensor->rank + axis] = tensor->shape[axis];
    return (cmsis_nn_dims){extents[0], extents[1], extents[2], extents[3]};
}

cmsis_nn_activation activation_of(int32_t activation, const kh_tensor *output)
{
    kh_range range = kh_activation_range(activation, output);
    return (cmsis_nn_activation){range.min, range.max};
}

cmsis_nn_context context_of(int32_t bytes)
{
    return (cmsis_nn_context){kh_scratch((size_t)bytes), bytes};
}

cmsis_nn_per_channel_quant_params channel_multipliers(const kh_case *c, int32_t channels,
                                                      kh_multiplier of(const kh_case *, int32_t))
{
    int32_t *mantissas = kh_scratch((size_t)channels * sizeof *mantissas);
    int32_t *shifts = kh_scratch((size_t)channels * sizeof *shifts);
    for (int32_t channel = 0; channel < channels; channel++) {
        kh_multiplier multiplier = of(c, channel);
        mantissas[channel] = multiplier.mantissa;
        shifts[channel] = multiplier.shift;
    }
    return (cmsis_nn_per_channel_quant_params){mantissas, shifts};
}

kh_status status_of(arm_cmsis_nn_status status)
{
    if (status == ARM_CMSIS_NN_ARG_ERROR)
        return kh_decline("CMSIS-NN returned ARM_CMSIS_NN_ARG_ERROR");
    if (status == ARM_CMSIS_NN_NO_IMPL_ERROR)
        return kh_decline("CMSIS-NN returned ARM_CMSIS_NN_NO_IMPL_ERROR");
    return status;
}
