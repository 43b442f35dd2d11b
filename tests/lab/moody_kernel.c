/* An int8 RELU that resets the core on every PERIODth call. */
#include "kernel_harness.h"

static kh_status relu(const kh_case *c)
{
    static int calls;
    if (++calls == PERIOD)
        for (;;)
            *(volatile uint32_t *)0xE000ED0C = 0x05FA0004;
    const int8_t *input = c->inputs->data;
    for (int32_t i = 0; i < c->output->count; i++)
        ((int8_t *)c->output->data)[i] = input[i] > 0 ? input[i] : 0;
    return KH_OK;
}

KH_KERNEL(relu, KH_TYPE(INT8), relu);
