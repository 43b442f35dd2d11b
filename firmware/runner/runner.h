/* What the parts of the runner offer one another. */
#ifndef RUNNER_H
#define RUNNER_H

#include "kernel_harness.h"
#include "kh_board.h"
#include "kh_uart.h"
#include "kh_wire.h"

/* For state that must outlast a restart, which resets all other variables. */
#define KEPT __attribute__((section(".noinit")))

typedef uint32_t __attribute__((may_alias)) word;
/* A word at any address. */
typedef struct __attribute__((packed, may_alias)) {
    uint32_t value;
} loose_word;

/* Steps through 16 bytes with no branch, each of which costs an emulator several instructions. */
#define FOUR_WORDS(at) _Pragma("GCC unroll 4") for (size_t at = 0; at < 16; at += 4)

static inline uintptr_t round_up(uintptr_t value, uintptr_t multiple)
{
    return (value + multiple - 1) & -multiple;
}

/* The linker script's. The kernel's stack grows down towards its guard, and then out of RAM. */
extern uint8_t kh_arena[], kh_arena_end[], kh_stack_guard[], kh_stack_limit[], kh_stack_top[];
extern const kh_kernel kh_kernels[], kh_kernels_end[];

/* startup.c */
void reset_variables(void);

/* link_uart.c or link_memory.c */
void link_init(void);
/* Waits for the bytes up to the next zero. Returns 0 if there are more than `room`. */
size_t link_receive(uint8_t *into, size_t room);
void link_send(const uint8_t *bytes, size_t size);
/* The start and the end of a reply. */
void link_turn_around(void);
void link_flush(void);

/* serve.c */
void serve_from_boot(void) __attribute__((noreturn));
/* Reports the trial that was cut short, and goes on with every variable reset. */
void serve_after_fault(void) __attribute__((noreturn));

/* trial.c. Runs the trial at *cursor and moves past it. False if `report` has a finding. */
extern report_record report;
bool run_trial(uint8_t **cursor, uint8_t *batch_end, bool last, outcome_record *outcome);

/* recipes.c. Makes piece number `piece` of a tensor of which `tensor` describes one piece. */
void expand_recipe(const kh_tensor *tensor, size_t size, int source, uint32_t first, uint32_t piece);

/* slots.c */
bool all_equal(const uint8_t *at, const uint8_t *end, uint8_t fill);

/* supervisor.c */
void supervisor_init(void);
kh_status run_supervised(const kh_kernel *kernel, const kh_case *c, uint32_t ticks, bool measure);
void abandon_kernel(int finding) __attribute__((noreturn));
void exception_entry(void);
void tick_entry(void);

/* services.c */
extern char log_text[WIRE_LOG_BYTES];
extern const char *decline_reason;
enum { STATUS_DECLINED = INT32_MIN };

/* protection.c */
bool protection_init(void);
void protect(bool on);
bool can_fence(void);
/* Where input number `input` can end so that a read past it traps, or NULL if nowhere. `spare`
 * is 32 bytes of the input's own slot, with room for it before them. */
uint8_t *raise_fence(int input, size_t room, uint8_t *spare);
void lower_fences(void);

#endif
