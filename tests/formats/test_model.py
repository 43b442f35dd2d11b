import io
import zipfile

import numpy as np
import pytest

from harness import Case, HarnessError, Quant, Tensor, golden, read_tflite
from harness.errors import CaseTooLarge, FileError, InvalidCase, UndefinedCase, Unsupported
from tests.formats.samples import Draft, chain, network
from tests.oracles import run_litert, run_tflm

X, Y = np.int8([[1, -2, 30], [-40, 5, 60]]), np.int8([[9, 8, -7], [6, 50, 4]])


@pytest.fixture
def read(tmp_path):
    return lambda draft: read_tflite(draft.save(tmp_path / "my model.v2.tflite"))


def steps_of(model):
    return model.steps(model.inputs_for())


def test_layers_name_what_the_model_holds(read):
    layers = read(chain("My Op")).layers
    assert [(layer.index, layer.op, layer.name, layer.dtype) for layer in layers] == [
        (0, "add", "sum", "int8"),
        (1, "my op", "best", "int8"),
        (2, "mul", "product", "int8"),
    ]


@pytest.mark.parametrize("make", [chain, network])
@pytest.mark.parametrize(("profile", "run"), [("tflm", run_tflm), ("litert", run_litert)])
def test_the_last_layer_gives_the_runtimes_output(read, make, profile, run):
    model = read(make())
    inputs = model.inputs_for(5)
    (output,) = run.run_model(model.path.read_bytes(), inputs)
    assert golden(model.cases(*inputs, profile=profile)[-1], profile).tolist() == output.tolist()


def test_the_public_models_give_the_output_of_tflite_micro(reference_data):
    paths = sorted((reference_data / "models").glob("*.tflite"))
    assert len(paths) >= 8
    for path in paths:
        model = read_tflite(path)
        inputs = model.inputs_for(1)
        (output,) = run_tflm.run_model(path.read_bytes(), inputs)
        assert np.array_equal(golden(model.cases(*inputs)[-1]), output), path.name


@pytest.mark.parametrize("op", ["SQUARED_DIFFERENCE", "Ethos-U", "maximum"])
def test_layers_after_an_unknown_operator_get_seeded_inputs(read, op):
    model = read(chain(op))
    first, unknown, last = model.steps([X, Y], seed=1)
    assert isinstance(first, Case) and isinstance(unknown, Unsupported)
    assert repr(op.lower()) in str(unknown)
    assert last.inputs[1].data.tolist() == X.tolist()
    assert last == model.steps([X, Y], seed=1)[2] != model.steps([X, Y], seed=2)[2]
    with pytest.raises(Unsupported, match=r"my model\.v2\.tflite, layer 1"):
        model.cases()


def test_an_operator_newer_than_the_schema_has_a_name(read):
    draft = chain()
    draft.model.operatorCodes[1].builtinCode = 999
    assert read(draft).layers[1].op == "builtinoperator_999"


