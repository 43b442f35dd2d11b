"""Stands in for U-Boot on the A53 cores of a twin, with its console on a socket."""

import binascii
import socket
import threading
from contextlib import suppress

DDR, M4RCR, TCML = 0x4000_0000, 0x3039_000C, 0x007E_0000
PROMPT = b"u-boot=> "
ACK, NAK = b"\x06", b"\x15"


class Uboot:
    def __init__(self, bus):
        self.bus = bus
        self.commands = []
        #: Whether the core's reset register ignores U-Boot, as it would if it were locked.
        self.locked = False
        self.missing = set()
        self.blocks_to_refuse = 0
        self._ddr = {}
        self._server = socket.create_server(("127.0.0.1", 0))
        self.console = f"socket://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._server.close()

    def _serve(self):
        greeting = b"U-Boot 2023.04\r\nHit any key to stop autoboot:  2 "
        with suppress(OSError):
            while True:
                self._client, _ = self._server.accept()
                self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with self._client, suppress(ConnectionError):
                    self._client.sendall(greeting)
                    greeting = b""
                    self._read_commands()

    def _read(self, count):
        data = self._client.recv(count, socket.MSG_WAITALL)
        if len(data) < count:
            raise ConnectionError
        return data

    def _read_commands(self):
        line = b""
        while key := self._read(1):
            if key not in b"\x03\r\n":
                line += key
                self._client.sendall(key)
                continue
            self._client.sendall(b"<INTERRUPT>\r\n" if key == b"\x03" else b"\r\n")
            if key != b"\x03" and (answer := self._run(*line.decode().split())):
                self._client.sendall(answer.encode() + b"\r\n")
            self._client.sendall(PROMPT)
            line = b""

    def _run(self, name, *arguments):
        self.commands.append(name)
        command = getattr(self, f"do_{name.replace('.', '_')}", None)
        if not command or name in self.missing:
            return f"Unknown command '{name}' - try 'help'"
        return command(*(int(argument, 16) for argument in arguments))

    def _load(self, address, size):
        if address >= DDR:
            return self._ddr.get(address, b"")[:size].ljust(size, b"\xa5")
        return self.bus.read(address, size)

    def _control(self):
        return int.from_bytes(self.bus.read(M4RCR, 4), "little")

    def do_md_l(self, address, _):
        return f"{address:08x}: {self._load(address, 4)[::-1].hex()}    ...."

    def do_mw_l(self, address, value):
        if not self.locked:
            self.bus.write(address, value.to_bytes(4, "little"))

    def do_cp_b(self, source, destination, size):
        self.bus.write(destination, self._load(source, size))

    def do_crc32(self, address, size):
        crc = binascii.crc32(self._load(address, size))
        return f"crc32 for {address:08x} ... {address + size - 1:08x} ==> {crc:08x}"

    def do_bootaux(self, address):
        if not self._control() & 1:
            return "## Auxiliary core is already up"
        self.bus.write(TCML, self._load(address, 8))
        self.bus.write(M4RCR, (self._control() & ~1 | 8).to_bytes(4, "little"))
        return "## Starting auxiliary core ..."

    def do_loady(self, address):
        send = self._client.sendall
        send(b"## Ready for binary (ymodem) download to 0x%08X at 115200 bps...\r\nC" % address)
        size = int(self._receive_block(0).split(b"\0")[1])
        send(b"C")
        blocks = []
        while block := self._receive_block(len(blocks) + 1):
            blocks.append(block)
        send(ACK + b"C")
        self._receive_block(0)
        self._ddr[address] = b"".join(blocks)[:size]
        return f"## Total Size      = {size:#010x} = {size} Bytes"

    def _receive_block(self, number):
        while (start := self._read(1)) != b"\x04":
            packet = self._read({b"\x01": 128, b"\x02": 1024}[start] + 4)
            in_turn = packet[:2] == bytes([number % 256, 255 - number % 256])
            if number == 3 and self.blocks_to_refuse:
                self.blocks_to_refuse -= 1
            elif in_turn and binascii.crc_hqx(packet[2:], 0) == 0:
                self._client.sendall(ACK)
                return packet[2:-2]
            self._client.sendall(NAK)
        self._client.sendall(ACK)
        return None
