"""The live TFLite Micro and LiteRT wheels, each in a child process because they can abort."""

import atexit
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec

import numpy as np


class Runtime:
    def __init__(self, module):
        self._module = module
        self._child = None
        #: Why the last model gave no outputs.
        self.refusal = None
        atexit.register(self.close)

    def __call__(self, case):
        """The case's output, or None if the runtime refuses it or aborts."""
        from harness.formats.tflite_writer import fed_inputs, to_tflite

        outputs = self.run_model(to_tflite(case), [tensor.data for tensor in fed_inputs(case)])
        return None if outputs is None else outputs[0]

    def run_model(self, model, inputs):
        """The outputs of a model given as bytes, or None."""
        if self._child is None:
            self._start()
        try:
            pickle.dump((model, list(inputs)), self._child.stdin)
            self._child.stdin.flush()
            outputs, self.refusal = pickle.load(self._child.stdout)
        except EOFError, BrokenPipeError:
            self.close()
            outputs, self.refusal = None, "aborted"
        return outputs

    def _start(self):
        if find_spec(self._module) is None:
            import pytest

            pytest.skip(f"the {self._module} wheel is not installed")
        self._child = subprocess.Popen(
            [sys.executable, "-P", __file__, self._module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        # A wheel that cannot be imported must not look like one that refuses every case.
        if not self._child.stdout.read(1):
            self.close()
            raise RuntimeError(f"{self._module} is installed, but cannot be imported")

    def close(self):
        child, self._child = self._child, None
        if child is not None:
            child.kill()
            with suppress(BrokenPipeError), child:
                pass


run_tflm = Runtime("tflite_micro")
run_litert = Runtime("ai_edge_litert")


def agrees(case, actual, expected):
    """Bit for bit, or within the operator's tolerance if it has one. All NaNs are equal."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    bits = f"u{expected.itemsize}"
    same = (actual.view(bits) == expected.view(bits)) | (np.isnan(actual) & np.isnan(expected))
    if (tolerance := case.operator.tolerance(case, expected)) is not None:
        with np.errstate(invalid="ignore"):
            same |= np.abs(actual.astype(np.float64) - expected) <= tolerance
    return bool(same.all())


def has_kernel(runtime, op, dtype):
    """The exceptions are listed, so that a new operator is expected to run on both runtimes."""
    lacking_in_tflm = {
        "uint8": op not in ("quantize", "dequantize", "reshape"),
        "int16": op.startswith(("equal", "not_equal", "greater", "less")),  # GREATER runs, wrongly
        "int64": op in ("add", "sub", "mul", "mean", "pad", "transpose"),
        "int32": op in ("mean", "transpose"),
        "bool": op == "transpose",
    }
    return runtime == "litert" or not lacking_in_tflm.get(dtype)


def departs_from_tflm(case):
    """Its int32 ADD ignores the activation. No profile models that: LiteRT's answer holds."""
    return (case.op, case.dtype) == ("add", "int32") and case.attributes.activation != "none"


def _tflite_micro():
    import tflite
    from tflite_micro.python.tflite_micro import runtime

    # This would unpack the whole model in Python, to count what our models never have.
    runtime.count_resource_variables = lambda model: 0

    def run(model, inputs):
        graph = tflite.Model.GetRootAs(model).Subgraphs(0)
        tensors = map(graph.Tensors, range(graph.TensorsLength()))
        elements = sum(int(t.ShapeAsNumpy().prod()) if t.ShapeLength() else 1 for t in tensors)
        interpreter = runtime.Interpreter.from_bytes(model, arena_size=(1 << 18) + 24 * elements)
        for position, array in enumerate(inputs):
            interpreter.set_input(array, position)
        interpreter.invoke()
        return [interpreter.get_output(i).copy() for i in range(graph.OutputsLength())]

    return run


def _ai_edge_litert():
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    def run(model, inputs):
        interpreter = Interpreter(
            model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
        )
        interpreter.allocate_tensors()
        for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]

    return run


def _serve(module):
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the runtimes print
    run = {"tflite_micro": _tflite_micro, "ai_edge_litert": _ai_edge_litert}[module]()
    replies.write(b"!")
    replies.flush()
    # A forked worker is replaced in milliseconds. Importing the wheel again takes half a second.
    while hasattr(os, "fork") and (worker := os.fork()):
        if os.waitpid(worker, 0)[1] == 0:
            return
        pickle.dump((None, "aborted"), replies)
        replies.flush()
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        try:
            reply = run(*request), None
        except (RuntimeError, ValueError) as error:
            reply = None, str(error)
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _serve(sys.argv[1])
