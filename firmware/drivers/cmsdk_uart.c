/* The CMSDK APB UART of Arm's MPS boards and their models. The board file defines CMSDK_UART, its
 * address, and may define CMSDK_UART_HZ, its clock. A doorbell also needs CMSDK_UART_RX_IRQ. */
#include "kh_uart.h"

#ifndef CMSDK_UART_HZ
#define CMSDK_UART_HZ 25000000
#endif

#define UART(offset) KH_REGISTER(CMSDK_UART + (offset))
#define DATA UART(0x00)
#define STATE UART(0x04)
#define CTRL UART(0x08)
#define INTCLEAR UART(0x0C)
#define BAUDDIV UART(0x10)
#define TX 1u
#define RX 2u
#define CTRL_RX_INTERRUPT 8u

#define DIVIDER ((CMSDK_UART_HZ + KH_BAUD / 2) / KH_BAUD)
_Static_assert(DIVIDER >= 16, "link.baud is out of range");

void kh_uart_init(void)
{
    BAUDDIV = DIVIDER;
    CTRL = TX | RX | CTRL_RX_INTERRUPT;
    (void)DATA; /* QEMU looks for input only after a read */
}

int kh_uart_get(void)
{
    return STATE & RX ? (int)(DATA & 0xFF) : -1;
}

void kh_uart_put(uint8_t byte)
{
    while (STATE & TX) {
    }
    DATA = byte;
}

#ifdef CMSDK_UART_RX_IRQ
#define NVIC(bank) KH_REGISTER(0xE000E000u + (bank) + CMSDK_UART_RX_IRQ / 32 * 4)
#define NVIC_ENABLE NVIC(0x100)
#define NVIC_DISABLE NVIC(0x180)
#define NVIC_UNPEND NVIC(0x280)
#define IRQ_BIT (1u << CMSDK_UART_RX_IRQ % 32)

/* The interrupt is enabled only while it is masked, so it ends the sleep but is never taken. */
void kh_uart_sleep(void)
{
    __asm__ volatile("cpsid i" ::: "memory");
    INTCLEAR = RX;
    NVIC_UNPEND = IRQ_BIT;
    NVIC_ENABLE = IRQ_BIT;
    if (!(STATE & RX))
        __asm__ volatile("wfi" ::: "memory");
    NVIC_DISABLE = IRQ_BIT;
    __asm__ volatile("dsb\n isb\n cpsie i" ::: "memory");
}
#endif
