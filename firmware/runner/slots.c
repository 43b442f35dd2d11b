#include "slots.h"

void fill_guards(const slot *s)
{
    uint8_t *after = s->data + s->size;
    __builtin_memset(s->start, s->fill, (size_t)(s->data - s->start));
    __builtin_memset(after, s->fill, (size_t)(s->end - after));
}

static bool all_equal(const uint8_t *at, const uint8_t *end, uint8_t fill)
{
    uint32_t differences = 0, four = fill * 0x01010101u;
    for (; (uintptr_t)at % 4; at++)
        differences |= *at ^ fill;
    for (const word *next; end - at >= 16; at += 16) {
        next = (const word *)at;
        differences |= (next[0] ^ four) | (next[1] ^ four) | (next[2] ^ four) | (next[3] ^ four);
    }
    for (; end - at >= 4; at += 4)
        differences |= *(const word *)at ^ four;
    for (; at < end; at++)
        differences |= *at ^ fill;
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

uint32_t fingerprint(const slot *s)
{
    const word *at = (const word *)((uintptr_t)s->data & ~3u);
    const word *end = (const word *)round_up((uintptr_t)s->data + s->size, 4);
    uint32_t hash = 0;
    while (at != end)
        hash = ((hash << 13 | hash >> 19) ^ *at++) * 0x9E3779B1u;
    return hash;
}
