/* The link through a polled UART. */
#include "runner.h"

void link_init(void)
{
    kh_uart_init();
}

size_t link_receive(uint8_t *into, size_t room)
{
    size_t size = 0;
    for (int byte; (byte = kh_uart_get()) != 0;) {
        if (byte > 0 && size++ < room)
            into[size - 1] = (uint8_t)byte;
    }
    return size <= room ? size : 0;
}

/* Whatever came while we computed can only be the host asking if we are done. */
void link_turn_around(void)
{
    while (kh_uart_get() >= 0) {
    }
}

void link_send(const uint8_t *bytes, size_t size)
{
    while (size--)
        kh_uart_put(*bytes++);
}

void link_flush(void)
{
}
