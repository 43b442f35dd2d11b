/* EQUAL, NOT_EQUAL, GREATER, GREATER_EQUAL, LESS and LESS_EQUAL. */
#include "broadcast.h"

enum { BELOW = 1, LEVEL = 2, ABOVE = 4, UNORDERED = 8 };
#define ORDER(a, b) ((a) < (b) ? BELOW : (a) > (b) ? ABOVE : (a) == (b) ? LEVEL : UNORDERED)

typedef struct {
    int32_t zero_point;
    float scale;
    kh_multiplier multiplier;
} operand;

typedef struct {
    int32_t true_for; /* which orders */
    operand a, b;
} parameters_t;

/* 8-bit operands are compared after rounding to real steps of 2^-8. */
static inline int32_t order_of_bytes(int32_t a, int32_t b, const parameters_t *p)
{
    a = kh_requantize((a - p->a.zero_point) * 256, p->a.multiplier);
    b = kh_requantize((b - p->b.zero_point) * 256, p->b.multiplier);
    return ORDER(a, b);
}

static inline double real_value(int32_t code, operand of)
{
    return (code - of.zero_point) * (double)of.scale;
}

static inline int32_t order_of_reals(int32_t a, int32_t b, const parameters_t *p)
{
    double real_a = real_value(a, p->a), real_b = real_value(b, p->b);
    return ORDER(real_a, real_b);
}

#define ROW(name, Type, order) ROW_FUNCTION(name, Type, bool, parameters_t, p.true_for & (order))
ROW(compare_int8, int8_t, order_of_bytes(a, b, &p))
ROW(compare_uint8, uint8_t, order_of_bytes(a, b, &p))
ROW(compare_int16, int16_t, order_of_reals(a, b, &p))
ROW(compare_int32, int32_t, ORDER(a, b))
ROW(compare_int64, int64_t, ORDER(a, b))
ROW(compare_float, float, ORDER(a, b))
ROW(compare_bool, uint8_t, ORDER(a, b))

static operand operand_of(const kh_tensor *input)
{
    return (operand){input->zero_point, input->scale, kh_quantize_multiplier(input->scale)};
}

static kh_status compare(const kh_case *c, int32_t true_for)
{
    static row_function *const rows[] = {
        [KH_INT8] = compare_int8,   [KH_UINT8] = compare_uint8, [KH_INT16] = compare_int16,
        [KH_INT32] = compare_int32, [KH_INT64] = compare_int64, [KH_FLOAT32] = compare_float,
        [KH_BOOL] = compare_bool,
    };
    parameters_t p = {true_for, operand_of(&c->inputs[0]), operand_of(&c->inputs[1])};
    return broadcast(c, rows, &p);
}

#define COMPARISON(op, types, true_for)                                                           \
    static kh_status op(const kh_case *c)                                                         \
    {                                                                                             \
        return compare(c, true_for);                                                              \
    }                                                                                             \
    KH_KERNEL(op, types, op)

COMPARISON(equal, NUMBER_TYPES | KH_TYPE(BOOL), LEVEL);
COMPARISON(not_equal, NUMBER_TYPES | KH_TYPE(BOOL), BELOW | ABOVE | UNORDERED);
COMPARISON(greater, NUMBER_TYPES, ABOVE);
COMPARISON(greater_equal, NUMBER_TYPES, ABOVE | LEVEL);
COMPARISON(less, NUMBER_TYPES, BELOW);
COMPARISON(less_equal, NUMBER_TYPES, BELOW | LEVEL);
