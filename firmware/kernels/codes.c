#include "codes.h"

int32_t steps_at(const kh_tensor *tensor, int32_t index)
{
    switch (tensor->type) {
    case KH_INT8:
        return ((const int8_t *)tensor->data)[index] - tensor->zero_point;
    case KH_UINT8:
        return ((const uint8_t *)tensor->data)[index] - tensor->zero_point;
    case KH_INT16:
        return ((const int16_t *)tensor->data)[index] - tensor->zero_point;
    default:
        return ((const int32_t *)tensor->data)[index];
    }
}

void put_steps(const kh_tensor *tensor, int32_t index, int32_t steps)
{
    int32_t code = kh_clamp(steps + tensor->zero_point, kh_type_range(tensor->type));
    switch (tensor->type) {
    case KH_INT32:
        ((int32_t *)tensor->data)[index] = code;
        break;
    case KH_INT16:
        ((int16_t *)tensor->data)[index] = (int16_t)code;
        break;
    default:
        ((uint8_t *)tensor->data)[index] = (uint8_t)code;
    }
}
