/* UART0 of an nRF52, without DMA. The board file defines NRF_TX_PIN and NRF_RX_PIN, on port 0. */
#include "kh_uart.h"

#define START_CRYSTAL KH_REGISTER(0x40000000)
#define CRYSTAL_STARTED KH_REGISTER(0x40000100)
#define GPIO_OUTSET KH_REGISTER(0x50000508)
#define GPIO_DIRSET KH_REGISTER(0x50000518)

#define UART(offset) KH_REGISTER(0x40002000u + (offset))
#define START_RX UART(0x000)
#define START_TX UART(0x008)
#define RX_READY UART(0x108)
#define TX_DONE UART(0x11C)
#define ENABLE UART(0x500)
#define TX_PIN UART(0x50C)
#define RX_PIN UART(0x514)
#define RXD UART(0x518)
#define TXD UART(0x51C)
#define BAUDRATE UART(0x524)
#define CONFIG UART(0x56C)
#define ENABLE_UART 4u

/* The rate as a fraction of 16 MHz, of which the top 20 bits count. */
#define BAUD_FRACTION ((uint32_t)(((uint64_t)KH_BAUD << 32) / 16000000 + 0x800) & 0xFFFFF000u)
_Static_assert(KH_BAUD >= 1200 && KH_BAUD <= 1000000, "link.baud is out of range");

void kh_uart_init(void)
{
    START_CRYSTAL = 1;
    while (!CRYSTAL_STARTED) {
    }
    GPIO_OUTSET = 1u << NRF_TX_PIN;
    GPIO_DIRSET = 1u << NRF_TX_PIN;

    ENABLE = 0;
    TX_PIN = NRF_TX_PIN;
    RX_PIN = NRF_RX_PIN;
    BAUDRATE = BAUD_FRACTION;
    CONFIG = 0;
    ENABLE = ENABLE_UART;
    START_RX = 1;
    START_TX = 1;
}

int kh_uart_get(void)
{
    if (!RX_READY)
        return -1;
    /* Cleared first, since reading RXD raises it again if another byte is waiting. */
    RX_READY = 0;
    return (int)(RXD & 0xFF);
}

void kh_uart_put(uint8_t byte)
{
    TX_DONE = 0;
    TXD = byte;
    while (!TX_DONE) {
    }
}
