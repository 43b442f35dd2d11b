"""Requests and replies, against the real runner, through a link that mistreats whole frames."""

import random
from collections import Counter

import pytest

import harness
from harness.errors import LabError
from harness.wire import frames, session
from harness.wire.link import Silence
from harness.wire.protocol import HEADER, Kind
from harness.wire.session import IDLE, Session

DATA = random.Random(0).randbytes(3000)
FRAME = 512


class Meddler:
    """`outgoing` and `incoming` turn each frame into the bytes that arrive in its place."""

    bytes_per_second = 1e6

    def __init__(self, link):
        self._link, self._decoder = link, frames.Decoder(1 << 15)
        self.outgoing = self.incoming = lambda frame: frame

    def write(self, data):
        self._link.write(self.outgoing(data))

    def read(self, timeout):
        payloads = self._decoder.feed(self._link.read(timeout))
        return b"".join(self.incoming(frames.encode(payload)) for payload in payloads)


@pytest.fixture(scope="module")
def target():
    with harness.connect("virtual-m4") as device:
        yield device.target


@pytest.fixture
def link(target):
    target.loader.load(target.image)
    return Meddler(target.loader.open_link(target.image))


@pytest.fixture
def tally():
    return Counter()


@pytest.fixture
def talk(link, tally):
    talk = Session(link, FRAME, tally)
    talk.greet()
    return talk


def echoed(talk):
    talk.submit(DATA, 0, IDLE)
    talk.collect()
    return talk.fetch(0, len(DATA))


def at_times(mistreat):
    draw = random.Random(1)
    return lambda frame: mistreat(frame) if draw.random() < 0.3 else frame


MISTREATMENTS = {
    "lost": lambda frame: b"",
    "flipped": lambda frame: frame[:4] + bytes([frame[4] ^ 0x10]) + frame[5:],
    "cut short": lambda frame: frame[: len(frame) // 2],
    "unfinished": lambda frame: frame[:-1],
    "doubled": lambda frame: frame * 2,
}


@pytest.mark.parametrize("direction", ["outgoing", "incoming"])
@pytest.mark.parametrize("how", MISTREATMENTS)
def test_data_survives(link, talk, direction, how):
    setattr(link, direction, at_times(MISTREATMENTS[how]))
    assert echoed(talk) == DATA


def test_resends_and_damaged_replies_are_counted(link, talk, tally):
    link.outgoing = at_times(MISTREATMENTS["lost"])
    link.incoming = at_times(MISTREATMENTS["flipped"])
    echoed(talk)
    assert tally["resend"] and tally["damaged reply"]


@pytest.mark.parametrize("direction", ["outgoing", "incoming"])
def test_old_frames_are_ignored(link, talk, direction):
    past = []

    def with_the_past(frame):
        past.append(frame)
        return b"".join(past[-4:])

    setattr(link, direction, with_the_past)
    assert echoed(talk) == DATA


def test_the_replies_of_another_run_are_ignored(link, talk, tally):
    stale = []
    link.incoming = lambda frame: stale.append(frame) or frame
    talk.submit(bytes(len(DATA)), 0, IDLE)
    talk.collect()
    talk.fetch(0, len(DATA))
    link.incoming = lambda frame: b"".join(stale) + frame
    second = Session(link, FRAME, tally)
    second.greet()
    assert echoed(second) == DATA


def test_an_echo_is_no_answer(monkeypatch, tally):
    class Loop:
        bytes_per_second, held = 1e6, b""

        def write(self, data):
            self.held += data

        def read(self, timeout):
            data, self.held = self.held, b""
            return data

    monkeypatch.setattr(session, "SILENCE_SECONDS", 0.1)
    with pytest.raises(Silence, match="did not answer"):
        Session(Loop(), FRAME, tally).greet()


def test_a_reboot_is_noticed(target, talk):
    target.loader.load(target.image)
    with pytest.raises(Silence, match="rebooted"):
        echoed(talk)


def test_a_link_that_damages_every_long_frame_is_named(link, talk):
    link.outgoing = lambda frame: frame[:64]
    with pytest.raises(LabError, match=r"damaged 30 times in a row.*link\.chunk"):
        echoed(talk)


def test_the_runner_survives_noise_and_intact_frames_of_nonsense(link, talk, tally):
    draw = random.Random(2)
    for _ in range(300):
        run = draw.getrandbits(16)
        link.write(frames.encode(HEADER.pack(run, 0, Kind.HELLO) + draw.randbytes(2)))
        kind = draw.choice([*Kind, 0, 255])
        body = draw.randbytes(draw.choice([0, 1, 5, 6, 7, 200]))
        link.write(frames.encode(HEADER.pack(run, 1, kind) + body))
        link.write(draw.randbytes(draw.choice([1, 300])))
        link.read(0.001)
    link.write(b"\xff" * 100_000)
    talk.greet()
    assert echoed(talk) == DATA


def test_intact_replies_of_nonsense_are_lab_errors(link, talk):
    def shortened(frame):
        (payload,) = frames.Decoder(1 << 15).feed(frame)
        return frames.encode(payload[: HEADER.size + 2])

    link.incoming = shortened
    with pytest.raises(LabError, match="not 3,000"):
        echoed(talk)
    with pytest.raises(LabError, match="handshake"):
        talk.greet()
