"""Both frame parsers, fuzzed, and each checked against the other.

KERNEL_HARNESS_FUZZ sets how many inputs each test tries.
"""

import io
import os
import random
import shutil
import struct
import subprocess
import tracemalloc
from pathlib import Path

import pytest

from harness.paths import FIRMWARE
from harness.wire import frames
from tests.needs import need

COUNT = int(os.environ.get("KERNEL_HARNESS_FUZZ", 20_000))
LARGEST = 1100
#: The C receiver's buffer.
ROOM = 260


def payloads(draw, count):
    """Every size about the ends of a COBS run, with and without zeros, and then any size."""
    for size in [*range(1, 9), *range(245, 262), *range(499, 516)]:
        yield from (b"\1" * size, bytes(size), b"\xff" * size + b"\0", b"\0" + b"\xff" * size)
    for _ in range(count):
        payload = draw.randbytes(draw.randint(1, draw.choice([12, 300, LARGEST])))
        yield payload.replace(b"\0", b"\1") if draw.random() < 0.5 else payload


def mutated(draw, frame):
    frame = bytearray(frame)
    for _ in range(draw.choice([1, 1, 2, 8])):
        at = draw.choice([0, len(frame) - 1, *draw.choices(range(len(frame) + 1), k=4)])
        span = draw.choice([0, 1, 1, 1, 300])
        kinds = [b"", b"\1", b"\xff", b"\xfe", draw.randbytes(1), frame[at : at + span] * 2]
        frame[at : at + span] = draw.choice(kinds)
    return bytes(frame)


def decoded(frame):
    return b"".join(frames.Decoder(LARGEST).feed(frame + b"\0"))


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    need(shutil.which("cc"), "A C compiler for this machine")
    program, runner = tmp_path_factory.mktemp("frames") / "driver", FIRMWARE / "runner"
    sources = [Path(__file__).with_name("frames_driver.c"), runner / "frames.c"]
    flags = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags += [f"-I{runner}", f"-I{FIRMWARE / 'include'}", f"-DROOM={ROOM}"]
    subprocess.run(["cc", *flags, *sources, "-o", program], check=True)

    def run(step, inputs):
        requests = b"".join(struct.pack("=cI", step, len(data)) + data for data in inputs)
        # LeakSanitizer needs ptrace, which containers may forbid, and frames.c allocates nothing.
        env = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        done = subprocess.run([program], input=requests, capture_output=True, env=env, timeout=600)
        assert (done.returncode, done.stderr.decode()) == (0, "")
        answers = io.BytesIO(done.stdout)
        return [answers.read(*struct.unpack("=I", answers.read(4))) for _ in inputs]

    return run


def test_each_side_reads_what_the_other_writes(in_c):
    sent = list(payloads(random.Random(1), COUNT // 4))
    assert in_c(b"d", [frames.encode(payload)[1:-1] for payload in sent]) == sent
    assert frames.Decoder(LARGEST).feed(b"".join(in_c(b"e", sent))) == sent


def test_the_parsers_agree_on_damaged_frames_and_accept_no_wrong_payload(in_c):
    draw = random.Random(2)
    sent = list(payloads(draw, COUNT))
    damaged = [mutated(draw, frames.encode(p)[1:-1]).replace(b"\0", b"\1") for p in sent]
    found = in_c(b"d", damaged)
    assert found == [decoded(frame) for frame in damaged]
    assert all(got in (b"", payload) for got, payload in zip(found, sent, strict=True))
    assert found.count(b"") > len(sent) / 2


def test_the_runner_drops_a_frame_that_is_longer_than_its_buffer(in_c):
    sent = list(payloads(random.Random(5), COUNT // 4))
    lines = [frames.encode(payload)[1:-1] for payload in sent]
    assert {ROOM, ROOM + 1} <= set(map(len, lines))
    fitting = [p * (len(line) <= ROOM) for p, line in zip(sent, lines, strict=True)]
    assert in_c(b"r", lines) == fitting


def test_the_parsers_find_nothing_in_noise(in_c):
    draw = random.Random(3)
    alphabets = [bytes(range(256)), b"\0\1\2\xfe\xff", b"\1", b"\xff"]
    noise = [
        bytes(draw.choices(draw.choice(alphabets), k=draw.randrange(draw.choice([8, 300]))))
        for _ in range(COUNT)
    ]
    found = [*in_c(b"d", noise), *in_c(b"r", noise), *map(decoded, noise)]
    # Up to four 0xFF have a CRC of only 0x00 and 0xFF, so such noise does spell them at times.
    assert not b"".join(found).strip(b"\xff")


def test_intact_frames_are_found_among_damaged_ones_however_the_stream_is_cut():
    draw = random.Random(4)
    sent = list(payloads(draw, COUNT // 10))
    stream = io.BytesIO(
        b"".join(draw.randbytes(draw.choice([0, 3, 5000])) + frames.encode(p) for p in sent)
    )
    decoder, found = frames.Decoder(LARGEST), []
    while piece := stream.read(draw.choice([1, 2, 64, 4096])):
        found += decoder.feed(piece)
    assert found == sent


def test_a_stream_with_no_delimiter_takes_no_memory():
    decoder = frames.Decoder(LARGEST)
    tracemalloc.start()
    for _ in range(2000):
        decoder.feed(b"\xff" * 4096)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1 << 20
    assert decoder.feed(frames.encode(b"still here")) == [b"still here"]
