/* Frames: a payload and its CRC-32, COBS-encoded between zero bytes. Plain C, for any machine. */
#ifndef FRAMES_H
#define FRAMES_H

#include <stddef.h>
#include <stdint.h>

#define FRAME_CHECK_BYTES 4
#define FRAME_ENCODED_SIZE(payload) ((payload) + FRAME_CHECK_BYTES + (payload) / 254 + 2)

void crc_init(void);

/* Continues `crc`, which starts at 0, as zlib's crc32 does. */
uint32_t crc_update(uint32_t crc, const uint8_t *bytes, size_t size);

/* Decodes in place. Returns the payload's size, or 0 if the frame is damaged. */
size_t frame_decode(uint8_t *frame, size_t size);

/* `payload` must have FRAME_CHECK_BYTES of room after it. */
void frame_encode(uint8_t *payload, size_t size, void (*emit)(const uint8_t *, size_t));

#endif
