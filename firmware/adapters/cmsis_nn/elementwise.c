/* ADD, MUL, MAXIMUM and MINIMUM. */
#include "glue.h"

#define NO_BROADCAST "CMSIS-NN adds and multiplies only vectors of one length"

static bool broadcasts(const kh_case *c)
{
    return c->inputs[0].count != c->output->count || c->inputs[1].count != c->output->count;
}

static kh_status add(const kh_case *c)
{
    if (broadcasts(c))
        return kh_decline(NO_BROADCAST);
    const kh_sum_attributes *p = c->attributes;
    const kh_tensor *a = &c->inputs[0], *b = &c->inputs[1], *output = c->output;
    const kh_sum_multipliers by = kh_add_multipliers(c);
    const kh_range range = kh_activation_range(p->activation, output);
    return CALL_BY_TYPE(arm_elementwise_add, a->data, b->data,
                        -a->zero_point, by.a.mantissa, by.a.shift,
                        -b->zero_point, by.b.mantissa, by.b.shift, by.left_shift,
                        output->data, output->zero_point, by.output.mantissa, by.output.shift,
                        range.min, range.max, output->count);
}

static kh_status mul(const kh_case *c)
{
    if (broadcasts(c))
        return kh_decline(NO_BROADCAST);
    const kh_mul_attributes *p = c->attributes;
    const kh_tensor *a = &c->inputs[0], *b = &c->inputs[1], *output = c->output;
    const kh_multiplier by = kh_mul_multiplier(c);
    const kh_range range = kh_activation_range(p->activation, output);
    return CALL_BY_TYPE(arm_elementwise_mul, a->data, b->data, -a->zero_point, -b->zero_point,
                        output->data, output->zero_point, by.mantissa, by.shift,
                        range.min, range.max, output->count);
}

static kh_status extreme(const kh_case *c, __typeof__(arm_maximum_s8) *function)
{
    if (c->output->rank > MOST_AXES)
        return kh_decline(TOO_MANY_AXES);
    const kh_tensor *a = &c->inputs[0], *b = &c->inputs[1];
    const cmsis_nn_dims a_dims = dims_of(a), b_dims = dims_of(b), output = dims_of(c->output);
    const cmsis_nn_context context = context_of(0);
    return status_of(
        function(&context, a->data, &a_dims, b->data, &b_dims, c->output->data, &output));
}

static kh_status maximum(const kh_case *c)
{
    return extreme(c, arm_maximum_s8);
}

static kh_status minimum(const kh_case *c)
{
    return extreme(c, arm_minimum_s8);
}

KH_KERNEL(add, KH_TYPE(INT8) | KH_TYPE(INT16), add);
KH_KERNEL(mul, KH_TYPE(INT8) | KH_TYPE(INT16), mul);
KH_KERNEL(maximum, KH_TYPE(INT8), maximum);
KH_KERNEL(minimum, KH_TYPE(INT8), minimum);
