/* What a UART driver provides. KH_BAUD and the board file's `defines` are set as macros.
 * The line is polled, 8N1, with no flow control. A driver keeps no state in variables, since
 * the runner resets them after a fault without calling kh_uart_init() again. */
#ifndef KH_UART_H
#define KH_UART_H

#include <stdint.h>

#define KH_REGISTER(address) (*(volatile uint32_t *)(address))

/* Sets up clocks, pins and the UART, and stops any watchdog. */
void kh_uart_init(void);

/* The next byte, or -1 if none is waiting. Reception must go on after an overrun. */
int kh_uart_get(void);

/* Waits for room, then sends. */
void kh_uart_put(uint8_t byte);

/* Only for the doorbell of a memory link. Sleeps until a byte is waiting; may return sooner. */
void kh_uart_sleep(void);

#endif
