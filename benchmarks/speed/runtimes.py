"""The reference runtimes, in this process and used as cheaply as they can be."""

from collections.abc import Callable, Sequence
from functools import partial

from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

from harness import Case
from harness.formats.tflite_writer import fed_inputs, to_tflite
from harness.tensor import Array

# This would unpack the whole model in Python, to count what these models never have.
runtime.count_resource_variables = lambda model: 0


def run_tflite_micro(model: bytes, inputs: Sequence[Array], arena: int) -> Array:
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=arena)
    for position, array in enumerate(inputs):
        interpreter.set_input(array, position)
    interpreter.invoke()
    return interpreter.get_output(0)


def prepared_tflite_micro(case: Case) -> Callable[[], Array]:
    """The model is written. Making an interpreter and running it are left to time."""
    inputs = [tensor.data for tensor in fed_inputs(case)]
    arena = (1 << 15) + 10 * case.output_bytes + sum(4 * t.data.nbytes for t in case.inputs)
    return partial(run_tflite_micro, to_tflite(case), inputs, arena)


def build_and_run_tflite_micro(case: Case) -> Array:
    return prepared_tflite_micro(case)()


def prepared_litert(case: Case) -> Callable[[], None]:
    """Only the kernel is left to time: the model is built and its inputs are in place."""
    interpreter = Interpreter(
        model_content=to_tflite(case),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        num_threads=1,
    )
    interpreter.allocate_tensors()
    for details, tensor in zip(interpreter.get_input_details(), fed_inputs(case), strict=True):
        interpreter.set_tensor(details["index"], tensor.data)
    return interpreter.invoke
