"""What ONNX has corrected, or says in two ways. The answers here are worked out apart from the reference."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import PROGRAMS
from support import lines_of, model_of, run, write_adapter, write_case

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f")


def verdicts_on(folder, model, inputs, answers):
    cases = [write_case(folder / str(index), model, *inputs) for index in range(len(answers))]
    for case, answer in zip(cases, answers, strict=True):
        onnx.save_tensor(onnx.numpy_helper.from_array(answer), case / "test_data_set_0/output_0.pb")
    return [line["verdict"] for line in lines_of(run("check", "--json", "--target", "recorded", *cases))]


def attend(q, k, v, allowed):
    weights = np.exp(q.astype("d") @ k.swapaxes(2, 3) / 2) * allowed
    return (weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ v).astype("f")


Q, K, V = normal(2, 1, 3, 4), normal(2, 1, 5, 4), normal(2, 1, 5, 4)
QKV = "float[2, 1, 3, 4] q, float[2, 1, 5, 4] k, float[2, 1, 5, 4] v"
KEYS, QUERIES = np.arange(5), np.arange(3)[:, None]


def test_a_causal_mask_ends_at_each_samples_last_valid_key(tmp_path):
    node = 'y = Attention<is_causal=1>(q, k, v, "", "", "", n)'
    model = model_of(f"g ({QKV}, int64[2] n) => (float[2, 1, 3, 4] y) {{ {node} }}", 24)
    lengths = np.int64([4, 2])
    valid = lengths.reshape(2, 1, 1, 1)
    right = attend(Q, K, V, QUERIES + valid - 3 >= KEYS)
    assert not right[1, 0, 0].any()
    from_the_top = attend(Q, K, V, (KEYS <= QUERIES) & (valid > KEYS))
    answers = [right, from_the_top, np.where(right == 0, np.float32("nan"), right)]
    assert verdicts_on(tmp_path, model, [Q, K, V, lengths], answers) == ["pass", *["wrong-result"] * 2]


@pytest.mark.parametrize("opset", [23, 24])
def test_a_causal_mask_starts_after_the_past_and_a_masked_row_is_zero(tmp_path, opset):
    model = model_of(
        f"""g ({QKV}, bool[3, 7] m, float[2, 1, 2, 4] pk, float[2, 1, 2, 4] pv) => (float[2, 1, 3, 4] y)
        {{ y, nk, nv = Attention<is_causal=1>(q, k, v, m, pk, pv) }}""",
        opset,
    )
    past = [normal(2, 1, 2, 4), normal(2, 1, 2, 4)]
    k, v = np.concatenate([past[0], K], 2), np.concatenate([past[1], V], 2)
    mask = np.ones((3, 7), bool)
    mask[1, :4] = False
    right = attend(Q, k, v, mask & (np.arange(7) <= QUERIES + 2))
    uniform = np.where(right == 0, v.mean(2, keepdims=True), right)
    answers = [right, uniform, attend(Q, k, v, mask & (np.arange(7) <= QUERIES))]
    assert verdicts_on(tmp_path, model, [Q, K, V, mask, *past], answers) == ["pass", *["wrong-result"] * 2]


@pytest.mark.parametrize(("opset", "padded"), [(23, "wrong-result"), (24, "pass")])
def test_a_mask_of_length_one_broadcasts_or_is_padded(tmp_path, opset, padded):
    model = model_of(
        f"g ({QKV}, bool[3, 1] m) => (float[2, 1, 3, 4] y) {{ y = Attention(q, k, v, m) }}", opset
    )
    both = [attend(Q, K, V, True), attend(Q, K, V, KEYS == 0)]
    inputs = [Q, K, V, np.ones((3, 1), bool)]
    assert verdicts_on(tmp_path, model, inputs, [*both, sum(both) / 2]) == ["pass", padded, "wrong-result"]


def test_a_box_at_the_threshold_is_kept_or_dropped_for_the_nodes_that_follow(tmp_path):
    model = model_of(
        """g (float[1, 4, 4] boxes, float[1, 1, 4] scores) => (int64[N] y)
        <int64[1] most = {5}, float[1] overlap = {0.5}, float[1] least = {0.25}, int64 column = {2}>
        { s = NonMaxSuppression(boxes, scores, most, overlap, least)\n y = Gather<axis=1>(s, column) }"""
    )
    boxes = np.float32([[[3 * i, 0, 3 * i + 1, 1] for i in range(4)]])
    inputs = [boxes, np.float32([[[0.25, 0.75, 0.125, 0.5]]])]
    answers = [np.int64(kept) for kept in ([1, 3, 0], [1, 3], [1, 3, 0, 2], [1], [1, 0], [1, 3, 2])]
    verdicts = verdicts_on(tmp_path, model, inputs, answers)
    assert (verdicts[:2], {verdict[:5] for verdict in verdicts[2:]}) == (["pass", "pass"], {"wrong"})


@pytest.mark.parametrize("padding", ['auto_pad="SAME_UPPER"', 'auto_pad="SAME_LOWER"', "output_shape=[8]"])
@pytest.mark.parametrize("opset", [10, 11])
def test_an_odd_padding_has_either_end_only_before_opset_11(tmp_path, padding, opset):
    node = f"y = ConvTranspose<strides=[2], {padding}>(x, w)"
    model = model_of(f"g (float[1, 1, 4] x, float[1, 1, 3] w) => (float[1, 1, 8] y) {{ {node} }}", opset)
    x, w = normal(1, 1, 4), normal(1, 1, 3)
    full = np.convolve(np.kron(x.ravel(), np.float32([1, 0]))[:-1], w.ravel()).reshape(1, 1, 9)
    newer, older = (full[..., :8], full[..., 1:])[:: 1 if "UPPER" in padding else -1]
    mixed = np.where(np.arange(8) < 4, newer, older)
    assert verdicts_on(tmp_path, model, [x, w], [newer, older, (newer + older) / 2, mixed]) == [
        "pass",
        "pass" if opset < 11 else "wrong-result",
        *["wrong-result"] * 2,
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("types", "shapes", "output", "node"),
    [
        (("uint8", "int8"), ([4, 16], [16, 4]), "int32[4, 4]", "MatMulInteger(a, b)"),
        (("int8", "uint8"), ([1, 16, 2], [4, 16, 1]), "int32[1, 4, 2]", "ConvInteger(a, b)"),
        (("uint8", "int8"), ([4, 16], [16, 4]), "uint8[4, 4]", "QLinearMatMul(a, s, z, b, s, w, t, z)"),
        (
            ("uint8", "int8"),
            ([1, 16, 2], [4, 16, 1]),
            "uint8[1, 4, 2]",
            "QLinearConv(a, s, z, b, s, w, t, z)",
        ),
    ],
)
def test_only_onnx_runtime_is_excused_for_saturating_and_only_for_that(tmp_path, types, shapes, output, node):
    model = model_of(
        f"""g ({types[0]}{shapes[0]} a, {types[1]}{shapes[1]} b) => ({output} y)
        <float s = {{1}}, float t = {{10000}}, uint8 z = {{0}}, int8 w = {{3}}> {{ y = {node} }}"""
    )
    inputs = [np.full(shape, np.iinfo(kind).max - 2, kind) for kind, shape in zip(types, shapes, strict=True)]
    result = run("check", "--json", write_case(tmp_path / "case", model, *inputs))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (answer,) = session.run(None, dict(zip("ab", inputs, strict=True)))
    (stored,) = verdicts_on(tmp_path, model, inputs, [answer])
    # A CPU with VNNI is exact.
    assert (stored, lines_of(result)[0]["verdict"]) in [("wrong-result", "inconclusive"), ("pass", "pass")]


@pytest.mark.parametrize("weights", ["input", "initializer"])
def test_a_fused_product_that_saturates_is_read_alike(tmp_path, weights):
    model = model_of(
        """g (uint8[4, 16] a, int8[16, 4] b) => (float[4, 4] y) <float s = {1}, uint8 z = {0}, int8 w = {0}>
        { x = DequantizeLinear(a, s, z)\n v = DequantizeLinear(b, s, w)\n y = Gemm(x, v) }"""
    )
    inputs = [np.full((4, 16), 250, "uint8"), np.full((16, 4), 120, "int8")]
    if weights == "initializer":
        model.graph.initializer.append(onnx.numpy_helper.from_array(inputs.pop(), "b"))
        del model.graph.input[1]
    (line,) = lines_of(run("check", "--json", write_case(tmp_path, model, *inputs)))
    has_vnni = "vnni" in Path("/proc/cpuinfo").read_text()
    assert line["verdict"] == ("pass" if has_vnni else "inconclusive")


def test_another_fault_beside_a_product_that_saturates_is_reported(tmp_path, real_library):
    model = model_of(
        """g (uint8[4, 16] a, int8[16, 4] b) => (float[4, 4] y)
        { p = MatMulInteger(a, b)\n f = Cast<to=1>(p)\n y = Floor(f) }"""
    )
    case = write_case(tmp_path, model, np.full((4, 16), 250, "uint8"), np.full((16, 4), 120, "int8"))
    environment = os.environ | {"JOSTLE_REAL_ONNXRUNTIME": real_library}
    result = run("check", "--json", case, "--binary", PROGRAMS / "libfaulty-onnxruntime.so", env=environment)
    assert lines_of(result)[0]["verdict"] == "wrong-result"


def test_the_body_of_a_sequence_map_is_in_the_models_opset(tmp_path):
    # The operator's own definition is in opset 17, where ReduceL1 has no input `axes`.
    graph = """g (seq(float[2, 3]) x) => (seq(float[]) y) <int64[1] axes = {1}> {
        y = SequenceMap <body = b (float[] t) => (float[] u) { u = ReduceL1(t, axes) }> (x) }"""
    onnx.save(model_of(graph, opset=18), tmp_path / "model.onnx")
    assert run("check", tmp_path / "model.onnx").stdout.startswith("pass")


def test_a_pad_value_must_be_a_scalar_in_every_mode(tmp_path):
    graph = """g (float[1] x) => (float[1] y) <int64[2] pads = {0, 0}, float[2] value = {1, 2}> {
        y = Pad <mode = "edge"> (x, pads, value) }"""
    case = write_case(tmp_path / "case", model_of(graph), normal(1))
    assert run("check", case).stdout.startswith("invalid")


def test_rounding_that_a_later_node_magnifies_is_no_fault(tmp_path):
    """The kernel gives exactly -1 for tanh(-18), which is right to 15 digits, and so the norm is 0."""
    model = model_of("""g (double[2] x) => (double[1] y) <double one = {1}>
        { t = Tanh(x) s = Add(t, one) n = ReduceL2(s) y = Sign(n) }""")
    case = write_case(tmp_path / "case", model, np.array([-18.0, -90.0]))
    assert verdicts_on(tmp_path, model, [np.array([-18.0, -90.0])], [np.zeros(1)]) == ["wrong-result"]
    assert lines_of(run("check", "--json", case))[0]["verdict"] == "pass"
    # The same answer from a node that is wrong.
    wrong = write_adapter(tmp_path / "wrong.py", 'if "Tanh" in operators: operators["Tanh"].op_type = "Sign"')
    case = write_case(tmp_path / "other", model, np.array([-3.0, -90.0]))
    assert lines_of(run("check", "--json", case, "--target", wrong))[0]["verdict"] == "wrong-result"


def test_a_step_that_rounds_nothing_must_be_exact(tmp_path):
    """Near two million, a ceiling is within float32's usual allowance of a floor."""
    model = model_of("g (float[1] x) => (float[1] y) { whole = Floor(x) y = Sub(x, whole) }")
    case = write_case(tmp_path / "case", model, np.array([2000000.25], "f"))
    wrong = write_adapter(
        tmp_path / "wrong.py", 'if "Floor" in operators: operators["Floor"].op_type = "Ceil"'
    )
    assert lines_of(run("check", "--json", case, "--target", wrong))[0]["verdict"] == "wrong-result"


def test_reordered_factors_may_overflow(tmp_path):
    """The optimiser multiplies by 0 last, when the product is infinite."""
    model = model_of("""g (float[1, 1] x) => (float[1, 1] y) <float zero = {0}, float[1, 1] w = {-57}>
        { t = Mul(zero, x) y = MatMul(t, w) }""")
    cases = [write_case(tmp_path / str(x), model, np.array([[x]], "f")) for x in (3e38, 3)]
    assert [line["verdict"] for line in lines_of(run("check", "--json", *cases))] == ["inconclusive", "pass"]


def test_a_tie_far_outside_a_reflected_image_may_go_either_way(tmp_path):
    model = model_of(
        """g (float16[1, 1, 4, 1] x, float16[1, 1, 1, 2] grid) => (float16[1, 1, 1, 1] y)
        { y = GridSample<mode = "nearest", padding_mode = "reflection">(x, grid) }"""
    )
    inputs = [np.array([0, 1, 0, 0], "e").reshape(1, 1, 4, 1), np.array([[[[1, -2194]]]], "e")]
    answers = [np.full((1, 1, 1, 1), each, "e") for each in (0, 1, 9)]
    assert verdicts_on(tmp_path, model, inputs, answers) == ["pass", "pass", "wrong-result"]
