"""Units that are places of a labgrid coordinator, which does the queueing."""

import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Container
from contextlib import suppress
from typing import Any

from harness.boards.model import Board, Pyocd, SerialLink, Unit
from harness.errors import LabError, printable
from harness.lab.coordinator import Coordinator
from harness.lab.files import Labgrid, starting_key
from harness.lab.leases import POWER_SECONDS, Lease, Lender
from harness.lab.locks import Holder, Locks, forget, user_name, was_abandoned
from harness.loaders.base import Loader
from harness.loaders.selection import make_loader
from harness.processes import run

_SECONDS_BETWEEN_CONFIRMATIONS = 1.0
#: -P keeps the working directory off the path.
_PYTHON_MODULE = (sys.executable, "-P", "-m")
#: labgrid lets a user's processes share a place, so each claim is made under a name of its own.
_OWNER = re.compile(r".+\.kh-(?P<run>[0-9a-f]+)-\d+-[0-9a-f]+")


def places_of(coordinator: Coordinator, settings: Labgrid) -> list[Any]:
    return [
        place
        for place in coordinator.places()
        if settings.board_tag in place.tags and settings.tags.items() <= dict(place.tags).items()
    ]


class _Claim:
    """Our reservations, and then our place. They end with this process, however it ends."""

    def __init__(self, address: str | None, run: str) -> None:
        user = os.environ.get("LG_USERNAME") or user_name()
        name = f"{user}.kh-{run}-{os.getpid()}-{secrets.token_hex(2)}"
        self.coordinator = coordinator = Coordinator(address, name)
        self.tokens: list[str] = []
        self._sign_of_life = Locks()
        self._sign_of_life.take([_key(coordinator.owner)])
        self._undertaker = subprocess.Popen(
            [*_PYTHON_MODULE, "harness.lab.undertaker", coordinator.address, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def cancel_reservations(self) -> None:
        while self.tokens:
            self.coordinator.cancel(self.tokens.pop())

    def end(self) -> None:
        """If the coordinator is out of reach, the undertaker tries again when we exit."""
        if self._sign_of_life:
            with suppress(LabError):
                self.coordinator.release_all(self.coordinator.owner)
                self._sign_of_life.release()
                forget(_key(self.coordinator.owner))
                self._undertaker.kill()
                self._undertaker.communicate()


def _key(owner: str) -> str:
    return f"labgrid {owner}"


class LabgridLender(Lender):
    def __init__(self, board: Board, settings: Labgrid, run: str) -> None:
        self._board, self._settings, self._run = board, settings, run
        self._tags = settings.tags | {settings.board_tag: board.name}
        self._claim: _Claim | None = None
        self._filters: list[dict[str, str]] = []
        self._seen: list[str] = []

    def ask(self, excluded: Container[str]) -> Lease | dict[str, Holder]:
        claim = self._claim = self._claim or _Claim(self._settings.coordinator, self._run)
        try:
            return self._ask(claim, excluded)
        except LabError as error:
            if not self._seen:
                raise
            # A coordinator that restarts is away for a while, and forgets its queue.
            claim.cancel_reservations()
            unknown = Holder(f"someone unknown ({printable(error.message)})")
            return {name: unknown for name in self._seen if name not in excluded}

    def _ask(self, claim: _Claim, excluded: Container[str]) -> Lease | dict[str, Holder]:
        coordinator = claim.coordinator
        every = self._matching(coordinator)
        self._seen = [place.name for place in every]
        places = {place.name: place for place in every if place.name not in excluded}
        # A reservation cannot rule a place out, so after a loss each other place gets its own.
        filters = [self._tags] if len(places) == len(every) else [{"name": n} for n in places]
        if filters != self._filters or not claim.tokens:
            claim.cancel_reservations()
            claim.tokens += map(coordinator.reserve, filters)
            self._filters = filters
        for token in claim.tokens:
            if (name := coordinator.allocation(token)) in places:
                self._claim = None
                return _Place(self._board, self._settings, places[name], claim)
        owners = {
            reservation.token: reservation.owner for reservation in coordinator.reservations()
        }
        holders = {}
        for name, place in places.items():
            owner = place.acquired or owners.get(place.reservation, "the coordinator")
            ours = _OWNER.fullmatch(owner)
            if ours and was_abandoned(_key(owner)):  # killed along with its undertaker
                coordinator.release_all(owner)
                forget(_key(owner))
            holders[name] = Holder(printable(owner), ours["run"] if ours else "")
        return holders

    def withdraw(self) -> None:
        claim, self._claim = self._claim, None
        if claim:
            claim.end()

    def _matching(self, coordinator: Coordinator) -> list[Any]:
        tag = self._settings.board_tag
        places = places_of(coordinator, self._settings)
        places = [place for place in places if place.tags[tag] == self._board.name]
        if not places:
            tags = " ".join(f"{key}={value}" for key, value in self._tags.items())
            raise LabError(
                "labgrid",
                f"No place at {coordinator.address} has the tags {tags}. "
                f"Tag one: labgrid-client -p PLACE set-tags {tags}",
            )
        if len(places) > 1 and (key := starting_key(self._board)):
            raise LabError(
                "labgrid",
                f"The loader.{key} of {self._board.name} leads to one board, and {len(places)} "
                "places have its tags. Give each place a board file and a board name of its own.",
            )
        return places


class _Place(Lease):
    def __init__(self, board: Board, settings: Labgrid, place: Any, claim: _Claim) -> None:
        self.name = place.name
        self._board, self._settings, self._place, self._claim = board, settings, place, claim
        self._coordinator = claim.coordinator
        self._confirmed_at = 0.0

    def open(self) -> Loader:
        if self._claim.tokens:
            self._coordinator.acquire(self.name)
            self._claim.cancel_reservations()
        resources = self._coordinator.resources(self._place)
        if any(entry.cls.endswith(("PowerPort", "PDUDaemonPort")) for _, entry in resources):
            self.power_cycle = self._cycle
        probe = port = None
        if isinstance(self._board.loader, Pyocd):
            found = self._only(resources, "NetworkService", self._settings.probe)
            probe = f"remote:{found['address']}:{found['port']}"
        if isinstance(self._board.link, SerialLink):
            found = self._only(resources, "NetworkSerialPort", self._settings.port)
            port = f"rfc2217://{found['host']}:{found['port']}?ign_set_control"
            if found.get("protocol") == "raw":
                port = f"socket://{found['host']}:{found['port']}"
        return make_loader(self._board, Unit(probe=probe, port=port))

    def confirm(self, *, afresh: bool = False) -> None:
        if not afresh and time.monotonic() < self._confirmed_at + _SECONDS_BETWEEN_CONFIRMATIONS:
            return
        try:
            owners = {place.name: place.acquired for place in self._coordinator.places()}
        except LabError:
            return  # while the coordinator is away, it gives the place to nobody else
        finally:
            self._confirmed_at = time.monotonic()
        if (owner := owners.get(self.name)) != self._coordinator.owner:
            now = f", and {printable(owner)} has it now" if owner else ""
            raise LabError("labgrid", f"The place {self.name} was taken from this run{now}.")

    def release(self) -> None:
        self._claim.end()

    def _only(self, resources: list[tuple[str, Any]], cls: str, name: str | None) -> dict[str, Any]:
        found = [entry for its, entry in resources if entry.cls == cls and name in (None, its)]
        if len(found) != 1:
            raise LabError(
                "labgrid",
                f"The place {self.name} needs one {cls}{f' named {name}' if name else ''}, and "
                f"has {len(found)}. Check its exporter, and the names under [labgrid].",
            )
        return dict(found[0].params)

    def _cycle(self) -> None:
        """labgrid's client knows the driver for each kind of switch."""
        coordinator = self._coordinator
        client = [*_PYTHON_MODULE, "labgrid.remote.client", "-x", coordinator.address]
        env = {name: value for name, value in os.environ.items() if name != "LG_ENV"}
        env |= {"LG_USERNAME": coordinator.user, "LG_HOSTNAME": coordinator.host}
        run([*client, f"--place={self.name}", "power", "cycle"], "power", POWER_SECONDS, env=env)
