import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import CASES, assert_refused, lines_of, model_of, run, write_case

GOOD = CASES / "fixed" / "gemm-relu-float64"
MODEL = (GOOD / "model.onnx").read_bytes()
RELU = "g (float[2, 3] x) => (float[2, 3] y) { y = Relu(x) }"


def with_external_data(location, **entries):
    model = model_of("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    weights = model.graph.initializer[0]
    weights.ClearField("float_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weights.external_data.add(key=key, value=value)
    return model.SerializeToString()


def nested(depth):
    """Written as bytes, since protobuf itself refuses to nest this deep."""

    def field(number, payload):
        size, length = len(payload), b""
        while size > 127:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([number << 3 | 2]) + length + bytes([size]) + payload

    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return b"\x08\x08" + field(7, graph) + field(8, b"\x10\x12")


def serialized(graph):
    return model_of(graph).SerializeToString()


BAD_MODELS = {
    "empty": (b"", "empty"),
    "text": (b"name,label\ncat,1\n", "not an ONNX model"),
    "picture": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not an ONNX model"),
    "tensor": ((GOOD / "test_data_set_0" / "input_0.pb").read_bytes(), "not an ONNX model"),
    "truncated": (MODEL[: len(MODEL) // 2], "truncated"),
    "truncated-before-opsets": (MODEL[:-6], "truncated"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n", "Git LFS"),
    "data-missing": (with_external_data("gone.bin"), "'gone.bin' is missing"),
    "data-above": (with_external_data("../outside.bin"), "outside the model's folder"),
    "data-linked-out": (with_external_data("link.bin"), "outside the model's folder"),
    "data-short": (with_external_data("short.bin", length="8"), "truncated"),
    "data-offset": (with_external_data("short.bin", offset="-1"), "no offset"),
    "huge-input": (serialized("g (float[99999, 99999] x) => (float[1] y) { y = Relu(x) }"), "limit"),
    "huge-result": (
        serialized(
            "g () => (float y) <int64[2] s = {99999, 99999}>"
            "{ big = ConstantOfShape(s)\n y = ReduceSum<keepdims=0>(big) }"
        ),
        "limit",
    ),
    "high-rank": (
        serialized(f"g (float[{','.join('1' * 40)}] x) => (float[1] y) {{ y = Relu(x) }}"),
        "rank 40",
    ),
    "nested": (nested(20), "nested deeper"),
    "nested-very": (nested(5000), "nested deeper"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BAD_MODELS)
def test_a_bad_model_is_named_and_the_next_case_is_still_judged(tmp_path, name):
    contents, cause = BAD_MODELS[name]
    folder = tmp_path / "inside"
    folder.mkdir()
    (tmp_path / "outside.bin").write_bytes(bytes(8))
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    (folder / "short.bin").write_bytes(bytes(4))
    (folder / "bad.onnx").write_bytes(contents)
    result = run("check", "--json", folder / "bad.onnx", GOOD)
    assert_refused(result, folder / "bad.onnx", cause)
    assert [line["verdict"] for line in lines_of(result)] == ["invalid", "pass"]


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([np.zeros((3, 2), np.float32)], ["input_0.pb", "float32[3, 2]", "float32[2, 3]"]),
        ([np.zeros((2, 3), np.int64)], ["input_0.pb", "int64"]),
        ([], ["input_0.pb", "missing"]),
        ([np.zeros((2, 3), np.float32)] * 2, ["input_1.pb", "only 1 input"]),
    ],
)
def test_inputs_that_do_not_match_the_model(tmp_path, inputs, words):
    assert_refused(run("check", write_case(tmp_path / "case", model_of(RELU), *inputs)), *words)


def test_an_input_with_too_little_data(tmp_path):
    case = write_case(tmp_path / "case", model_of(RELU))
    tensor = helper.make_tensor("x", TensorProto.FLOAT, [2], [1, 2])
    tensor.dims.append(3)
    onnx.save_tensor(tensor, case / "test_data_set_0" / "input_0.pb")
    assert_refused(run("check", case), "input_0.pb", "do not fill")


def test_paths_that_are_no_case(tmp_path):
    assert_refused(run("check", tmp_path / "absent"), "absent", "No such file")
    assert_refused(run("check", tmp_path), tmp_path, "no model.onnx")
    assert_refused(run("reduce", GOOD, "--out", tmp_path / "out"), GOOD, "nothing to reduce")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "arguments",
    [("fuzz", "compiler"), ("generate", "--cases", 1), ("reduce", CASES / "bugs" / "prelu-infinity")],
    ids=lambda arguments: arguments[0],
)
def test_an_output_folder_that_holds_something_else_is_left_alone(tmp_path, arguments):
    (tmp_path / "thesis.txt").write_text("mine")
    assert_refused(run(*arguments, "--out", tmp_path), tmp_path, "holds something else")
    assert_refused(run(*arguments, "--out", tmp_path / "thesis.txt"), "not a folder")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("thesis.txt", "mine")]


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--time", "soon"], "not a duration"),
        (["--cases", "-3"], "--cases"),
        (["--nodes", "0"], "--nodes"),
        (["--ops", "Add,Frobnicate"], "Frobnicate"),
        (["--ops", "Add", "--exclude-ops", "add"], "no operator"),
        (["--set", "colour=red"], "colour"),
        (["--set", "empty_chance=2"], "from 0 to 1"),
        (["--target", "tpu"], "tpu"),
        (["--target", "recorded"], "runs nothing"),
        (["--strategy", "luck"], "luck"),
        (["--python", "/no/such/python"], "/no/such/python"),
        (["--binary", __file__], __file__),
        (["--known", "/no/such.toml"], "/no/such.toml"),
        (["--resume"], "no run to resume"),
        (["--frobnicate"], "--frobnicate"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_bad_option_leaves_no_run_behind(tmp_path, options, word):
    assert_refused(run("fuzz", "compiler", "--out", tmp_path / "run", *options), word)
    assert not (tmp_path / "run").exists()
