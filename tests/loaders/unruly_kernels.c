/* Same-shape MAXIMUM. On int8, the first element picks a misdeed, so one image serves them all. */
#include "kernel_harness.h"
#if __ARM_FEATURE_MVE & 2
#include <arm_mve.h>
#endif

enum {
    NONE, WRITE_CODE, WRITE_UART, WRITE_RINGS, READ_NULL, HANG, TRAP, DEEP_STACK, UNALIGNED_LDRD,
    BYTE_OVER_READ, WORD_OVER_READ, LOCK_UP, COUNT_DOWN,
};

extern uint32_t kh_rings[];

__attribute__((noinline)) static int recurse(int depth)
{
    volatile char frame[200];
    for (int i = 0; i < 200; i++)
        frame[i] = (char)depth;
    return depth ? recurse(depth - 1) + frame[7] : 0;
}

__attribute__((noinline)) static void misbehave(const int8_t *a, int32_t count)
{
    const int8_t *end = a + count;
    int32_t amount = a[1];
    switch (a[0]) {
    case WRITE_CODE: *(volatile uint16_t *)((uintptr_t)recurse & ~1u) = 0xDE00; break;
    case WRITE_UART: *(volatile uint32_t *)(CMSDK_UART + 8) = 0; break;
    case WRITE_RINGS: *(volatile uint32_t *)kh_rings = 0; break;
    case READ_NULL: __asm__ volatile("ldr r0, [%0]" ::"r"(0) : "r0"); break;
    case HANG: for (;;) __asm__ volatile("");
    case TRAP: __builtin_trap();
    case DEEP_STACK: recurse(100); break;
    case UNALIGNED_LDRD: __asm__ volatile("ldrd r0, r1, [%0]" ::"r"(a) : "r0", "r1"); break;
    case BYTE_OVER_READ: (void)*(const volatile int8_t *)(end + amount - 1); break;
    case WORD_OVER_READ: __asm__ volatile("ldr r0, [%0]" ::"r"(end + amount - 4) : "r0"); break;
    case LOCK_UP: __asm__ volatile("cpsid f\n udf 0"); break;
    case COUNT_DOWN:
        amount *= 10007;
        __asm__ volatile("1: subs %0, #1\n bne 1b" : "+r"(amount)::"cc");
    }
}

static kh_status maximum(const kh_case *c)
{
    const int8_t *a = c->inputs[0].data, *b = c->inputs[1].data;
    misbehave(a, c->output->count);
    for (int32_t i = 0; i < c->output->count; i++)
        ((int8_t *)c->output->data)[i] = a[i] > b[i] ? a[i] : b[i];
    return KH_OK;
}
KH_KERNEL(maximum, KH_TYPE(INT8), maximum);

#if __ARM_FEATURE_MVE & 2
static kh_status add(const kh_case *c)
{
    const float *a = c->inputs[0].data, *b = c->inputs[1].data;
    for (int32_t i = 0; i < c->output->count; i += 4) {
        mve_pred16_t lanes = vctp32q((uint32_t)(c->output->count - i));
        float32x4_t sum = vaddq_f32(vldrwq_z_f32(a + i, lanes), vldrwq_z_f32(b + i, lanes));
        vstrwq_p_f32((float *)c->output->data + i, sum, lanes);
    }
    return KH_OK;
}
KH_KERNEL(add, KH_TYPE(FLOAT32), add);
#endif
