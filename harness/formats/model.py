"""A TFLite model as a list of cases, one for each layer."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.arithmetic.profiles import Profile, find_profile
from harness.case import Case
from harness.errors import CaseTooLarge, FileError, HarnessError
from harness.formats import model_inputs
from harness.formats.tflite_graph import Graph, Node, read_graph
from harness.formats.tflite_layer import first_input, layer_case
from harness.formats.tflite_schema import OMITTED
from harness.ops.reference import golden
from harness.tensor import Array, Tensor

#: For one layer. A file of a few bytes could otherwise keep the golden model busy for hours.
MAX_WORK = 1 << 32


@dataclass(frozen=True)
class Layer:
    index: int
    #: TFLite's name for the operator, or its custom name, in lower case. We may lack it.
    op: str
    #: The name of its output tensor.
    name: str
    #: The type of its first input, by which a kernel is chosen.
    dtype: str


class Model:
    def __init__(self, path: Path, graph: Graph) -> None:
        self.path = path
        self._graph = graph
        self._inputs = [graph.slots[index] for index in graph.inputs]
        self.layers = [self._layer(index, node) for index, node in enumerate(graph.nodes)]

    def inputs_for(self, seed: int = 0, file: Path | None = None) -> list[Array]:
        """The arrays in `file`, else in NAME.npz or NAME.npy beside the model, else seeded ones."""
        if source := file or model_inputs.beside(self.path):
            return model_inputs.from_file(self._inputs, Path(source))
        return [self._seeded(index, seed) for index in self._graph.inputs]

    def cases(self, *inputs: Array | Tensor, profile: str | Profile = "tflm") -> list[Case]:
        """A case for each layer, fed the golden outputs of those before it.

        With no inputs, seeded ones are used. Raises the error of any layer that we cannot model.
        """
        arrays = inputs or [self._seeded(index, 0) for index in self._graph.inputs]
        cases = []
        for layer, step in zip(self.layers, self._walk(arrays, profile, 0), strict=True):
            if isinstance(step, HarnessError):
                raise type(step)(f"{self.path.name}, layer {layer.index}: {step}")
            cases.append(step)
        return cases

    def steps(
        self, inputs: Sequence[Array], profile: str | Profile = "tflm", seed: int = 0
    ) -> list[Case | HarnessError]:
        """As `cases`, but a layer that we cannot model gives its error, and seeded outputs."""
        return list(self._walk(inputs, profile, seed))

    def _walk(
        self, inputs: Sequence[Array | Tensor], profile: str | Profile, seed: int
    ) -> Iterator[Case | HarnessError]:
        graph, chosen = self._graph, find_profile(profile)
        values = dict(zip(graph.inputs, model_inputs.checked(self._inputs, inputs), strict=True))

        def value_of(index: int) -> Array:
            return values[index] if index in values else self._seeded(index, seed)

        for node in graph.nodes:
            try:
                case = layer_case(graph, node, value_of)
                if (work := case.operator.work(case)) > MAX_WORK:
                    raise CaseTooLarge(
                        f"This {case.op} takes {work:,} multiplications. The limit is {MAX_WORK:,}."
                    )
                values[node.outputs[0]] = golden(case, chosen)
            except HarnessError as error:
                yield error
            else:
                yield case

    def _seeded(self, index: int, seed: int) -> Array:
        return model_inputs.seeded(self._graph.slots[index], f"tensor {index} {seed}")

    def _layer(self, index: int, node: Node) -> Layer:
        slots = self._graph.slots
        name = slots[node.outputs[0]].name if node.outputs else ""
        first = first_input(node)
        return Layer(index, node.op, name, "none" if first == OMITTED else slots[first].type)


def read_tflite(path: str | os.PathLike[str]) -> Model:
    """Raises FileError for a file that is damaged, foreign or past a limit."""
    if not isinstance(path, str | os.PathLike):
        raise FileError(f"read_tflite takes the path of a model, not {type(path).__name__}.")
    return Model(Path(path), read_graph(Path(path)))
