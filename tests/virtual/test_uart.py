"""The twins' UARTs, under the real drivers and pyserial."""

import random
import time
from contextlib import ExitStack, closing

import pytest
import serial

from harness.paths import FIRMWARE
from harness.virtual.host_port import DefaultPort, SocketPort
from harness.virtual.twins import make_twin
from tests.virtual.programs import build, wait_until

RAM = 0x20000000
READY, STALL = RAM + 0x2000, RAM + 0x2004
UART2 = 0x30890000

# Sends each line back once it has ended, after waiting for STALL to be cleared.
PROGRAM = f"""
void reset(void)
{{
    KH_REGISTER(0xE000ED88) = 15 << 20;
    kh_uart_init();
    KH_REGISTER({READY}) = 1;
    for (volatile uint8_t *line = (uint8_t *){RAM};;) {{
        int size = 0;
        for (int byte = -1; byte != '\\n';)
            if ((byte = kh_uart_get()) >= 0)
                line[size++] = (uint8_t)byte;
        while (KH_REGISTER({STALL})) {{
        }}
        for (int i = 0; i < size; i++)
            kh_uart_put(line[i]);
    }}
}}
__attribute__((section(".vectors"), used)) static void *const vectors[] = {{
    (void *){RAM + 0x4000}, reset
}};
"""
DRIVERS = {"evkmimx8mq": "imx8mq_uart2.c", "nrf52840dk": "nrf52_uart0.c"}
FLAGS = ("-DKH_BAUD=115200", "-DNRF_TX_PIN=6", "-DNRF_RX_PIN=8")


@pytest.fixture
def start():
    def start(name="evkmimx8mq", port=DefaultPort, baud=115200, paced=False):
        twin = stack.enter_context(closing(make_twin(name, port(baud), paced=paced)))
        source = (FIRMWARE / "drivers" / DRIVERS[name]).read_text() + PROGRAM
        binary = build(source, 0, "cortex-m4", *FLAGS).binary
        host = serial.serial_for_url(twin.line.port.name, baud, timeout=10)
        stack.callback(host.close)
        twin.core.bus.write(READY, bytes(8))
        if name == "evkmimx8mq":
            twin.system_bus.write(0x007E0000, binary)
            twin.system_bus.write32(0x3039000C, 0xA8)
        else:
            twin.flash.bytes[: len(binary)] = binary
            twin.reset()
        wait_until(lambda: any(twin.core.bus.read(READY, 4)))
        return twin, host

    with ExitStack() as stack:
        yield start


def exchange(host, line):
    host.write(line)
    return host.read(len(line))


def is_silent(host):
    host.timeout = 0.1
    return exchange(host, b"hello\n") == b""


@pytest.mark.parametrize(
    ("name", "port"),
    [("evkmimx8mq", DefaultPort), ("evkmimx8mq", SocketPort), ("nrf52840dk", DefaultPort)],
)
def test_every_byte_passes_while_the_firmware_listens(start, name, port):
    twin, host = start(name, port)
    for size in (0, 1, 33, 8000):
        line = random.Random(size).randbytes(size).replace(b"\n", b"") + b"\n"
        assert exchange(host, line) == line
    assert twin.line.dropped == 0


@pytest.mark.parametrize(("name", "fifo"), [("evkmimx8mq", 32), ("nrf52840dk", 6)])
def test_only_a_fifo_is_kept_of_what_comes_before_the_reply(start, name, fifo):
    twin, host = start(name)
    host.write(b"first\n" + b"x" * 100)
    assert host.read(6) == b"first\n"
    host.write(b"\n")
    assert host.read_until() == b"x" * fifo + b"\n"
    assert twin.line.dropped == 100 - fifo


def test_bytes_are_lost_while_the_firmware_computes(start):
    twin, host = start()
    twin.core.bus.write(STALL, b"\1")
    host.write(b"\n" + b"x" * 100)
    wait_until(lambda: twin.line.dropped == 100 - 32)


@pytest.mark.parametrize(
    ("address", "value"),
    [
        pytest.param(0x303844A8, 0x3333, id="clock gate"),
        pytest.param(0x3038AF80, 0x11000000, id="clock root"),
        pytest.param(0x3033023C, 5, id="rx mux"),
        pytest.param(0x30330240, 5, id="tx mux"),
        pytest.param(0x303304FC, 1, id="input select"),
        pytest.param(0x303304A8, 0, id="tx pad"),
        pytest.param(UART2 + 0x80, 0, id="enable"),
        pytest.param(UART2 + 0x84, 0x4127, id="parity"),
        pytest.param(UART2 + 0x84, 0x0027, id="rts"),
        pytest.param(UART2 + 0x88, 0x0700, id="muxed input"),
        pytest.param(UART2 + 0x90, 0x0A01, id="reference divider"),
        pytest.param(UART2 + 0xA8, 14000, id="divisor"),
    ],
)
def test_one_wrong_setting_silences_the_evk(start, address, value):
    twin, host = start()
    assert exchange(host, b"hello\n") == b"hello\n"
    twin.system_bus.write32(address, value)
    assert is_silent(host)


@pytest.mark.parametrize("name", DRIVERS)
def test_the_host_must_use_the_same_baud_rate(start, name):
    _, host = start(name, baud=57600)
    assert is_silent(host)


def test_a_paced_line_is_no_faster_than_its_baud_rate(start):
    _, host = start(paced=True)
    line = b"x" * 575 + b"\n"
    started = time.monotonic()
    assert exchange(host, line) == line
    assert time.monotonic() - started >= 2 * len(line) / 11520


def test_a_power_cycle_loses_the_image(start):
    twin, host = start()
    before = twin.system_bus.read(0x007E0000, 64)
    twin.set_power(False)
    twin.set_power(True)
    assert twin.system_bus.read(0x007E0000, 64) not in (before, bytes(64))
    assert is_silent(host)
