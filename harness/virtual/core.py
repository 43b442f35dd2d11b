"""A Cortex-M that runs on a thread of its own."""

import math
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto

from harness.errors import LabError
from harness.virtual import exceptions, system_control
from harness.virtual.bus import Bus, BusError
from harness.virtual.processor import MODELS, PC, SP, Fault, Processor, Reason, Stop
from harness.virtual.system_control import DEBUG_EVENT, DEMCR, DFSR, FORCED, VTOR, SystemControl

#: SysTick counts the thread's CPU time, so that a busy host cannot make a kernel look hung.
#: Unicorn is several times faster than this.
_CYCLES_PER_SECOND = 50e6
#: A core that runs without a pause is interrupted this often, to let SysTick catch up.
_SLICE = 0.025
#: After this long in WFI, SysTick wakes the core.
_LONGEST_SLEEP = 0.05
_HANDOVER = 0.001
# DFSR and DEMCR
_HALT_REQUEST, _BREAKPOINT, _VECTOR_CATCH = 1, 2, 8
_CATCH_RESET = 1


class State(Enum):
    IN_RESET = auto()
    RUNNING = auto()
    SLEEPING = auto()
    HALTED = auto()
    LOCKED_UP = auto()


class Core:
    """Starts out held in reset. Other threads may touch RAM freely, and the rest when paused."""

    def __init__(self, cpu: str, bus: Bus, *, fpu: bool, boot_address: int = 0) -> None:
        self.bus = bus
        self.cpu = Processor(MODELS[cpu], bus)
        self.system = SystemControl(self.cpu, MODELS[cpu], fpu, self._request_reset)
        self.state = State.IN_RESET
        #: Whether a debugger has set C_DEBUGEN.
        self.debugged = False
        self.resets = 0
        #: What SYSRESETREQ does.
        self.on_system_reset: Callable[[], None] = self.reset
        #: Told on the core's thread how many seconds of CPU time each slice took.
        self.on_slice: Callable[[float], None] = lambda seconds: None
        self._boot_address = boot_address
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._failure: Exception | None = None
        self._executing_since: float | None = None
        self._deferred: list[Callable[[], None]] = []
        self._pauses = self._slices = 0
        self._woken = self._slept = False
        self._threads = [
            threading.Thread(target=target, name=f"emulated {cpu}", daemon=True)
            for target in (self._run, self._end_long_slices)
        ]

    def power_on(self) -> None:
        """Call once, when the bus is complete."""
        self.bus.add_peripheral(system_control.START, system_control.SIZE, self.system)
        self.cpu.map_bus()
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        with self.paused():
            self._closed.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Keeps the core between two instructions, unnoticed by the firmware."""
        with self._changed:
            self._pauses += 1
            try:
                while self._executing_since is not None:
                    self.cpu.interrupt()
                    self._changed.wait()
                yield
                self._run_deferred()
            finally:
                self._pauses -= 1
                self._changed.notify_all()

    def defer(self, action: Callable[[], None]) -> None:
        """For a peripheral that acts on the core: does so once the access has ended."""
        self._deferred.append(action)
        self.cpu.interrupt()

    def wake(self) -> None:
        """Ends WFI, now or when it is next executed."""
        with self._changed:
            self._woken = True
            self._changed.notify_all()
            # The core needs the GIL to get going, and would wait 5 ms for a busy caller's.
            slices = self._slices
            self._changed.wait_for(lambda: self._slices != slices, _HANDOVER)

    def let_run(self) -> None:
        """For a caller that polls, and would otherwise keep the core from the GIL."""
        with self._changed:
            self._changed.wait_for(lambda: self.state is not State.RUNNING, _HANDOVER)

    def wait_for_sleep(self, timeout: float) -> None:
        """Returns once the core has executed WFI since the last call."""
        with self._changed:
            self._changed.wait_for(lambda: self._slept or self._failure, timeout)
            self._slept = False
        if self._failure:
            raise LabError("emulator", f"The emulator stopped: {self._failure!r}")

    # These five need the core paused.

    def hold_in_reset(self) -> None:
        self.state = State.IN_RESET

    def reset(self) -> None:
        self.resets += 1
        self.cpu.reset()
        self.system.reset()
        self.system.write(VTOR, self._boot_address)
        self.cpu[SP] = self._vector(0) & ~3
        exceptions.start_handler(self.cpu, 0, self._vector(1))
        self.state = State.RUNNING
        if self.debugged and self.system.read(DEMCR) & _CATCH_RESET:
            self.halt(_VECTOR_CATCH)

    def halt(self, cause: int = _HALT_REQUEST) -> None:
        if self.state not in (State.HALTED, State.IN_RESET):
            self.state = State.HALTED
            self.system.set_bits(DFSR, cause)

    def resume(self) -> None:
        if self.state is State.HALTED:
            self.cpu.forget_code()
            self.state = State.RUNNING

    def step(self) -> None:
        self.resume()
        stop = self.cpu.run(self.cpu.entry(), limit=1)
        self._handle(stop)
        self.halt()

    def _request_reset(self, whole_system: bool) -> None:
        self.defer(self.on_system_reset if whole_system else self.reset)

    def _run_deferred(self) -> None:
        while self._deferred:
            self._deferred.pop(0)()

    def _run(self) -> None:
        with self._changed:
            try:
                while self._wait_for_work():
                    self._run_slice()
            except Exception as error:
                self._failure = error
                raise
            finally:
                self._executing_since = None
                self._changed.notify_all()

    def _wait_for_work(self) -> bool:
        while not self._closed.is_set():
            if self._pauses or self.state not in (State.RUNNING, State.SLEEPING):
                self._changed.wait()
            elif self.state is State.RUNNING or self._woken:
                self.state = State.RUNNING
                return True
            elif not self._changed.wait(_LONGEST_SLEEP) and self.state is State.SLEEPING:
                self.system.elapse(math.inf)
                self.state = State.RUNNING
        return False

    def _run_slice(self) -> None:
        if self.system.tick_pending and not exceptions.masked(self.cpu):
            self.system.tick_pending = False
            self._enter(exceptions.SYSTICK)
        entry, instructions = self.cpu.entry(), self.cpu.instructions
        self._woken = False
        self._slices += 1
        self._executing_since = time.monotonic()
        self._changed.notify_all()
        self._changed.release()
        try:
            started = time.thread_time()
            stop = self.cpu.run(entry)
            seconds = time.thread_time() - started
            self.on_slice(seconds)
        finally:
            self._changed.acquire()
        self._executing_since = None
        counted = self.cpu.instructions - instructions
        self.system.elapse(counted if self.cpu.watched else seconds * _CYCLES_PER_SECOND)
        # A deferred action was due before the fault, so the instruction gets another try.
        if not (self._deferred and stop.reason is Reason.FAULT):
            self._handle(stop)
        self._run_deferred()
        self._changed.notify_all()

    def _end_long_slices(self) -> None:
        while not self._closed.wait(_SLICE):
            since = self._executing_since
            if since is not None and time.monotonic() - since > _SLICE / 2:
                self.cpu.interrupt()

    def _handle(self, stop: Stop) -> None:
        match stop.reason:
            case Reason.SLEEP:
                self.state = State.SLEEPING
                self._slept = True
            case Reason.BREAKPOINT if self.debugged:
                self.halt(_BREAKPOINT)
            case Reason.BREAKPOINT:
                self.system.set_bits(DFSR, _BREAKPOINT)
                self._fault(Fault.NONE, escalation=DEBUG_EVENT)
            case Reason.SUPERVISOR_CALL if exceptions.masked(self.cpu):
                self._fault(Fault.NONE)
            case Reason.SUPERVISOR_CALL:
                self._enter(exceptions.SUPERVISOR_CALL)
            case Reason.EXCEPTION_RETURN:
                if fault := exceptions.pop_frame(self.cpu, self.bus):
                    self._fault(fault)
            case Reason.FAULT:
                if stop.fault is Fault.NOCP and stop.address:
                    self.cpu[PC] = stop.address
                self._fault(stop.fault, stop.address)

    def _fault(self, fault: Fault, address: int = 0, escalation: int = FORCED) -> None:
        """No fault has a handler of its own here: each becomes a HardFault."""
        self.system.record_fault(fault, address, escalation)
        if exceptions.active(self.cpu) == exceptions.HARD_FAULT:
            self.state = State.LOCKED_UP
        else:
            self._enter(exceptions.HARD_FAULT)

    def _enter(self, number: int) -> None:
        if fault := exceptions.push_frame(self.cpu, self.bus):
            self.system.record_fault(fault, 0, FORCED)
            number = exceptions.HARD_FAULT
        exceptions.start_handler(self.cpu, number, self._vector(number))

    def _vector(self, number: int) -> int:
        try:
            return int(*struct.unpack("<I", self.bus.read(self.system.read(VTOR) + 4 * number, 4)))
        except BusError:
            return 0  # Not Thumb code, so the core locks up.
