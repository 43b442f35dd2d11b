/* Fused activations, as the range to which they clamp. */
#include <float.h>

#include "kh_arithmetic.h"

kh_range kh_type_range(int32_t type)
{
    switch (type) {
    case KH_INT8:
        return (kh_range){INT8_MIN, INT8_MAX};
    case KH_UINT8:
        return (kh_range){0, UINT8_MAX};
    case KH_INT16:
        return (kh_range){INT16_MIN, INT16_MAX};
    default:
        return (kh_range){INT32_MIN, INT32_MAX};
    }
}

kh_float_range kh_float_activation_range(int32_t activation)
{
    switch (activation) {
    case KH_ACTIVATION_RELU:
        return (kh_float_range){0, FLT_MAX};
    case KH_ACTIVATION_RELU_N1_TO_1:
        return (kh_float_range){-1, 1};
    case KH_ACTIVATION_RELU6:
        return (kh_float_range){0, 6};
    default:
        return (kh_float_range){-FLT_MAX, FLT_MAX};
    }
}

/* The division is in float32. */
static int32_t code_of(float real, const kh_tensor *output)
{
    return output->zero_point + kh_round(output->scale_count ? real / output->scale : real);
}

kh_range kh_activation_range(int32_t activation, const kh_tensor *output)
{
    kh_float_range real = kh_float_activation_range(activation);
    kh_range all = kh_type_range(output->type);
    return (kh_range){
        real.min == -FLT_MAX ? all.min : kh_clamp(code_of(real.min, output), all),
        real.max == FLT_MAX ? all.max : kh_clamp(code_of(real.max, output), all),
    };
}
