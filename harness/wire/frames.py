"""Frames: a payload and its CRC-32, COBS-encoded between zero bytes (runner/frames.c)."""

import zlib

from cobs import cobs

_CHECK_BYTES = 4


def encode(payload: bytes) -> bytes:
    """The leading zero ends any garbage that came before."""
    checked = payload + zlib.crc32(payload).to_bytes(_CHECK_BYTES, "little")
    return b"\0%b\0" % cobs.encode(checked)


class Decoder:
    """Finds the intact frames in a stream, however it is cut up and whatever lies between them."""

    def __init__(self, largest_payload: int) -> None:
        self._limit = 2 * largest_payload + 16
        self._partial = b""
        self.damaged = 0

    def feed(self, data: bytes) -> list[bytes]:
        *whole, rest = (self._partial + data).split(b"\0")
        self._partial = rest[-self._limit :]
        payloads = [_decode(frame) for frame in whole if frame]
        self.damaged += payloads.count(b"")
        return [payload for payload in payloads if payload]


def _decode(frame: bytes) -> bytes:
    try:
        checked: bytes = cobs.decode(frame)
    except cobs.DecodeError:
        return b""
    payload, check = checked[:-_CHECK_BYTES], checked[-_CHECK_BYTES:]
    return payload if zlib.crc32(payload) == int.from_bytes(check, "little") else b""
