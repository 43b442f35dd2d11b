/* The link through two ring buffers, which the host reads and writes behind our back. */
#include "runner.h"

/* The counters say how many bytes each side has written and read so far. */
__attribute__((section(".kh_rings"), aligned(4))) struct {
    volatile uint32_t host_wrote, host_read, we_wrote, we_read;
    uint8_t incoming[KH_RING_BYTES], outgoing[KH_RING_BYTES];
} kh_rings;

static uint32_t unflushed;

static inline void order_accesses(void)
{
    __asm__ volatile("dmb" ::: "memory");
}

static void wait_for_host(void)
{
#if KH_LINK_DOORBELL
    kh_uart_sleep();
    kh_uart_get();
#elif KH_LINK_SLEEPS
    __asm__ volatile("wfi");
#endif
}

void link_init(void)
{
#if KH_LINK_DOORBELL
    kh_uart_init();
#endif
    kh_rings.host_wrote = kh_rings.host_read = kh_rings.we_wrote = kh_rings.we_read = 0;
}

/* How many bytes come before the first zero. A word at a time: requests are most of the traffic. */
static size_t span(const uint8_t *bytes, size_t size)
{
    size_t at = 0;
    for (uint32_t four; at + 4 <= size; at += 4) {
        __builtin_memcpy(&four, bytes + at, 4);
        if ((four - 0x01010101u) & ~four & 0x80808080u)
            break;
    }
    while (at < size && bytes[at])
        at++;
    return at;
}

size_t link_receive(uint8_t *into, size_t room)
{
    for (size_t size = 0;;) {
        uint32_t waiting, start = kh_rings.we_read % KH_RING_BYTES;
        while (!(waiting = kh_rings.host_wrote - kh_rings.we_read))
            wait_for_host();
        order_accesses();
        if (waiting > KH_RING_BYTES - start)
            waiting = KH_RING_BYTES - start;
        size_t count = span(kh_rings.incoming + start, waiting);
        if (size + count <= room)
            __builtin_memcpy(into + size, kh_rings.incoming + start, count);
        size += count;
        order_accesses();
        kh_rings.we_read += count + (count < waiting);
        if (count < waiting)
            return size <= room ? size : 0;
    }
}

void link_turn_around(void)
{
}

void link_flush(void)
{
    order_accesses();
    kh_rings.we_wrote += unflushed;
#if KH_LINK_DOORBELL
    if (unflushed)
        kh_uart_put(1);
#endif
    unflushed = 0;
}

void link_send(const uint8_t *bytes, size_t size)
{
    while (size) {
        uint32_t written = kh_rings.we_wrote + unflushed, start = written % KH_RING_BYTES;
        uint32_t count = KH_RING_BYTES - (written - kh_rings.host_read);
        if (count > KH_RING_BYTES - start)
            count = KH_RING_BYTES - start;
        if (count > size)
            count = size;
        if (!count) {
            link_flush();
            wait_for_host();
        }
        __builtin_memcpy(kh_rings.outgoing + start, bytes, count);
        unflushed += count;
        bytes += count;
        size -= count;
    }
}
