/* Runs the runner's framing on the host. Each request is 'e' (encode), 'd' (decode) or 'r' (receive
 * from a UART, then decode), a size, and that many bytes; each answer is a size and bytes.
 * Buffers are of the exact size, for the sanitizers to guard. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "frames.h"
#include "kh_uart.h"
#define RUNNER_H /* it needs a board */
#include "link_uart.c"

static const uint8_t *line, *line_end;

void kh_uart_init(void) {}
void kh_uart_put(uint8_t byte) {}

int kh_uart_get(void)
{
    return rand() % 4 == 0 ? -1 : line < line_end ? *line++ : 0;
}

static uint8_t *encoded;
static uint32_t encoded_size;

static void emit(const uint8_t *bytes, size_t size)
{
    memcpy(encoded + encoded_size, bytes, size);
    encoded_size += size;
}

static void answer(const uint8_t *bytes, uint32_t size)
{
    fwrite(&size, sizeof size, 1, stdout);
    fwrite(bytes, 1, size, stdout);
}

int main(void)
{
    crc_init();
    uint32_t size;
    for (int step; (step = getchar()) != EOF && fread(&size, sizeof size, 1, stdin);) {
        uint8_t *bytes = malloc(size + (step == 'e' ? FRAME_CHECK_BYTES : 0));
        if (fread(bytes, 1, size, stdin) != size)
            return 1;
        if (step == 'e') {
            encoded = malloc(FRAME_ENCODED_SIZE(size) + 2); /* and the two delimiters */
            encoded_size = 0;
            frame_encode(bytes, size, emit);
            answer(encoded, encoded_size);
            free(encoded);
        } else if (step == 'r') {
            uint8_t *frame = malloc(ROOM);
            line = bytes, line_end = bytes + size;
            answer(frame, frame_decode(frame, link_receive(frame, ROOM)));
            free(frame);
        } else {
            answer(bytes, frame_decode(bytes, size));
        }
        free(bytes);
    }
    return 0;
}
