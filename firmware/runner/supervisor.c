/* Runs a kernel on a stack of its own and against the clock, and catches its crashes. */
#include "runner.h"

#define SYST_CSR KH_REGISTER(0xE000E010)
#define SYST_RVR KH_REGISTER(0xE000E014)
#define SYST_CVR KH_REGISTER(0xE000E018)
#define VTOR KH_REGISTER(0xE000ED08)
#define CFSR KH_REGISTER(0xE000ED28)
#define HFSR KH_REGISTER(0xE000ED2C)
#define MMFAR KH_REGISTER(0xE000ED34)
#define BFAR KH_REGISTER(0xE000ED38)
#define DEMCR KH_REGISTER(0xE000EDFC)
#define DWT_CTRL KH_REGISTER(0xE0001000)
#define DWT_CYCCNT KH_REGISTER(0xE0001004)

#define SYST_ON_CORE_CLOCK 5u
#define SYST_INTERRUPT 2u
#define SYSTICK_VECTOR 0x3Cu
#define CFSR_MMFAR_VALID (1u << 7)
#define DEMCR_TRACE_ON (1u << 24)
#define RETURN_TO_PROCESS_STACK 4u
#define THUMB_STATE (1u << 24)
#define STACK_PAINT 0xC3

typedef struct {
    uint32_t r0_to_r3[4], r12, lr, pc, xpsr;
} exception_frame;

static volatile bool in_kernel;
static volatile uint32_t ticks_left;

static void paint_stack(uint8_t *end)
{
    __builtin_memset(kh_stack_guard, STACK_PAINT, (size_t)(end - kh_stack_guard));
}

/* The lowest word of its stack that a kernel has written to. */
static uint8_t *stack_low_water(void)
{
    word *at = (word *)kh_stack_guard;
    while (at != (word *)kh_stack_top && *at == STACK_PAINT * 0x01010101u)
        at++;
    return (uint8_t *)at;
}

static bool stack_overflowed(void)
{
    return !all_equal(kh_stack_guard, kh_stack_limit, STACK_PAINT);
}

void supervisor_init(void)
{
    paint_stack(kh_stack_limit);
    SYST_RVR = WIRE_TICK_CYCLES - 1;
    SYST_CVR = 0;
    /* In RAM on a core with no VTOR, a tick would run somebody else's handler. */
    bool ours = KH_REGISTER(VTOR + SYSTICK_VECTOR) == (uintptr_t)tick_entry;
    SYST_CSR = SYST_ON_CORE_CLOCK | (ours ? SYST_INTERRUPT : 0);
    __asm__ volatile("cpsie i");
}

#if KH_COUNTS_WITH_SYSTICK || (__ARM_ARCH_ISA_THUMB == 1 && !KH_COUNTS_WITH_DWT)
static void run_counter(bool on)
{
    if (on)
        SYST_CVR = 0; /* start a whole period, so that short kernels see no wrap */
}

static uint32_t read_counter(void)
{
    uint32_t ticks, elapsed;
    do {
        ticks = ticks_left;
        elapsed = -SYST_CVR % WIRE_TICK_CYCLES;
    } while (ticks != ticks_left);
    return elapsed - ticks * WIRE_TICK_CYCLES;
}
#else
static void run_counter(bool on)
{
    if (on)
        SYST_CVR = 0; /* a tick adds to the count and the stack, so leave none to chance */
    DEMCR |= DEMCR_TRACE_ON; /* a debugger clears this when it leaves */
    DWT_CTRL = (DWT_CTRL & ~1u) | on;
}

static uint32_t read_counter(void)
{
    return DWT_CYCCNT;
}
#endif

kh_status call_on_stack(const kh_case *c, kh_status (*run)(const kh_case *), void *stack);
void leave_for_main_stack(void) __attribute__((noreturn));