@pytest.mark.parametrize("unwritten", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_operator_code_field_will_do(read, unwritten):
    draft = chain()
    for code in draft.model.operatorCodes:
        setattr(code, unwritten, 0)
    assert read(draft).cases() == read(chain()).cases()


def test_buffers_may_follow_the_flatbuffer(read, tmp_path):
    draft = chain()
    buffer = draft.model.buffers[1]
    data, buffer.data, buffer.offset, buffer.size = buffer.data.tobytes(), None, 4096, 3
    path = tmp_path / "outside.tflite"
    path.write_bytes(draft.to_bytes().ljust(4096, b"\0") + data)
    assert read_tflite(path).cases() == read(chain()).cases()
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(FileError, match="cut short"):
        read_tflite(path)


def named(draft, name):
    return next(tensor for tensor in draft.graph.tensors if tensor.name == name)


def shape_in_options(draft):
    reshape = draft.graph.operators[1]
    reshape.inputs.pop()
    reshape.builtinOptionsType = draft.schema.BuiltinOptions.ReshapeOptions
    reshape.builtinOptions = draft.schema.ReshapeOptionsT([-1, 30])


@pytest.mark.parametrize(
    "quirk",
    [
        shape_in_options,
        lambda draft: draft.graph.operators[1].inputs.pop(),
        lambda draft: draft.graph.operators[2].inputs.pop(),
        lambda draft: setattr(named(draft, "flat"), "shape", [1, -1]),
        lambda draft: setattr(named(draft, "image"), "shape", [-1, 4, 5, 2]),
        lambda draft: setattr(named(draft, "bias").quantization, "quantizedDimension", 3),
        lambda draft: setattr(named(draft, "bias").quantization, "scale", [0.0, 0.0, 0.0]),
        lambda draft: setattr(named(draft, "kernel").quantization, "zeroPoint", [0]),
        lambda draft: setattr(draft.graph.operators[2], "builtinOptions", None),
    ],
)
def test_the_ways_in_which_converters_write_one_network(read, quirk):
    draft = network()
    quirk(draft)
    assert read(draft).cases() == read(network()).cases()


def test_a_shape_computed_at_run_time_comes_from_the_output_tensor(read):
    draft = network()
    named(draft, "shape").buffer = 0
    draft.graph.inputs.append(draft.graph.operators[1].inputs[1])
    assert read(draft).cases() == read(network()).cases()


def hybrid(draft):
    for name in ("flat", "scores"):
        named(draft, name).type = draft.schema.TensorType.FLOAT32


def change(name, **fields):
    return lambda draft: vars(named(draft, name)).update(fields)


def option(layer, **fields):
    return lambda draft: vars(draft.graph.operators[layer].builtinOptions).update(fields)


@pytest.mark.parametrize(
    ("edit", "layer", "words"),
    [
        (hybrid, 2, "hybrid"),
        (option(0, fusedActivationFunction=4), 0, "activation TANH"),
        (option(0, strideH=0), 0, "stride"),
        (option(2, weightsFormat=1), 2, "WeightsFormat"),
        (change("image", type=1), 0, "float16"),
        (change("scores", shape=[1, 5]), 2, "int8[1, 5], but its inputs give int8[1, 4]"),
        (change("scores", type=6), 2, "fully_connected"),
        (
            lambda d: setattr(named(d, "weights"), "sparsity", d.schema.SparsityParametersT()),
            2,
            "sparse",
        ),
        (lambda d: setattr(named(d, "kernel").quantization, "quantizedDimension", 2), 0, "axis 2"),
        (lambda d: setattr(d.graph.operators[2], "inputs", [0, -1]), 2, "'weights'"),
        (lambda d: d.graph.operators[2].inputs.append(0), 2, "up to 3 input"),
    ],
)
def test_a_layer_that_is_not_modelled_gives_its_reason(read, edit, layer, words):
    draft = network()
    edit(draft)
    steps = steps_of(read(draft))
    assert isinstance(steps[layer], HarnessError) and words in str(steps[layer])
    assert isinstance(steps[2 - layer], Case)


def test_a_layer_with_no_defined_answer_fails_alone(read):
    draft = Draft()
    x = draft.input("x", "int32", [2])
    square = draft.layer("MUL", [x, x], draft.tensor("square", "int32", [2]))
    draft.layer("MINIMUM", [square, x], draft.tensor("least", "int32", [2]))
    overflow, after = read(draft).steps([np.int32([1 << 20, 1])])
    assert isinstance(overflow, UndefinedCase) and isinstance(after, Case)


def test_a_layer_that_would_take_too_long_is_not_computed(read):
    draft = Draft()
    x = draft.input("x", "int8", [2000, 2000], 0.5)
    draft.layer("BATCH_MATMUL", [x, x], draft.tensor("square", "int8", [2000, 2000], 9.0))
    (step,) = steps_of(read(draft))
    assert isinstance(step, CaseTooLarge) and "8,000,000,000" in str(step)


def test_seeded_inputs_depend_on_the_seed_alone(read):
    model = read(chain())
    x, y = model.inputs_for(1)
    assert (x.dtype, x.shape) == (np.int8, (2, 3)) and not np.array_equal(x, y)
    assert np.array_equal(x, model.inputs_for(1)[0])
    assert not np.array_equal(x, model.inputs_for(2)[0])


@pytest.mark.parametrize(
    ("dtype", "reach"), [("int16", 1 << 15), ("int64", 1 << 15), ("float32", 1), ("bool", 1)]
)
def test_seeded_inputs_span_their_stated_range(read, dtype, reach):
    draft = Draft()
    x = draft.input("x", dtype, [40, 50])
    draft.layer("ABS", [x], draft.tensor("y", dtype, [40, 50]))
    (values,) = read(draft).inputs_for()
    assert (values.dtype, values.shape) == (dtype, (40, 50))
    assert -reach <= values.min() < reach * 0.9 < values.max() <= reach


@pytest.mark.parametrize(
    "arrays",
    [
        {"input_1": Y, "input_0": X, "labels": np.array([{}])},
        {"y": Y, "x": np.asfortranarray(X)},
        {"arr_0": X, "arr_1": Y},
    ],
)
def test_inputs_come_from_the_file_beside_the_model(read, tmp_path, arrays):
    np.savez_compressed(tmp_path / "my model.v2.npz", **arrays)
    assert np.array_equal(read(chain()).inputs_for(), [X, Y])


def test_tensor_names_that_look_like_positions_are_taken_as_names(read, tmp_path):
    draft = chain()
    named(draft, "x").name, named(draft, "y").name = "input_1", "input_2"
    np.savez(tmp_path / "given.npz", input_1=X, input_2=Y)
    assert np.array_equal(read(draft).inputs_for(0, tmp_path / "given.npz"), [X, Y])


def test_a_named_file_wins_over_the_one_beside_the_model(read, tmp_path):
    image = np.ones((1, 4, 5, 2), np.int8)
    np.save(tmp_path / "my model.v2.npy", image)
    np.save(tmp_path / "other.npy", -image)
    model = read(network())
    assert np.array_equal(model.inputs_for(), [image])
    assert np.array_equal(model.inputs_for(0, tmp_path / "other.npy"), [-image])


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": X.ravel(), "y": Y}, "Input 0 ('x') of the model is int8[2, 3], not int8[6]"),
        ({"x": X, "y": Y.astype(np.int64)}, "is int8[2, 3], not int64[2, 3]"),
        ({"x": X / 2, "y": Y}, "Quantize it with scale 0.5, zero point -1"),
        ({"x": X}, "takes 2 input(s) ('x': int8[2, 3], 'y': int8[2, 3])"),
        ({"x": np.array([{}]), "y": Y}, "pickled"),
    ],
)
def test_wrong_inputs_are_refused(read, tmp_path, arrays, words):
    np.savez(tmp_path / "my model.v2.npz", **arrays)
    with pytest.raises(FileError) as refusal:
        read(chain()).inputs_for()
    assert words in str(refusal.value)


