import socket
import sys
import threading
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import msgspec
import pytest
import serial
from serial.rfc2217 import PortManager

from harness.boards.files import load_board
from harness.errors import LabError
from harness.virtual.host_port import DefaultPort, SocketPort
from harness.wire import serial_link
from harness.wire.serial_link import open_serial

SETTINGS = load_board("evkmimx8mq").link
EVERY_BYTE = bytes(range(256)) * 4


def gather(read, size):
    data = b""
    for _ in range(size + 10):
        if len(data := data + read(2)) >= size:
            break
    return data


@contextmanager
def rfc2217_echo():
    """pyserial's own server side, with what it receives sent back."""

    def serve():
        with suppress(OSError), server.accept()[0] as client:
            manager = PortManager(port, SimpleNamespace(write=client.sendall))
            while data := client.recv(4096):
                client.sendall(b"".join(manager.escape(b"".join(manager.filter(data)))))

    with socket.create_server(("127.0.0.1", 0)) as server, serial.serial_for_url("loop://") as port:
        threading.Thread(target=serve, daemon=True).start()
        yield f"rfc2217://127.0.0.1:{server.getsockname()[1]}", port


@pytest.mark.parametrize("chunk", [None, 64])
@pytest.mark.parametrize("kind", [DefaultPort, SocketPort])
def test_every_byte_passes_both_ways(kind, chunk):
    settings = msgspec.structs.replace(SETTINGS, chunk=chunk)
    with closing(kind(115200)) as far, closing(open_serial(settings, far.name)) as link:
        assert link.read(0.01) == b""
        link.write(EVERY_BYTE)
        assert gather(far.take, len(EVERY_BYTE)) == EVERY_BYTE
        far.give(EVERY_BYTE)
        assert gather(link.read, len(EVERY_BYTE)) == EVERY_BYTE
        assert (far.baud, link.bytes_per_second) == (115200, 11520)


def test_rfc2217_sets_the_baud_rate_and_passes_every_byte():
    with rfc2217_echo() as (url, port), closing(open_serial(SETTINGS, url)) as link:
        assert link.read(0.01) == b""
        link.write(EVERY_BYTE)
        assert gather(link.read, len(EVERY_BYTE)) == EVERY_BYTE
        assert port.baudrate == 115200


@pytest.mark.parametrize("kind", [DefaultPort, SocketPort])
def test_an_unplugged_port_is_a_lab_error(kind):
    far = kind(115200)
    with closing(open_serial(SETTINGS, far.name)) as link:
        far.close()
        with pytest.raises(LabError, match="link: Lost"):
            link.read(5)
    with pytest.raises(LabError, match="link: Lost"):
        link.write(b"more")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_busy_port_is_named_and_is_free_once_closed():
    with closing(DefaultPort(115200)) as far:
        with closing(open_serial(SETTINGS, far.name)), pytest.raises(LabError, match="is busy"):
            open_serial(SETTINGS, far.name)
        open_serial(SETTINGS, far.name).close()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_port_that_is_still_enumerating_is_waited_for(tmp_path, monkeypatch):
    path = tmp_path / "by id"
    with closing(DefaultPort(115200)) as far:
        clock = SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: path.symlink_to(far.name))
        monkeypatch.setattr(serial_link, "time", clock)
        with closing(open_serial(SETTINGS, str(path))) as link:
            link.write(b"x")
            assert far.take(5) == b"x"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("{folder}/absent", "There is no"),
        ("{folder}/plain file", "Cannot open"),
        ("loop://", "is not a device"),
        ("socket://127.0.0.1:word", "Cannot open"),
    ],
)
def test_a_bad_port_is_explained(tmp_path, monkeypatch, name, message):
    monkeypatch.setattr(serial_link, "_APPEARS_WITHIN", 0)
    (tmp_path / "plain file").touch()
    with pytest.raises(LabError, match=f"port: .*{message}"):
        open_serial(SETTINGS, name.format(folder=tmp_path))
