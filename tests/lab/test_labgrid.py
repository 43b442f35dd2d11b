"""A real coordinator, two exporters and ser2net, on loopback, in front of twins."""

import json
import os
import shutil
import signal
import sys
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from typing import NamedTuple

import psutil
import pytest

from harness import connect, generate
from harness.cli import main
from harness.errors import LabError
from harness.processes import Child
from tests.lab.farm import HOLDING, PATIENCE, wait_until
from tests.needs import need
from tests.plugin.running import SUITE
from tests.virtual.served import serve_twin

LAB = ("--lab", "lab.toml", "--board", "evkmimx8mq")
CASES = list(generate("add", "int8", 20, room=512))

#: The exporter would have ser2net listen on every interface.
SER2NET_ON_LOOPBACK = """#!/bin/sh
for word; do
    shift
    set -- "$@" "$(printf %s "$word" | sed 's/,tcp,/,tcp,127.0.0.1,/')"
done
exec {} "$@"
"""


class Farm(NamedTuple):
    coordinator: object
    twins: dict

    def held(self):
        return [place.name for place in self.coordinator.places() if place.acquired]

    def is_idle(self):
        return not (self.held() or self.coordinator.reservations())


def serve_switch(twins):
    """labgrid's `rest` power switch."""

    class Switch(BaseHTTPRequestHandler):
        def do_PUT(self):
            twins[int(self.path[1:])].remote().set_power(self.rfile.read(1) == b"1")
            self.send_response(200)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Switch)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


@pytest.fixture(scope="module")
def started_farm(tmp_path_factory):
    ser2net = shutil.which("ser2net", path=f"{os.environ['PATH']}:/usr/sbin")
    need(find_spec("labgrid"), "labgrid")
    need(ser2net, "ser2net")
    from harness.lab.coordinator import Coordinator

    folder = tmp_path_factory.mktemp("labgrid")
    (folder / "ser2net").write_text(SER2NET_ON_LOOPBACK.format(ser2net))
    (folder / "ser2net").chmod(0o755)
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("no_proxy", "127.0.0.1")
        for name in [name for name in os.environ if name.startswith("LG_")]:
            patch.delenv(name)
        env = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}

        def start(program, *arguments):
            # The coordinator keeps its places in the working directory.
            command = ["env", "-C", folder, sys.executable, "-m", f"labgrid.remote.{program}"]
            child = Child([*map(str, command), *arguments], "labgrid", env=env)
            return stack.enter_context(closing(child))

        server = start("coordinator", "-l", "127.0.0.1:0")
        twins = {n: stack.enter_context(serve_twin("evkmimx8mq", "--pty")) for n in ("one", "two")}
        switch = stack.enter_context(serve_switch(list(twins.values())))
        stack.callback(switch.shutdown)
        address = server.expect(r"listening on (\S+)", "its address", PATIENCE)[1]
        coordinator = Coordinator(address, "admin")
        url = f"http://127.0.0.1:{switch.server_port}/{{index}}"
        for index, (name, twin) in enumerate(twins.items()):
            probe = int(twin.probe.rpartition(":")[2])
            group = {
                "RawSerialPort": {"port": twin.port},
                "pyocd": {"cls": "NetworkService", "address": "127.0.0.1", "port": probe},
                "NetworkPowerPort": {"model": "rest", "host": url, "index": index},
            }
            (folder / f"{name}.yaml").write_text(json.dumps({"evk": group}, indent=1))
            start("exporter", "-c", address, "-n", name, "--hostname", "127.0.0.1", f"{name}.yaml")
            coordinator._call("AddPlace", name=name)
            coordinator._call("AddPlaceMatch", placename=name, pattern=f"{name}/evk/*")
            coordinator._call("SetPlaceTags", placename=name, tags={"board": "evkmimx8mq"})
        wait_until(lambda: all(len(coordinator.resources(p)) == 3 for p in coordinator.places()))
        yield Farm(coordinator, twins)


@pytest.fixture
def farm(started_farm, tmp_path):
    coordinator = started_farm.coordinator
    (tmp_path / "lab.toml").write_text(f"[labgrid]\ncoordinator = '{coordinator.address}'")
    (tmp_path / "test_hold.py").write_text(HOLDING + "\ntest_again = test_hold\n")
    yield started_farm
    for owner in {place.acquired for place in coordinator.places()} - {""}:
        coordinator.release_all(owner)


def holders(folder):
    return len(list(folder.glob("holding-*")))


