/* Reads and writes the elements of an integer tensor of at most 32 bits, whatever its type. */
#ifndef CODES_H
#define CODES_H

#include "kh_nonlinear.h"

#define QUANTIZED_TYPES (KH_TYPE(INT8) | KH_TYPE(UINT8) | KH_TYPE(INT16))

/* How many steps an element is above the zero point. */
int32_t steps_at(const kh_tensor *tensor, int32_t index);

/* Adds the zero point, and saturates. */
void put_steps(const kh_tensor *tensor, int32_t index, int32_t steps);

#endif
