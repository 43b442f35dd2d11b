#include "slots.h"

void fill_guards(const slot *s)
{
    uint8_t *after = s->data + s->size;
    __builtin_memset(s->start, s->fill, (size_t)(s->data - s->start));
    __builtin_memset(after, s->fill, (size_t)(s->end - after));
}

bool all_equal(const uint8_t *at, const uint8_t *end, uint8_t fill)
{
    uint32_t differences = 0, four = fill * 0x01010101u;
    if (end - at < 16) {
        while (at < end)
            differences |= *at++ ^ fill;
        return !differences;
    }
    for (end -= 16; at < end; at += 16)
        FOUR_WORDS(n) differences |= ((const loose_word *)(at + n))->value ^ four;
    FOUR_WORDS(n) differences |= ((const loose_word *)(end + n))->value ^ four;
    return !differences;
}

bool guards_intact(const slot *s)
{
    const uint8_t *from = s->start, *to = s->data, *edge = to;
    if (all_equal(from, to, s->fill)) {
        edge = from = s->data + s->size;
        to = s->end;
        if (all_equal(from, to, s->fill))
            return true;
    }
    for (; from < to; from++) {
        if (*from != s->fill) {
            report.last = (int32_t)(from - edge);
            if (!report.amount++)
                report.first = report.last;
        }
    }
    return false;
}

/* It takes in a little of the guard before the data, to start on a whole number of steps. */
uint32_t fingerprint(const slot *s)
{
    const uint8_t *end = (const uint8_t *)round_up((uintptr_t)s->data + s->size, 4);
    uint32_t hash = 0;
    for (const uint8_t *at = end - round_up((size_t)(end - s->data), 16); at != end; at += 16)
        FOUR_WORDS(n) hash = ((hash << 13 | hash >> 19) ^ *(const word *)(at + n)) * 0x9E3779B1u;
    return hash;
}
