/* The few C library functions that compilers and kernels expect everywhere. */
#include "runner.h"

typedef struct __attribute__((packed, may_alias)) {
    uint32_t value;
} loose_word;

void *memmove(void *to, const void *from, size_t size)
{
    uint8_t *target = to;
    const uint8_t *source = from;
    if ((uintptr_t)target - (uintptr_t)source >= size) {
        for (; size >= 4; size -= 4, target += 4, source += 4)
            ((loose_word *)target)->value = ((const loose_word *)source)->value;
        while (size--)
            *target++ = *source++;
    } else {
        for (; size >= 4; size -= 4)
            ((loose_word *)(target + size))[-1].value = ((const loose_word *)(source + size))[-1].value;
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
    for (; size && (uintptr_t)target % 4; size--)
        *target++ = (uint8_t)value;
    for (; size >= 16; size -= 16, target += 16)
        ((word *)target)[0] = ((word *)target)[1] = ((word *)target)[2] = ((word *)target)[3] = four;
    for (; size >= 4; size -= 4, target += 4)
        *(word *)target = four;
    while (size--)
        *target++ = (uint8_t)value;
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
