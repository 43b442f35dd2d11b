/* ADD, SUB and MUL. */
#include "broadcast.h"

typedef struct {
    int32_t a_zero, b_zero, output_zero;
    kh_range codes;
    kh_float_range reals;
    int64_t min, max; /* for int64 */
    int32_t sign;     /* of the second operand of a sum */
    kh_sum_multipliers sum;
    kh_multiplier product;
    int32_t a_shift, b_shift;
} parameters_t;

static parameters_t prepare(const kh_case *c, int32_t activation)
{
    kh_float_range reals = kh_float_activation_range(activation);
    kh_range codes = kh_activation_range(activation, c->output);
    return (parameters_t){
        .a_zero = c->inputs[0].zero_point,
        .b_zero = c->inputs[1].zero_point,
        .output_zero = c->output->zero_point,
        .codes = codes,
        .reals = reals,
        .min = codes.min == INT32_MIN ? INT64_MIN : codes.min,
        .max = codes.max == INT32_MAX ? INT64_MAX : codes.max,
    };
}

static inline int64_t clamp_int64(int64_t value, const parameters_t *p)
{
    value = value < p->min ? p->min : value;
    return value > p->max ? p->max : value;
}

/* Clamping first keeps the addition of the zero point from overflowing. */
static inline int32_t to_code(int32_t steps, const parameters_t *p)
{
    kh_range reachable = {p->codes.min - p->output_zero, p->codes.max - p->output_zero};
    return kh_clamp(steps, reachable) + p->output_zero;
}

/* A sum's multipliers are all below 1. Knowing that, the compiler drops the left shifts. */
static inline int32_t scale_down(int32_t value, kh_multiplier by)
{
    if (by.shift > 0)
        __builtin_unreachable();
    return kh_requantize(value, by);
}

__attribute__((always_inline)) static inline int32_t sum(int32_t a, int32_t b, const parameters_t *p)
{
    a = scale_down((a - p->a_zero) * (1 << p->sum.left_shift), p->sum.a);
    b = scale_down((b - p->b_zero) * (1 << p->sum.left_shift), p->sum.b);
    return to_code(scale_down(a + p->sign * b, p->sum.output), p);
}

static inline int32_t shifted_sum(int32_t a, int32_t b, const parameters_t *p)
{
    a = kh_rounding_shift_right(a, p->a_shift);
    b = kh_rounding_shift_right(b, p->b_shift);
    return to_code(a + p->sign * b, p);
}

static inline int32_t product(int32_t a, int32_t b, const parameters_t *p)
{
    return to_code(kh_requantize((a - p->a_zero) * (b - p->b_zero), p->product), p);
}

#define ROW(name, Type, result) ROW_FUNCTION(name, Type, Type, parameters_t, result)
ROW(sum_int8, int8_t, sum(a, b, &p))
ROW(sum_uint8, uint8_t, sum(a, b, &p))
ROW(sum_int16, int16_t, sum(a, b, &p))
ROW(sum_shifted, int16_t, shifted_sum(a, b, &p))
ROW(sum_int32, int32_t, kh_clamp(p.sign < 0 ? a - b : a + b, p.codes))
ROW(sum_int64, int64_t, clamp_int64(p.sign < 0 ? a - b : a + b, &p))
ROW(sum_float, float, kh_float_clamp(p.sign < 0 ? a - b : a + b, p.reals))
ROW(mul_int8, int8_t, product(a, b, &p))
ROW(mul_uint8, uint8_t, product(a, b, &p))
ROW(mul_int16, int16_t, product(a, b, &p))
ROW(mul_int32, int32_t, kh_clamp(a * b, p.codes))
ROW(mul_int64, int64_t, clamp_int64(a * b, &p))
ROW(mul_float, float, kh_float_clamp(a * b, p.reals))

#if KH_PROFILE_INT16_POWER_OF_TWO_SHIFT
/* LiteRT takes a scale for a power of two if its logarithm is within 0.001 of a whole number. */
static bool find_exponent(const kh_tensor *tensor, int32_t *exponent)
{
    const float nearly_one = 1.0006934f, raised = tensor->scale * nearly_one;
    double power = 1;
    for (*exponent = 0; power < raised; ++*exponent)
        power *= 2;
    for (; power > raised; --*exponent)
        power /= 2;
    return tensor->zero_point == 0 && tensor->scale < power * nearly_one;
}

/* Whether one right shift is all the rescaling that is needed. */
static bool find_shifts(const kh_case *c, parameters_t *p)
{
    const kh_sum_attributes *attributes = c->attributes;
    int32_t a, b, output;
    if (!attributes->pot_scale_int16 || !find_exponent(&c->inputs[0], &a) ||
        !find_exponent(&c->inputs[1], &b) || !find_exponent(c->output, &output))
        return false;
    p->a_shift = output - a;
    p->b_shift = output - b;
    return output == (a > b ? a : b) && p->a_shift + p->b_shift < 32;
}
#else
#define find_shifts(c, p) false
#endif

static kh_status add_or_subtract(const kh_case *c, int32_t sign,
                                 kh_sum_multipliers (*derive)(const kh_case *))
{
    const kh_sum_attributes *attributes = c->attributes;
    parameters_t p = prepare(c, attributes->activation);
    p.sign = sign;
    if (c->output->scale_count)
        p.sum = derive(c);
    row_function *const rows[] = {
        [KH_INT8] = sum_int8,
        [KH_UINT8] = sum_uint8,
        [KH_INT16] = c->output->type == KH_INT16 && find_shifts(c, &p) ? sum_shifted : sum_int16,
        [KH_INT32] = sum_int32,
        [KH_INT64] = sum_int64,
        [KH_FLOAT32] = sum_float,
    };
    return broadcast(c, rows, &p);
}

static kh_status add(const kh_case *c)
{
    return add_or_subtract(c, 1, kh_add_multipliers);
}

static kh_status sub(const kh_case *c)
{
    return add_or_subtract(c, -1, kh_sub_multipliers);
}

static kh_status mul(const kh_case *c)
{
    static row_function *const rows[] = {
        [KH_INT8] = mul_int8,   [KH_UINT8] = mul_uint8, [KH_INT16] = mul_int16,
        [KH_INT32] = mul_int32, [KH_INT64] = mul_int64, [KH_FLOAT32] = mul_float,
    };
    const kh_mul_attributes *attributes = c->attributes;
    parameters_t p = prepare(c, attributes->activation);
    if (c->output->scale_count)
        p.product = kh_mul_multiplier(c);
    return broadcast(c, rows, &p);
}

KH_KERNEL(add, NUMBER_TYPES, add);
KH_KERNEL(sub, NUMBER_TYPES, sub);
KH_KERNEL(mul, NUMBER_TYPES, mul);
