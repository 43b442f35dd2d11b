#include "frames.h"

#define LONGEST_RUN 254
/* The CRC of any bytes followed by their own CRC. */
#define CRC_RESIDUE 0x2144DF1Cu

static uint32_t crc_table[256];

void crc_init(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
        crc_table[byte] = crc;
    }
}

static inline uint32_t crc_step(uint32_t crc)
{
    return crc >> 8 ^ crc_table[crc & 0xFF];
}

uint32_t crc_update(uint32_t crc, const uint8_t *bytes, size_t size)
{
    crc = ~crc;
    for (; size >= 4; size -= 4, bytes += 4) {
        uint32_t four = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
        crc = crc_step(crc_step(crc_step(crc_step(crc ^ four))));
    }
    while (size--)
        crc = crc_step(crc ^ *bytes++);
    return ~crc;
}

/* A code byte becomes the zero that it stands for, so that bytes are moved in long stretches. Only
 * the first code, and one after a longest run, stand for nothing and must be closed up. */
size_t frame_decode(uint8_t *frame, size_t size)
{
    size_t code = 0, unmoved = 1, written = 0;
    while (code < size) {
        size_t run = (size_t)frame[code] - 1;
        if (run >= size - code)
            return 0;
        frame[code] = 0;
        code += run + 1;
        if (run == LONGEST_RUN || code == size) {
            __builtin_memmove(frame + written, frame + unmoved, code - unmoved);
            written += code - unmoved;
            unmoved = code + 1;
        }
    }
    if (written < FRAME_CHECK_BYTES || crc_update(0, frame, written) != CRC_RESIDUE)
        return 0;
    return written - FRAME_CHECK_BYTES;
}

void frame_encode(uint8_t *payload, size_t size, void (*emit)(const uint8_t *, size_t))
{
    static const uint8_t delimiter = 0;
    uint32_t crc = crc_update(0, payload, size);
    for (int i = 0; i < FRAME_CHECK_BYTES; i++)
        payload[size++] = (uint8_t)(crc >> 8 * i);

    emit(&delimiter, 1);
    for (size_t at = 0; at <= size;) {
        size_t run = 0;
        while (run < LONGEST_RUN && at + run < size && payload[at + run])
            run++;
        emit(&(uint8_t){(uint8_t)(run + 1)}, 1);
        emit(payload + at, run);
        at += run + (run != LONGEST_RUN);
    }
    emit(&delimiter, 1);
}
