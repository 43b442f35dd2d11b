/* MAXIMUM and MINIMUM. They compare codes, and ignore quantization. */
#include "broadcast.h"

/* The second operand wins unless the first strictly does, which settles NaN and -0. */
#define ROW(name, Type) ROW_FUNCTION(name, Type, Type, bool, (p ? a > b : a < b) ? a : b)
ROW(extreme_int8, int8_t)
ROW(extreme_uint8, uint8_t)
ROW(extreme_int16, int16_t)
ROW(extreme_int32, int32_t)
ROW(extreme_int64, int64_t)
ROW(extreme_float, float)

static row_function *const rows[] = {
    [KH_INT8] = extreme_int8,   [KH_UINT8] = extreme_uint8, [KH_INT16] = extreme_int16,
    [KH_INT32] = extreme_int32, [KH_INT64] = extreme_int64, [KH_FLOAT32] = extreme_float,
};

static kh_status maximum(const kh_case *c)
{
    return broadcast(c, rows, &(bool){true});
}

static kh_status minimum(const kh_case *c)
{
    return broadcast(c, rows, &(bool){false});
}

KH_KERNEL(maximum, NUMBER_TYPES, maximum);
KH_KERNEL(minimum, NUMBER_TYPES, minimum);
