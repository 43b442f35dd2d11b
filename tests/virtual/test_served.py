import subprocess

import pytest

from harness import connect, generate
from harness.errors import LabError
from tests.virtual.served import serve_twin


def test_a_served_twin_counts_as_emulated_survives_a_power_cycle_and_ends_with_its_parent():
    cases = list(generate("add", "int8", count=10, seed=1))
    with (
        serve_twin("evkmimx8mq") as twin,
        connect("evkmimx8mq", probe=twin.probe, port=twin.port) as device,
    ):
        loader, image = device.target.loader, device.target.image
        assert loader.emulated
        assert loader.identity == f"probe {twin.probe}"
        device.check_all(cases)
        assert twin.remote().read(0x007E0000, 64) == image.binary[:64]

        subprocess.run(twin.power_command("off"), check=True)
        with pytest.raises(LabError, match=r"probe: .*power"):
            loader.load(image)
        subprocess.run(twin.power_command("on"), check=True)
        assert twin.remote().read(0x007E0000, 64) != image.binary[:64]
        device.target.start()
        device.check_all(cases)

        twin.process.stdin.close()
        assert twin.process.wait(20) == 0
        with pytest.raises(LabError):
            loader.plant(0x20000000, 0)
        with pytest.raises(LabError, match="probe"):
            loader.load(image)
