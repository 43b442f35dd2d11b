/* Walks two broadcast inputs, a row at a time. */
#ifndef BROADCAST_H
#define BROADCAST_H

#include "kh_arithmetic.h"

#define NUMBER_TYPES                                                                              \
    (KH_TYPE(INT8) | KH_TYPE(UINT8) | KH_TYPE(INT16) | KH_TYPE(INT32) | KH_TYPE(INT64) |          \
     KH_TYPE(FLOAT32))

/* Where a row starts in each tensor, and each input's step along it: 1, or 0 to repeat. */
typedef struct {
    int32_t length, a, a_step, b, b_step, output;
} broadcast_row;

typedef void row_function(const kh_case *c, const broadcast_row *row, const void *parameters);

/* Calls `by_type[type of the inputs]` on each row. */
kh_status broadcast(const kh_case *c, row_function *const by_type[], const void *parameters);

/* Defines a row_function. `result` is an expression of the elements a and b, and of p. */
#define ROW_FUNCTION(name, Input, Output, Parameters, result)                                     \
    static void name(const kh_case *c, const broadcast_row *row, const void *parameters)          \
    {                                                                                             \
        const Parameters p = *(const Parameters *)parameters;                                     \
        const Input *next_a = (const Input *)c->inputs[0].data + row->a;                          \
        const Input *next_b = (const Input *)c->inputs[1].data + row->b;                          \
        Output *output = (Output *)c->output->data + row->output, *end = output + row->length;    \
        const int32_t a_step = row->a_step, b_step = row->b_step;                                 \
        for (; output != end; next_a += a_step, next_b += b_step) {                               \
            const Input a = *next_a, b = *next_b;                                                 \
            *output++ = (Output)(result);                                                         \
        }                                                                                         \
    }

#endif
