/* From reset to the request loop. */
#include "runner.h"

#define VTOR KH_REGISTER(0xE000ED08)
#define CPACR KH_REGISTER(0xE000ED88)
#define FPCCR KH_REGISTER(0xE000EF34)
#define CPACR_FPU_ON (0xFu << 20)
#define FPCCR_LAZY_STACKING (1u << 30)
#define FPSCR_MODES (0x1Fu << 22) /* rounding, flush to zero, default NaN, half precision */

typedef void handler(void);
extern uint8_t kh_main_stack_top[], kh_data[], kh_data_end[], kh_data_image[], kh_bss[], kh_bss_end[];
extern handler *const kh_constructors[], *const kh_constructors_end[];

handler reset_entry;

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    handler *reset, *faults[13], *tick;
} vectors = {
    kh_main_stack_top,
    reset_entry,
    {[0 ... 12] = exception_entry},
    tick_entry,
};

void reset_variables(void)
{
    __builtin_memcpy(kh_data, kh_data_image, (size_t)(kh_data_end - kh_data));
    __builtin_memset(kh_bss, 0, (size_t)(kh_bss_end - kh_bss));
    supervisor_init();
#ifdef __ARM_FP
    uint32_t fpscr;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(fpscr));
    __asm__ volatile("vmsr fpscr, %0" ::"r"(fpscr & ~FPSCR_MODES));
#endif
    for (handler *const *construct = kh_constructors; construct != kh_constructors_end; construct++)
        (*construct)();
}

__attribute__((used)) void boot(void)
{
    VTOR = (uintptr_t)&vectors;
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    CPACR |= CPACR_FPU_ON;
    /* A lazy save could land on a stack that we have abandoned since. */
    FPCCR &= ~FPCCR_LAZY_STACKING;
    __asm__ volatile("dsb\n isb" ::: "memory");
#endif
    link_init();
    serve_from_boot();
}

/* A debugger may jump here with any stack pointer. */
__attribute__((naked)) void reset_entry(void)
{
    __asm__(".syntax unified\n"
            "ldr r0, =kh_main_stack_top\n"
            "mov sp, r0\n"
            "bl boot\n"
            ".ltorg");
}