@pytest.mark.parametrize("inputs", [(X,), (X, Y, Y), (X.tolist(), Y), (X, Y.astype(np.uint8))])
def test_wrong_arguments_are_refused(read, inputs):
    with pytest.raises(InvalidCase, match=r"int8\[2, 3\]"):
        read(chain()).cases(*inputs)


def test_a_tensor_must_be_quantized_as_the_model_is(read):
    model = read(chain())
    assert model.cases(Tensor(X, Quant(0.5, -1)), Tensor(Y)) == model.cases(X, Y)
    with pytest.raises(InvalidCase, match=r"with Quant\(0.5, -1\), not Quant\(0.25, 0\)"):
        model.cases(Tensor(X, Quant(0.25)), Y)


def test_an_array_that_claims_to_be_huge_is_not_allocated(read, tmp_path):
    header = io.BytesIO()
    claim = {"descr": "|i1", "fortran_order": False, "shape": (1 << 40,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("image.npy", header.getvalue())
    with pytest.raises(FileError, match="limit"):
        read(network()).inputs_for(0, tmp_path / "huge.npz")


def test_a_missing_input_file_is_not_replaced_by_the_seed(read, tmp_path):
    with pytest.raises(FileError, match="Cannot read"):
        read(network()).inputs_for(0, tmp_path / "absent.npy")
