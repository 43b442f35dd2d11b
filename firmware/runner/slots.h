/* A slot is a buffer with filled bytes on both sides, which show where a kernel strayed. */
#ifndef SLOTS_H
#define SLOTS_H

#include "runner.h"

typedef struct {
    uint8_t *start, *data, *end; /* start and end are aligned to a word */
    size_t size;
    uint8_t fill;
} slot;

static inline size_t slot_size(size_t size)
{
    return round_up(size, WIRE_SLOT_ALIGNMENT) + WIRE_SLOT_MARGIN;
}

void fill_guards(const slot *s);

/* If not, the report says how many bytes were changed, and how far from the buffer's edge. */
bool guards_intact(const slot *s);

/* Any change to a single word changes it. */
uint32_t fingerprint(const slot *s);

#endif