def test_the_suite_passes_on_two_exporters(tmp_path, farm, runs):
    # The whole suite is KERNEL_HARNESS_LABGRID_TESTS="".
    chosen = os.environ.get("KERNEL_HARNESS_LABGRID_TESTS", "planned and int8")
    options = ("-n", "2", "--effort", "quick", "-k", chosen, "--kernel-report", "report")
    outcome = runs.finish(*SUITE, *LAB, *options)
    assert outcome.status == 0, outcome
    units = json.loads((tmp_path / "report" / "report.json").read_text())["units"]
    assert [(unit["name"], unit["set_aside"]) for unit in units] == [("one", ""), ("two", "")]
    assert farm.is_idle()


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_frees_the_place_before_the_run_ends(tmp_path, farm, runs, name):
    # A background job ignores SIGINT, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    run = runs.start(*LAB)
    signal.signal(signal.SIGINT, before)
    run.reach(lambda: holders(tmp_path))
    assert len(farm.held()) == 1
    run.process.send_signal(getattr(signal, name))
    assert run.finish().status == pytest.ExitCode.INTERRUPTED
    assert farm.is_idle()


def test_sigterm_to_a_controller_frees_its_workers_places(tmp_path, farm, runs, capsys):
    run = runs.start(*LAB, "-n", "2")
    run.reach(lambda: holders(tmp_path) == 2)
    assert main(["lab", "--lab", str(tmp_path / "lab.toml")]) == 0
    assert capsys.readouterr().out.count(".kh-") == 2
    with pytest.raises(LabError, match=r"within 0.2 s: one is held by .*; two is held by"):
        connect("evkmimx8mq", lab=tmp_path / "lab.toml", wait=0.2).__enter__()
    run.process.terminate()
    run.finish()
    wait_until(farm.is_idle)


def test_a_waiting_run_queues_again_when_the_coordinator_forgets_it(tmp_path, farm, runs):
    coordinator = farm.coordinator
    for name in farm.twins:
        coordinator.acquire(name)
    run = runs.start(*LAB)
    run.reach(coordinator.reservations)
    coordinator.cancel(coordinator.reservations()[0].token)
    run.reach(coordinator.reservations)
    coordinator.release_all(coordinator.owner)
    (tmp_path / "go").touch()
    assert "2 passed" in run.finish().text


def test_sigkill_frees_the_place(tmp_path, farm, runs):
    run = runs.start(*LAB)
    run.reach(lambda: holders(tmp_path))
    run.kill()
    wait_until(farm.is_idle)


def test_a_place_left_by_a_job_that_was_killed_whole_is_taken_back(tmp_path, farm, runs):
    run = runs.start(*LAB)
    run.reach(lambda: holders(tmp_path))
    for child in psutil.Process(run.process.pid).children():
        child.kill()
    run.kill()
    (left,) = farm.held()
    farm.coordinator.acquire(({"one", "two"} - {left}).pop())
    with connect("evkmimx8mq", lab=tmp_path / "lab.toml") as device:
        assert device.target.unit == left


def test_a_lost_place_is_left_alone(tmp_path, farm):
    with connect("evkmimx8mq", lab=tmp_path / "lab.toml") as device:
        first = device.target.unit
        farm.coordinator._call("ReleasePlace", placename=first)
        farm.coordinator.acquire(first)
        device.check_all(CASES)
        assert device.target.unit != first and device.ledger.verified == len(CASES)
        assert not device.target.tally["reset"]
    assert farm.held() == [first]


def test_a_place_that_is_off_is_power_cycled(tmp_path, farm):
    for twin in farm.twins.values():
        twin.remote().set_power(False)
    try:
        with connect("evkmimx8mq", lab=tmp_path / "lab.toml") as device:
            device.check_all(CASES)
            assert device.target.tally["power cycle"] == 1
    finally:
        for twin in farm.twins.values():
            twin.remote().set_power(True)


def test_a_board_with_no_place_is_an_error(tmp_path, farm):
    with pytest.raises(LabError, match="set-tags board=nrf52840dk"):
        connect("nrf52840dk", lab=tmp_path / "lab.toml").__enter__()
    assert farm.is_idle()


def test_several_places_cannot_share_the_console_that_starts_one(tmp_path, farm):
    board = tmp_path / "evkmimx8mq.toml"
    board.write_text("extends = 'evkmimx8mq'\nloader = { kind = 'uboot', console = 'absent' }")
    with pytest.raises(LabError, match="console of evkmimx8mq leads to one board, and 2 places"):
        connect(board, lab=tmp_path / "lab.toml").__enter__()
    assert farm.is_idle()
