/* There is no heap: kh_scratch() takes the place of malloc(). */
#ifndef KH_STDLIB_H
#define KH_STDLIB_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

void abort(void) __attribute__((noreturn));

static inline int abs(int value)
{
    return __builtin_abs(value);
}

static inline long labs(long value)
{
    return __builtin_labs(value);
}

static inline long long llabs(long long value)
{
    return __builtin_llabs(value);
}

#ifdef __cplusplus
}
#endif
#endif