/* What C cannot say, in instructions that every Cortex-M has. */
__asm__(".syntax unified\n"
        ".pushsection .text.supervisor, \"ax\"\n"
        ".macro function name\n"
        "   .global \\name\n .type \\name, %function\n .thumb_func\n \\name:\n"
        ".endm\n"

        "function call_on_stack\n"
        "   push {r4, lr}\n"
        "   msr psp, r2\n"
        "   movs r4, #2\n"
        "   mrs r3, control\n orrs r3, r4\n msr control, r3\n isb\n"
        "   blx r1\n"
        "   movs r4, #2\n"
        "   mrs r3, control\n bics r3, r4\n msr control, r3\n isb\n"
        "   pop {r4, pc}\n"

        "function leave_for_main_stack\n"
        "   movs r0, #0\n msr control, r0\n isb\n"
        "   ldr r0, =kh_main_stack_top\n mov sp, r0\n"
        "   bl serve_after_fault\n"

        "function tick_entry\n"
        "   push {r4, lr}\n"
        "   bl out_of_time\n"
        "   pop {r1, r2}\n mov lr, r2\n"
        "   cmp r0, #0\n bne 1f\n"
        "   bx lr\n"

        "function exception_entry\n"
        "1: mov r4, lr\n"
        "   mov r0, lr\n mrs r1, msp\n mrs r2, psp\n"
        "   bl record_exception\n"
        "   msr msp, r0\n"
        /* Return to thread mode, on the main stack, through a basic frame. */
        "   movs r0, #0x18\n orrs r4, r0\n movs r0, #4\n bics r4, r0\n"
        "   bx r4\n"
        ".ltorg\n"
        ".popsection");

kh_status run_supervised(const kh_kernel *kernel, const kh_case *c, uint32_t ticks, bool measure)
{
    uint32_t before = 0;
    if (measure) {
        paint_stack(kh_stack_top);
        run_counter(true);
    }
    ticks_left = ticks;
    protect(true);
    in_kernel = true;
    if (measure)
        before = read_counter();
    kh_status status = call_on_stack(c, kernel->run, kh_stack_top);
    if (measure)
        report.cost = read_counter() - before;
    in_kernel = false;
    protect(false);
    if (measure) {
        run_counter(false);
        report.stack = (uint32_t)(kh_stack_top - stack_low_water());
    }
    if (stack_overflowed())
        abandon_kernel(FINDING_STACK_OVERFLOW);
    return status;
}

static void stop_kernel(int finding)
{
    in_kernel = false;
    protect(false);
    report.finding = (uint8_t)finding;
}

void abandon_kernel(int finding)
{
    stop_kernel(finding);
    leave_for_main_stack();
}

__attribute__((used)) bool out_of_time(void)
{
    if (!in_kernel || --ticks_left)
        return false;
    report.finding = FINDING_HANG;
    return true;
}

/* Fills in the report, and returns a frame that leads out of the handler into a restart. */
__attribute__((used)) exception_frame *record_exception(uint32_t exc_return, uint8_t *main_stack,
                                                        uint8_t *process_stack)
{
    static exception_frame way_out[8] __attribute__((aligned(8))); /* the rest is spare stack */
    bool on_kernel_stack = exc_return & RETURN_TO_PROCESS_STACK;
    bool overflow = on_kernel_stack && (process_stack < kh_stack_limit || stack_overflowed());
    stop_kernel(!in_kernel                       ? FINDING_RUNNER_CRASH
                : overflow                       ? FINDING_STACK_OVERFLOW
                : report.finding == FINDING_HANG ? FINDING_HANG
                                                 : FINDING_CRASH);

    uint8_t *stack = on_kernel_stack ? process_stack : main_stack;
    if (stack >= kh_stack_guard && stack < kh_arena) {
        report.pc = ((exception_frame *)stack)->pc;
        report.lr = ((exception_frame *)stack)->lr;
    }
#if __ARM_ARCH_ISA_THUMB == 2
    uint32_t status = report.fault_status = CFSR;
    report.fault_address = status & CFSR_MMFAR_VALID ? MMFAR : BFAR;
    CFSR = status;
    HFSR = HFSR;
#endif
    way_out[7] = (exception_frame){.pc = (uintptr_t)leave_for_main_stack & ~1u, .xpsr = THUMB_STATE};
    return &way_out[7];
}
