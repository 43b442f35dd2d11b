"""A running image that we have greeted, and the steps that bring it back when it is lost."""

import secrets
import struct
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from harness.boards.model import Board, SerialLink
from harness.build.image import Image
from harness.errors import LabError
from harness.lab.leases import persist
from harness.loaders.base import Loader
from harness.wire.link import Link, Silence
from harness.wire.protocol import Finding
from harness.wire.session import IDLE, Effort, Greeting, Session
from harness.wire.trials import BASE_CYCLES, CYCLES_PER_WORK, Reply, Trial, decode_reply

_LIKELY_CYCLES_PER_WORK = 100
_MOST_PASSES = 3
#: After these, the kernel may have damaged anything.
_HARMLESS = (Finding.NOTHING, Finding.NO_ROOM, Finding.PASSES_DIFFER)
#: A step that restores contact so many times running, and no work gets done, is not enough.
_TRIES_PER_STEP = 3


class Interruption(LabError):
    """Contact was lost and has been regained, so the work can be sent again.

    `target_died` says that the runner had rebooted, or was mute until it was reset. A kernel can
    cause that, but so can the lab: `Bench.investigate` tells which.
    """

    def __init__(self, cause: LabError, *, target_died: bool) -> None:
        super().__init__(cause.stage, cause.message)
        self.target_died = target_died


@dataclass
class Job:
    """Trials that have been sent. `output_bytes` are fetched for the last, if it is inspected."""

    trials: Sequence[Trial]
    output_bytes: int = 0
    reply: Reply | LabError | None = None
    output: bytes = b""
    #: False to have the trials stored, and no kernel called.
    runs: bool = True


