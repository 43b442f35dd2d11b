/* Keeps a kernel to read-only code and its own RAM, where the core has an MPU, and sets the
 * fences at which a read past an input traps. */
#include "runner.h"

#define MPU_TYPE KH_REGISTER(0xE000ED90)
#define MPU_CTRL KH_REGISTER(0xE000ED94)
#define MPU_RNR KH_REGISTER(0xE000ED98)
#define MPU_RBAR KH_REGISTER(0xE000ED9C)
#define MPU_RASR_OR_RLAR KH_REGISTER(0xE000EDA0)
#define MPU_MAIR0 KH_REGISTER(0xE000EDC0)

#define FENCE_BYTES 32
#define COUNT(array) (int)(sizeof(array) / sizeof(*(array)))

typedef struct {
    uint32_t start, last;
} range;

typedef enum { NO_ACCESS, READ_EXECUTE, READ_WRITE, ANY_ACCESS } access;

/* Code and data come first, then the islands. */
static const range memories[] = KH_MEMORIES;
enum { CODE, DATA, FIRST_ISLAND };

static int region_count, fence_count;

#if __ARM_ARCH >= 8
/* Regions that overlap trap, so a fence needs no rights of its own. */
static range set_region(int number, range wanted, access rights)
{
    const uint32_t normal_uncached = 0x44, read_only = 4, never_execute = 1;
    MPU_MAIR0 = normal_uncached;
    MPU_RNR = (uint32_t)number;
    MPU_RBAR = (wanted.start & ~31u) | (rights == READ_EXECUTE ? read_only : never_execute);
    MPU_RASR_OR_RLAR = (wanted.last & ~31u) | 1;
    return wanted;
}
#else
/* A region is an aligned power of two, of which eighths can be left out. Returns what it covers.
 * Where regions overlap, the higher number decides. */
static range set_region(int number, range wanted, access rights)
{
    static const uint32_t permissions[] = {
        [NO_ACCESS] = 1u << 28,
        [READ_EXECUTE] = 6u << 24,
        [READ_WRITE] = 1u << 28 | 3u << 24,
        [ANY_ACCESS] = 3u << 24,
    };
    const uint32_t normal_uncached = __ARM_ARCH == 6 ? 1u << 17 : 1u << 19;
    uint32_t top_bit = 31 - (uint32_t)__builtin_clz((wanted.start ^ wanted.last) | 31);
    uint32_t eighth = 1u << (top_bit - 2), base = wanted.start & ~(8 * eighth - 1);
    uint32_t first = (wanted.start - base) / eighth, last = (wanted.last - base) / eighth;
    uint32_t left_out = 0xFF & ~((2u << last) - (1u << first));
    MPU_RNR = (uint32_t)number;
    MPU_RBAR = base;
    MPU_RASR_OR_RLAR = permissions[rights] | normal_uncached | left_out << 8 | top_bit << 1 | 1;
    return (range){base + first * eighth, base + (last + 1) * eighth - 1};
}
#endif

static void clear_region(int number)
{
    MPU_RNR = (uint32_t)number;
    MPU_RASR_OR_RLAR = 0;
}

bool protection_init(void)
{
    region_count = MPU_TYPE >> 8 & 0xFF;
    if (region_count < COUNT(memories))
        region_count = 0;
    if (!region_count)
        return false;
    MPU_CTRL = 0;
    for (int number = 0; number < region_count; number++)
        clear_region(number);
    for (int memory = DATA; memory < COUNT(memories); memory++)
        set_region(memory - 1, memories[memory], READ_WRITE);
    range code = set_region(COUNT(memories) - 1, memories[CODE], READ_EXECUTE);
    if (code.start <= memories[DATA].last && memories[DATA].start <= code.last)
        set_region(COUNT(memories) - 1, memories[CODE], ANY_ACCESS); /* too close to tell apart */
    return true;
}

void protect(bool on)
{
    if (region_count) {
        MPU_CTRL = on;
        __asm__ volatile("dsb\n isb" ::: "memory");
    }
}

static bool has_spare_region(void)
{
    /* Armv6-M's regions are 256 bytes or more. */
    return __ARM_ARCH > 6 && COUNT(memories) + fence_count < region_count;
}

bool can_fence(void)
{
    return COUNT(memories) > FIRST_ISLAND || has_spare_region();
}

uint8_t *raise_fence(int input, size_t room, uint8_t *spare)
{
    if (input < COUNT(memories) - FIRST_ISLAND) {
        range island = memories[FIRST_ISLAND + input];
        if (room <= island.last - island.start)
            return (uint8_t *)(island.last + 1);
    }
    if (!has_spare_region())
        return NULL;
    int number = COUNT(memories) + fence_count++;
    set_region(number, (range){(uintptr_t)spare, (uintptr_t)spare + FENCE_BYTES - 1}, NO_ACCESS);
    return spare;
}

void lower_fences(void)
{
    while (fence_count)
        clear_region(COUNT(memories) + --fence_count);
}
