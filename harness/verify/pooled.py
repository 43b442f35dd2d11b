"""A target whose unit can change under it."""

import time
from contextlib import ExitStack, closing

from harness.build.firmware import build_image
from harness.build.kernel_set import KernelSet
from harness.errors import LabError
from harness.lab.pool import Pool
from harness.verify.target import Interruption, Job, Target


class PooledTarget(Target):
    """Moves to another unit when its own dies, and takes one again after `release`.

    Every unit runs the same image, so work that was prepared for one suits the next.
    """

    def __init__(self, pool: Pool, kernels: KernelSet) -> None:
        self._pool = pool
        self._held: ExitStack | None = None
        self._take()
        try:
            super().__init__(pool.board, build_image(pool.board, kernels), self.loader)
            self.tally = pool.tally
            self._start_somewhere()
        except BaseException:
            self._let_go()
            raise

    @property
    def unit(self) -> str:
        """The name of the unit that it has, or had last."""
        return self._lease.name

    def submit(self, job: Job) -> Job:
        self._finish()
        if self._held and not self.lost:
            try:
                self._lease.confirm()
            except LabError as error:
                self._set_aside(error)
        if not self._held and not self.lost:
            self._move()
        return super().submit(job)

    def release(self) -> None:
        """Lets others have the unit until there is more work."""
        if self._held and self._lease.shared:
            self._finish()
            self._let_go()

    def close(self) -> None:
        super().close()
        self._let_go()

    def _confirm(self) -> None:
        self._lease.confirm(afresh=True)

    def _abandon(self, reason: LabError) -> LabError:
        self._set_aside(reason)
        self._move()
        return self.lost or Interruption(reason, target_died=False)

    def _move(self) -> None:
        began = time.monotonic()
        try:
            self._take()
            self._start_somewhere()
        except LabError as error:
            self.lost = error
        except BaseException:
            self._let_go()
            raise
        self.seconds_lost += time.monotonic() - began

    def _start_somewhere(self) -> None:
        while True:
            self._power_cycle = self._lease.power_cycle
            try:
                return self.start()
            except LabError as error:
                self._set_aside(error)
            self._take()

    def _take(self) -> None:
        self._lease, self.loader = self._pool.take()
        self._held = ExitStack()
        self._held.callback(self._lease.release)
        self._held.enter_context(closing(self.loader))

    def _set_aside(self, reason: LabError) -> None:
        self._pool.give_up(self.unit, reason)
        self._let_go()

    def _let_go(self) -> None:
        held, self._held = self._held, None
        if held:
            with held:
                self._close_link()
