"""A labgrid coordinator, through its gRPC interface.

labgrid's own client takes over the event loop and sys.excepthook, so only its stubs are used.
"""

import os
import socket
from contextlib import suppress
from typing import Any

from harness.errors import HarnessError, LabError

try:
    import grpc
    from labgrid.remote import common, identity
    from labgrid.remote.generated import labgrid_coordinator_pb2 as messages
    from labgrid.remote.generated.labgrid_coordinator_pb2_grpc import CoordinatorStub
except ImportError:
    raise HarnessError(
        "The lab file needs labgrid 26.1 or later: pip install 'labgrid>=26.1'."
    ) from None

_DEFAULT_PORT = 20408
#: Acquiring and releasing wait for an exporter, which starts and stops programs.
_TIMEOUT = 30.0


class Coordinator:
    def __init__(self, address: str | None, user: str) -> None:
        address = address or os.environ.get("LG_COORDINATOR")
        if not address:
            raise HarnessError("Name labgrid's coordinator in the lab file, or in LG_COORDINATOR.")
        has_port = address.rpartition(":")[2].isdigit()
        self.address = address if has_port else f"{address}:{_DEFAULT_PORT}"
        self.user, self.host = user, os.environ.get("LG_HOSTNAME") or socket.gethostname()
        #: How the coordinator names us.
        self.owner = f"{self.host}/{user}"
        tls = os.environ.get("LG_COORDINATOR_TLS", "").strip().lower() in ("1", "true")
        self._stub = CoordinatorStub(
            grpc.secure_channel(self.address, common.get_client_credentials(tls))
            if tls
            else grpc.insecure_channel(self.address)
        )

    def places(self) -> list[Any]:
        return sorted(self._call("ListPlaces").places, key=lambda place: place.name)

    def resources(self, place: Any) -> list[tuple[str, Any]]:
        """Those of a place that are there, each with the name that the place gives it."""
        matches = common.Place.from_pb2(place)
        found = []
        for resource in self._call("ListPlaceResources", name=place.name).resources:
            path = resource.path
            match = matches.getmatch(
                (path.exporter_name, path.group_name, resource.cls, path.resource_name)
            )
            entry = common.ResourceEntry(common.ResourceEntry.data_from_pb2(resource))
            if match and entry.avail:
                found.append((match.rename or path.resource_name, entry))
        return found

    def reservations(self) -> list[Any]:
        return list(self._call("ListReservations").reservations)

    def reserve(self, tags: dict[str, str]) -> str:
        filters = {"main": messages.Reservation.Filter(filter=tags)}
        return str(self._call("CreateReservation", filters=filters).reservation.token)

    def allocation(self, token: str) -> str | None:
        """The place that a reservation has been given. Asking keeps the reservation alive."""
        reservation = self._call("RefreshReservation", reservation_id=token).reservation
        place: str | None = reservation.allocations.get("main")
        return place

    def cancel(self, token: str) -> None:
        with suppress(LabError):  # it lapses anyway
            self._call("CancelReservation", token=token)

    def acquire(self, place: str) -> None:
        self._call("AcquirePlace", placename=place)

    def release_all(self, owner: str) -> None:
        """Ends an owner's reservations and frees its places, but none that has changed hands."""
        for reservation in self.reservations():
            if reservation.owner == owner:
                self.cancel(reservation.token)
        for place in self.places():
            if place.acquired == owner:
                self._call("ReleasePlace", placename=place.name, fromuser=owner)

    def _call(self, name: str, /, **fields: object) -> Any:
        request = getattr(messages, f"{name}Request")(**fields)
        metadata = [(identity.NAME_KEY, self.user), (identity.HOSTNAME_KEY, self.host)]
        try:
            return getattr(self._stub, name)(request, timeout=_TIMEOUT, metadata=metadata)
        except grpc.RpcError as error:
            advice = {
                grpc.StatusCode.UNAVAILABLE: " Check that it is running.",
                grpc.StatusCode.UNIMPLEMENTED: " It must be labgrid 26.1 or later.",
            }.get(error.code(), "")
            raise LabError(
                "labgrid", f"The coordinator at {self.address}: {error.details()}.{advice}"
            ) from None
