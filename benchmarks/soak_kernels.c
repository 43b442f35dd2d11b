/* An int8 MAXIMUM of equal shapes, which goes wrong in the way that its first elements ask for. */
#include "kernel_harness.h"

#define AIRCR (*(volatile uint32_t *)0xE000ED0C)
#define SYSTEM_RESET 0x05FA0004u

/* As in soak.py. */
enum { TRIGGER = 42 };
enum { WRONG_VALUE, STRAY_WRITE, UNWRITTEN, CRASH, RESET };

static kh_status maximum(const kh_case *c)
{
    const int8_t *a = c->inputs[0].data, *b = c->inputs[1].data;
    volatile int8_t *output = c->output->data;
    int32_t count = c->output->count, fault = a[0] == TRIGGER ? b[0] : -1;
    for (int32_t i = fault == UNWRITTEN; i < count; i++)
        output[i] = a[i] > b[i] ? a[i] : b[i];
    if (fault == WRONG_VALUE)
        output[count - 1] ^= 1;
    if (fault == STRAY_WRITE)
        output[count] = 1;
    if (fault == CRASH)
        __builtin_trap();
    while (fault == RESET)
        AIRCR = SYSTEM_RESET;
    return KH_OK;
}

KH_KERNEL(maximum, KH_TYPE(INT8), maximum);
