/* The few C library functions that compilers and kernels expect everywhere. */
#include "runner.h"

static inline void copy_word(uint8_t *target, const uint8_t *source)
{
    ((loose_word *)target)->value = ((const loose_word *)source)->value;
}

void *memmove(void *to, const void *from, size_t size)
{
    uint8_t *target = to;
    const uint8_t *source = from;
    if ((uintptr_t)target - (uintptr_t)source >= size) {
        for (; size >= 16; size -= 16, target += 16, source += 16)
            FOUR_WORDS(at) copy_word(target + at, source + at);
        for (; size >= 4; size -= 4, target += 4, source += 4)
            copy_word(target, source);
        while (size--)
            *target++ = *source++;
    } else {
        for (; size >= 16; size -= 16)
            FOUR_WORDS(at) copy_word(target + size - 4 - at, source + size - 4 - at);
        for (; size >= 4; size -= 4)
            copy_word(target + size - 4, source + size - 4);
        while (size--)
            target[size] = source[size];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t size) __attribute__((alias("memmove")));

void *memset(void *to, int value, size_t size)
{
    uint8_t *target = to;
    uint32_t four = (uint8_t)value * 0x01010101u;
    if (size < 16) {
        while (size--)
            *target++ = (uint8_t)value;
        return to;
    }
    uint8_t *last = target + size - 16;
    for (; target < last; target += 16)
        FOUR_WORDS(at) ((loose_word *)(target + at))->value = four;
    FOUR_WORDS(at) ((loose_word *)(last + at))->value = four;
    return to;
}

int memcmp(const void *first, const void *second, size_t size)
{
    for (const uint8_t *a = first, *b = second; size--; a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}