class Target:
    #: The runner's last greeting.
    greeting: Greeting
    _link: Link | None = None

    def __init__(
        self,
        board: Board,
        image: Image,
        loader: Loader,
        power_cycle: Callable[[], None] | None = None,
    ) -> None:
        self.board, self.image, self.loader = board, image, loader
        #: Bytes moved, and how often each step of recovery was taken.
        self.tally: Counter[str] = Counter()
        self._power_cycle = power_cycle
        self._busy_with: Job | None = None
        self._setbacks = 0
        self.lost: LabError | None = None
        #: Spent on recovery and on waiting for units, unless the runner had died.
        self.seconds_lost = 0.0

    def start(self) -> None:
        self._setbacks = 0
        try:
            self._bring_up(self.loader.load, transient=("link",))
        except LabError:
            if self._power_cycle is None:
                raise
            self._confirm()
            self.tally["power cycle"] += 1
            self._bring_up(self._power_and_load)

    def close(self) -> None:
        self.lost = LabError("link", "The device is closed. Use it inside its `with` block.")
        self._close_link()

    def echo(self, data: bytes) -> bytes:
        """Stores bytes in the target's RAM and reads them back, with no attempt at recovery."""
        self._finish()
        self._session.submit(data, 0, Effort())
        self._session.collect()
        return self._session.fetch(0, len(data))

    def submit(self, job: Job) -> Job:
        """Returns while the target computes."""
        self._finish()
        if self.lost:
            raise self.lost
        work = sum(trial.work for trial in job.trials)
        most = BASE_CYCLES + _MOST_PASSES * CYCLES_PER_WORK * work
        effort = Effort(_LIKELY_CYCLES_PER_WORK * work / self.board.clock, most / self.board.clock)
        batch = b"".join(trial.record for trial in job.trials)
        try:
            self._session.submit(batch, len(job.trials) * job.runs, effort if job.runs else IDLE)
            self._busy_with = job
        except LabError as error:
            job.reply = self._recover(error, job)
        return job

    def collect(self, job: Job) -> Reply:
        """Raises Interruption if the job must be sent again, or LabError if the unit is dead."""
        if job.reply is None:
            self._finish()
        if not isinstance(job.reply, Reply):
            raise job.reply or LabError("link", "The wait for the target was interrupted.")
        return job.reply

    def _finish(self) -> None:
        job, self._busy_with = self._busy_with, None
        if job is None:
            return
        try:
            reply = self._reply_to(job)
            if reply.finding not in _HARMLESS:
                job.reply, self._setbacks = reply, 0
                self._session.restart()
                self._check_image(self._session.greet())
            elif reply.report and job.output_bytes and not reply.finding:
                job.output = self._session.fetch(reply.report.output, job.output_bytes)
            job.reply, self._setbacks = reply, 0
        except LabError as error:
            outcome = self._recover(error, job)
            job.reply = job.reply or outcome

    def _reply_to(self, job: Job) -> Reply:
        """An intact frame can still hold nonsense, if the runner's memory is damaged."""
        with suppress(struct.error, ValueError):
            reply = decode_reply(*self._session.collect())
            ran, sent = len(reply.outcomes), len(job.trials) * job.runs
            if ran < sent if reply.finding else ran == sent:
                return reply
        raise LabError("link", "The runner's reply does not fit the request.")

    def _recover(self, cause: LabError, job: Job) -> LabError:
        """Takes ever stronger steps, and returns what `collect` is to raise."""
        steps: dict[str, Callable[[Image], None] | None] = {
            "resynchronise": None,
            "reset": self.loader.reset,
            "reload": self.loader.load,
        }
        if self._power_cycle:
            steps["power cycle"] = self._power_and_load
        began = time.monotonic()
        died = isinstance(cause, Silence) and cause.rebooted
        last = "Contact came back each time, but no work got through."
        for level, (name, step) in enumerate(steps.items()):
            too_weak = level < self._setbacks // _TRIES_PER_STEP
            if too_weak and step:  # resynchronising always tells whether the runner is alive
                continue
            try:
                self._confirm()
            except LabError as error:
                return self._abandon(error)
            self.tally[name] += 1
            try:
                self._bring_up(step)
            except LabError as error:
                last = f"The last error was: {error}"
                died |= not step and isinstance(cause, Silence) and error.stage == "handshake"
                continue
            if not too_weak:
                if not (died and job.runs):
                    self._setbacks += 1
                    self.seconds_lost += time.monotonic() - began
                return Interruption(cause, target_died=died)
        self.seconds_lost += time.monotonic() - began
        tried = ", ".join(steps)
        message = f"{cause.message} Nothing brought {self.board.name} back ({tried}). {last}"
        return self._abandon(LabError(cause.stage, message))

    def _confirm(self) -> None:
        """Raises LabError if the unit is no longer ours to reset."""

    def _abandon(self, reason: LabError) -> LabError:
        self.lost = reason
        return reason

    def _power_and_load(self, image: Image) -> None:
        assert self._power_cycle
        self._power_cycle()
        persist(lambda: self.loader.load(image), ("probe", "port", "load"))

    def _greet_afresh(self) -> Greeting:
        self._close_link()
        self._link = self.loader.open_link(self.image)
        self._session = Session(self._link, self.board.link.frame, self.tally)
        try:
            return self._session.greet()
        except Silence as error:
            raise LabError(
                "handshake",
                f"{error.message} Check the port, its baud rate and the wiring: "
                f"`kernel-harness doctor --board {self.board.name}` goes through them.",
            ) from None

    def _bring_up(
        self, start: Callable[[Image], None] | None, transient: tuple[str, ...] = ("link", "port")
    ) -> None:
        """Errors at the `transient` stages may be a cable that is about to be plugged back in."""
        self._close_link()
        nonce = None
        if start:
            start(self.image)
            nonce = secrets.randbits(32)
            if not self.loader.plant(self.image.symbols["kh_nonce"], nonce):
                nonce = None
        on_a_cable = isinstance(self.board.link, SerialLink) and self.loader.identity
        greeting = persist(self._greet_afresh, transient if on_a_cable else ())
        if nonce is not None and greeting.nonce != nonce:
            raise LabError(
                "handshake",
                "The probe and the serial port lead to different boards. "
                "Name both, with --board-probe and --board-port.",
            )
        self._check_image(greeting)
        self.greeting = greeting

    def _check_image(self, greeting: Greeting) -> None:
        if greeting.identity != self.image.identity:
            raise LabError(
                "handshake",
                f"The board runs image {greeting.identity}, not the {self.image.identity} just "
                f"built. Load {self.image.elf}.",
            )
        if greeting.checksum != self.image.checksum:
            raise LabError(
                "handshake", f"The image on the board is damaged. Load {self.image.elf}."
            )

    def _close_link(self) -> None:
        link, self._link = self._link, None
        if link:
            with suppress(LabError):
                link.close()
