/* Tensors that the host does not send, because both sides can make them (ops/recipes.py). */
#include "runner.h"

static void noise(uint8_t *data, size_t size, uint32_t counter)
{
    for (size_t at = 0; at < size; at += 4) {
        uint32_t mixed = counter++ * 0x9E3779B1u;
        mixed = (mixed ^ mixed >> 15) * 0x85EBCA6Bu;
        mixed ^= mixed >> 15;
        if (size - at >= 4)
            ((loose_word *)(data + at))->value = mixed;
        else /* a fence may follow the last byte */
            __builtin_memcpy(data + at, &mixed, size - at);
    }
}

/* A ramp of bytes repeats every 256 elements, and a slow one holds still for as long. */
static void byte_ramp(uint8_t *data, size_t size, uint32_t counter, bool slow)
{
    for (size_t at = 0; at < size; at += 256) {
        size_t count = size - at < 256 ? size - at : 256;
        if (slow)
            __builtin_memset(data + at, (int)((counter + at) >> 8), count);
        else if (at)
            __builtin_memcpy(data + at, data, count);
        else
            for (size_t i = 0; i < count; i++)
                data[i] = (uint8_t)(counter + i);
    }
}

void expand_recipe(const kh_tensor *tensor, size_t size, int source, uint32_t first, uint32_t piece)
{
    uint32_t count = (uint32_t)tensor->count, counter = first + piece * count;
    if (source == SOURCE_NOISE)
        noise(tensor->data, size, first);
    else if (size == count)
        byte_ramp(tensor->data, size, counter, source == SOURCE_SLOW_RAMP);
    else
        for (uint32_t i = 0; i < count; i++)
            ((uint16_t *)tensor->data)[i] = (uint16_t)(counter + i);
}
