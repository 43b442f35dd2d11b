/* UART2 of the i.MX8MQ, the Cortex-M4's console on the EVK. It runs from the 25 MHz oscillator,
 * so it depends on no PLL that the A53 cores may change. */
#include "kh_uart.h"

#define UART(offset) KH_REGISTER(0x30890000u + (offset))
#define URXD UART(0x00)
#define UTXD UART(0x40)
#define UCR1 UART(0x80)
#define UCR2 UART(0x84)
#define UCR3 UART(0x88)
#define UCR4 UART(0x8C)
#define UFCR UART(0x90)
#define UBIR UART(0xA4)
#define UBMR UART(0xA8)
#define UTS UART(0xB4)
#define URXD_READY (1u << 15)
#define UCR1_ENABLE 1u
#define UCR2_OUT_OF_RESET 1u
#define UCR2_8N1_WITHOUT_RTS 0x4027u
#define UCR3_MUXED_INPUT 0x0704u
#define UCR4_DEFAULT 0x8000u
#define UFCR_UNDIVIDED 0x0A81u
#define UTS_TX_FULL (1u << 4)

#define IOMUX_GATE KH_REGISTER(0x303841B0)
#define UART_GATE KH_REGISTER(0x303844A0)
#define UART_ROOT KH_REGISTER(0x3038AF80)
#define GATE_OPEN_FOR_ALL_DOMAINS 0x3333u
#define ROOT_OSCILLATOR 0x10000000u
#define OSCILLATOR_HZ 25000000u

#define RX_MUX KH_REGISTER(0x3033023C)
#define TX_MUX KH_REGISTER(0x30330240)
#define RX_PAD KH_REGISTER(0x303304A4)
#define TX_PAD KH_REGISTER(0x303304A8)
#define RX_INPUT_SELECT KH_REGISTER(0x303304FC)
#define PAD_SETTINGS 0x4Eu

/* baud = clock * (UBIR + 1) / (16 * (UBMR + 1)), so UBIR counts in steps of 100 baud. */
#define BAUD_STEP 100u
_Static_assert(KH_BAUD >= 2400 && KH_BAUD <= OSCILLATOR_HZ / 16, "link.baud is out of range");

void kh_uart_init(void)
{
    IOMUX_GATE = GATE_OPEN_FOR_ALL_DOMAINS;
    UART_GATE = 0;
    UART_ROOT = ROOT_OSCILLATOR;
    UART_GATE = GATE_OPEN_FOR_ALL_DOMAINS;

    RX_MUX = 0;
    TX_MUX = 0;
    RX_INPUT_SELECT = 0;
    RX_PAD = PAD_SETTINGS;
    TX_PAD = PAD_SETTINGS;

    UCR1 = 0;
    UCR2 = 0;
    while (!(UCR2 & UCR2_OUT_OF_RESET)) {
    }
    UCR2 = UCR2_8N1_WITHOUT_RTS;
    UCR3 = UCR3_MUXED_INPUT;
    UCR4 = UCR4_DEFAULT;
    UFCR = UFCR_UNDIVIDED;
    UBIR = (KH_BAUD + BAUD_STEP / 2) / BAUD_STEP - 1;
    UBMR = OSCILLATOR_HZ / (16 * BAUD_STEP) - 1;
    UCR1 = UCR1_ENABLE;
}

int kh_uart_get(void)
{
    uint32_t received = URXD;
    return received & URXD_READY ? (int)(received & 0xFF) : -1;
}

void kh_uart_put(uint8_t byte)
{
    while (UTS & UTS_TX_FULL) {
    }
    UTXD = byte;
}
