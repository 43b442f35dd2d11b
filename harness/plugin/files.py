"""Models and saved cases as tests."""

import re
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from harness.case import Case
from harness.errors import HarnessError, LabError, Unsupported, printable
from harness.plugin.run import LAYER, Run
from harness.report.records import LayerRecord
from harness.verify.device import Device

if TYPE_CHECKING:
    from harness.formats.model import Layer


class KeepNamedFiles:
    """pytest drops an argument that lies in another's folder, where we would not collect it."""

    def __init__(self, config: pytest.Config) -> None:
        config.option.keepduplicates = True

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = {(item.path, item.nodeid): item for item in items}.values()


class _CaseFile(pytest.Module):
    """A module, so that its tests get fixtures and boards as any others do."""

    def __init__(self, *, run: Run, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._run = run

    def _getobj(self) -> Any:
        return ModuleType(self.path.name)

    def collect(self) -> list[pytest.Function]:
        try:
            return list(self._tests())
        except HarnessError as error:
            raise self.CollectError(printable(str(error))) from None

    def _tests(self) -> Iterator[pytest.Function]:
        raise NotImplementedError

    def _on_each_board(
        self, name: str, check: Callable[[Device], None]
    ) -> Iterator[pytest.Function]:
        def test(device: Device) -> None:
            check(device)

        setattr(self.obj, name, test)
        return self._genfunctions(name, test)


class SavedCaseFile(_CaseFile):
    def _tests(self) -> Iterator[pytest.Function]:
        from harness.formats.saved import load_case

        case, _ = load_case(self.path)
        return self._on_each_board(f"{case.op}_{case.dtype}", lambda device: device.check(case))


class ModelFile(_CaseFile):
    _steps: list[Case | HarnessError] | None = None

    def _tests(self) -> Iterator[pytest.Function]:
        from harness.formats.model import read_tflite

        settings = self._run.settings
        self._model = read_tflite(self.path)
        self._inputs = self._model.inputs_for(settings.seed, settings.model_input)
        digits = len(str(len(self._model.layers) - 1))
        for layer in self._model.layers:
            name = f"layer_{layer.index:0{digits}}_{re.sub(r'[^a-z0-9]+', '_', layer.op)[:64]}"
            record = LayerRecord(settings.brief(self.path), layer.index, layer.op, layer.name)
            for test in self._on_each_board(name, partial(self._check, layer)):
                test.stash[LAYER] = record
                yield test

    def _check(self, layer: Layer, device: Device) -> None:
        if self._steps is None:
            profile, seed = device.kernels.arithmetic, self._run.settings.seed
            self._steps = self._model.steps(self._inputs, profile, seed)
        step = self._steps[layer.index]
        try:
            if isinstance(step, HarnessError):
                raise step
            device.check(step)
        except LabError:
            raise
        except HarnessError as error:
            reason = f"Layer {layer.index} ({layer.op}) is not verified: {str(error).rstrip('.')}."
            if layer.op in self._run.settings.allowed:
                raise Unsupported(reason) from None
            allow = shlex.join(["--allow-operator", layer.op])
            raise HarnessError(f"{reason} To accept that, pass {allow}.") from None

    def teardown(self) -> None:
        self._steps = None
