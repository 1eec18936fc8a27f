"""`check` passes only what it judged, on inputs that can show a fault."""

import numpy as np
import onnx
import pytest
from faulty_support import check, save, write_faulty
from onnx import numpy_helper
from support import model_of, operators_of, run, write_adapter, write_case

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)


def assert_erasure_is_seen(path, target):
    """The target erases the model's output once it has a mode."""
    assert check(path, *target)["verdict"] == "partial"
    path.with_name("mode").write_text("erase")
    line = check(path, *target)
    assert (line["verdict"], "erased" in line["detail"]) == ("wrong-result", True)


def test_only_the_nodes_that_the_reference_has_are_judged(tmp_path):
    distance = "com.microsoft.CDist<metric = 'euclidean'>".replace("'", '"')
    points = RANDOM.normal(size=(6, 4))
    alone = save(
        tmp_path / "a.onnx", f"g (float[8, 4] x) => (float[8, 6] y) {{ y = {distance}(x, p) }}", p=points
    )
    line = check(alone)
    assert (line["verdict"], line["status"], "nodes" in line) == ("inconclusive", 4, False)
    nodes = f"two = Constant<value_float = 2.0>() a = Mul(x, two) b = {distance}(a, p) c = Sin(b) y = Neg(c)"
    among = save(tmp_path / "b.onnx", f"g (float[8, 4] x) => (float[8, 6] y) {{ {nodes} }}", p=points)
    line = check(among)
    assert [line[key] for key in ("verdict", "status", "judged_nodes", "nodes")] == ["partial", 0, 3, 4]
    # Both modes are wrong alike, so only the reference can tell.
    faulty = write_adapter(tmp_path / "mine.py", 'if "Sin" in operators: operators["Sin"].op_type = "Cos"')
    line = check(among, "--target", faulty)
    assert (line["verdict"], "Sin 'c'" in line["detail"]) == ("wrong-result", True)


@pytest.mark.parametrize(
    ("nodes", "gain", "erased"),
    [
        pytest.param("q = QuantizeLinear(x, s) r = DequantizeLinear(q, s)", 30, "1:", id="one large channel"),
        pytest.param("q = QuantizeLinear(x, s) r = DequantizeLinear(q, s)", 30, "20:", id="two thirds"),
        pytest.param("r = Identity(x)", 1e9, "1:", id="one huge channel"),
        pytest.param("q = Div(x, tiny) r = Sin(q)", 1, ":", id="chaos"),
    ],
)
def test_erased_output_is_a_failure_however_wide_the_allowance(tmp_path, nodes, gain, erased):
    graph = f"""g (float[8, 4] x) => (float[8, 64] y) {{
        {nodes} d = com.microsoft.CDist<metric = "euclidean">(r, points) y = Mul(d, gain) }}"""
    weights = {"points": RANDOM.normal(size=(64, 4)), "gain": np.array([gain] + [1.0] * 63)}
    path = save(tmp_path / "model.onnx", graph, s=0.03, tiny=1e-5, **weights)
    fault = f"if mode and optimize and {{'CDist', 'Mul'}} <= set(operators): y[:, {erased}] = 0"
    target = ["--target", write_faulty(tmp_path / "mine.py", after=fault)]
    assert_erasure_is_seen(path, target)


@pytest.mark.parametrize("condition", ["optimize and 'Div' in operators", "True"])
def test_the_references_own_allowance_does_not_cover_erased_output(tmp_path, condition):
    graph = "g (float[64] x) => (float[64] y) { a = Div(x, tiny) b = Sin(a) y = Add(b, two) }"
    path = save(tmp_path / "model.onnx", graph, tiny=1e-7, two=2.0)
    fault = f"if mode and 'Add' in operators and {condition}: y[:] = 0"
    target = ["--target", write_faulty(tmp_path / "mine.py", after=fault)]
    assert check(path, *target)["verdict"] == "pass"
    (tmp_path / "mode").write_text("erase")
    assert check(path, *target)["verdict"] == "wrong-result"
    assert run("reduce", path, *target, "--out", tmp_path / "small").returncode == 0
    assert "Add" in operators_of(tmp_path / "small")


def test_an_empty_answer_is_judged_by_its_shape_and_type(tmp_path):
    case = write_case(
        tmp_path / "case",
        model_of("g (float[0, 3] x) => (float[0, 3] y) { y = Relu(x) }"),
        np.zeros((0, 3), "f"),
    )
    adapter = write_faulty(tmp_path / "mine.py", after="y = y if y.size else eval(mode or 'y')")
    for mode, verdict in (("", "pass"), ("y.T", "wrong-shape"), ("y.astype('d')", "wrong-type")):
        (tmp_path / "mode").write_text(mode)
        assert check(case, "--target", adapter)["verdict"] == verdict


@pytest.mark.parametrize("batch", ["batch", "1"])
def test_generated_inputs_show_a_runtime_that_ignores_one(tmp_path, batch):
    ports = ", ".join(
        f"int64[{batch}, tokens] {name}"
        for name in ("input_ids", "attention_mask", "token_type_ids", "position_ids")
    )
    graph = f"""g ({ports}) => (float[{batch}, 8] y) {{
        a = Gather(words, input_ids) b = Gather(types, token_type_ids) c = Gather(places, position_ids)
        e = Sum(a, b, c) m = Cast<to = 1>(attention_mask) u = Unsqueeze(m, last) kept = Mul(e, u)
        y = ReduceSum<keepdims = 0>(kept, middle) }}"""
    tables = {
        name: RANDOM.normal(size=(rows, 8)) for name, rows in (("words", 50), ("types", 2), ("places", 32))
    }
    path = save(tmp_path / "model.onnx", graph, last=[2], middle=[1], **tables)
    target = ["--target", write_faulty(tmp_path / "mine.py", before="exec(mode)")]
    line = check(path, *target)
    assert (line["verdict"], "3 sets" in line["detail"]) == ("pass", True)
    faults = [
        "if 'attention_mask' in inputs: inputs['attention_mask'] = np.ones_like(inputs['attention_mask'])"
    ]
    faults.append("if 'token_type_ids' in inputs: inputs['token_type_ids'] = 0 * inputs['token_type_ids']")
    if batch != "1":
        faults.append(
            "for key, x in inputs.items(): inputs[key] = x[:1].repeat(len(x), 0) if x.ndim > 1 else x"
        )
    for fault in faults:
        (tmp_path / "mode").write_text(fault)
        assert check(path, *target)["verdict"] == "wrong-result", fault
    (tmp_path / "mode").write_text(faults[0])
    assert run("reduce", path, *target, "--out", tmp_path / "small").returncode == 0


def test_a_model_that_takes_no_larger_batch_still_gets_padding(tmp_path):
    graph = """g (int64[N, 8] attention_mask) => (float[8] y) {
        m = Cast<to = 1>(attention_mask) y = Reshape(m, flat) }"""
    path = save(tmp_path / "model.onnx", graph, flat=[8])
    adapter = write_faulty(tmp_path / "mine.py", after="y = np.ones_like(y) if mode and y.size == 8 else y")
    assert check(path, "--target", adapter)["verdict"] == "pass"
    (tmp_path / "mode").write_text("ones")
    assert "with padding" in check(path, "--target", adapter)["detail"]


def test_an_answer_that_is_all_nan_is_never_green(tmp_path):
    graph = """g (float[N, K] x) => (float[N, K] y) { a = Neg(x) b = com.microsoft.SampleOp(a) y = Sin(b) }"""
    path = save(tmp_path / "model.onnx", graph)
    counts = f"open({str(tmp_path / 'runs')!r}, 'a').write('.')"
    adapter = write_faulty(
        tmp_path / "mine.py", counts, "y = y * np.nan if set(mode.split()) & set(operators) else y"
    )
    for mode, verdict in (("SampleOp", "inconclusive"), ("SampleOp Sin", "wrong-result")):
        (tmp_path / "mode").write_text(mode)
        (tmp_path / "runs").write_text("")
        assert check(path, "--target", adapter)["verdict"] == verdict
        assert len((tmp_path / "runs").read_text()) < 40


@pytest.mark.parametrize(
    ("ending", "kind", "fault"),
    [
        pytest.param("y = Mul(d, gain)", "float", "y[:, 1:29] = 0", id="under half"),
        pytest.param("y = Mul(d, gain)", "float", "y[:, 1:] = 1e-9", id="nearly zero"),
        pytest.param("y = Mul(d, gain)", "float", "y[:, 1:] *= 1e-9", id="vanished"),
        pytest.param("y = Mul(d, gain)", "float", "y[:, 1:] = 2", id="a constant"),
        pytest.param("e = Mul(d, gain) y = Mul(e, tiny)", "float", "y[:, 1:] = 0", id="small"),
        pytest.param(
            "e = Mul(d, gain) f = Mul(e, s) g = Mul(f, s) y = Cast<to = 10>(g)",
            "float16",
            "y[:, 1:] = 0",
            id="half",
        ),
        pytest.param(
            "e = Mul(d, gain) y = QuantizeLinear(e, step, middle)", "uint8", "y[:, 1:] = 128", id="zero point"
        ),
    ],
)
def test_any_one_value_in_the_place_of_the_signal_is_erasure(tmp_path, ending, kind, fault):
    graph = f"""g (float[8, 4] x) => ({kind}[8, 64] y) {{ q = QuantizeLinear(x, s) r = DequantizeLinear(q, s)
        d = com.microsoft.CDist<metric = "euclidean">(r, points) {ending} }}"""
    weights = {"points": RANDOM.normal(size=(64, 4)), "gain": np.array([30.0] + [1.0] * 63)}
    path = save(tmp_path / "model.onnx", graph, s=0.03, tiny=1e-7, step=0.3, middle=np.uint8(128), **weights)
    after = f"if mode and optimize and {{'CDist', 'Mul'}} <= set(operators): {fault}"
    target = ["--target", write_faulty(tmp_path / "mine.py", after=after)]
    assert_erasure_is_seen(path, target)


@pytest.mark.parametrize("blank", [0, 0.25])
def test_chaos_does_not_excuse_an_answer_that_is_blank_in_every_mode(tmp_path, blank):
    graph = "g (float[64] x) => (float[64] y) { a = Mul(x, huge) b = Sin(a) y = Tanh(b) }"
    path = save(tmp_path / "model.onnx", graph, huge=1e8)
    target = [
        "--target",
        write_faulty(tmp_path / "mine.py", after=f"if mode and len(operators) == 3: y[:] = {blank}"),
    ]
    assert check(path, *target)["verdict"] == "pass"
    (tmp_path / "mode").write_text("erase")
    assert check(path, *target)["verdict"] == "wrong-result"
    case = write_case(tmp_path / "case", onnx.load(path), RANDOM.uniform(1, 2, 64).astype("f"))
    answer = numpy_helper.from_array(np.full(64, blank, "f"))
    onnx.save_tensor(answer, case / "test_data_set_0" / "output_0.pb")
    assert check(case, "--target", "recorded")["verdict"] == "inconclusive"


def test_a_node_that_absorbs_its_signal_by_rights_erases_nothing(tmp_path):
    graph = """g (float[2, 16, 1] x) => (float[2, 16, 1] y) {
        a = BatchNormalization(x, big, bias, big, variance) y = Tanh(a) }"""
    big = RANDOM.uniform(30000, 32000, 16).astype("f")
    path = save(
        tmp_path / "model.onnx", graph, big=big, bias=RANDOM.uniform(0.3, 1, 16), variance=np.ones(16)
    )
    case = write_case(tmp_path / "case", onnx.load(path), np.tile(big[:, None], (2, 1, 1)))
    # ONNX Runtime adds the bias to the mean times the scale, which leaves nothing of it.
    line = check(case)
    assert (line["verdict"], line["judged_nodes"]) == ("partial", 1)


@pytest.mark.parametrize("mask", ["attention_mask", "input_3"])
def test_a_mask_of_the_lowest_float_leaves_padded_rows_judged(tmp_path, mask):
    graph = f"""g (int64[batch, tokens] ids, int64[batch, tokens] {mask}) => (float[batch, tokens] y) {{
        scores = Gather(table, ids) m = Cast<to = 1>({mask}) hidden = Sub(one, m) bias = Mul(hidden, lowest)
        masked = Add(scores, bias) y = Softmax(masked) }}"""
    path = save(
        tmp_path / "model.onnx", graph, table=RANDOM.normal(size=50), one=1.0, lowest=np.finfo("f").min
    )
    before = f"if mode == 'ignore' and len(operators) == 6: inputs['{mask}'] = np.ones_like(inputs['{mask}'])"
    after = f"if mode == 'nan' and len(operators) == 6 and not inputs['{mask}'].all(): y[:] = np.nan"
    target = ["--target", write_faulty(tmp_path / "mine.py", before, after)]
    for mode, verdict in (("", "pass"), ("ignore", "wrong-result"), ("nan", "wrong-result")):
        (tmp_path / "mode").write_text(mode)
        assert check(path, *target)["verdict"] == verdict


@pytest.mark.parametrize("when", ["True", "len(y) > 1"], ids=["always", "in a batch"])
def test_inputs_are_not_dropped_for_showing_a_fault(tmp_path, when):
    graph = "g (float[N, 8] x) => (float[N, 8] y) { a = com.microsoft.SampleOp(x) y = Sin(a) }"
    path = save(tmp_path / "model.onnx", graph)
    target = [
        "--target",
        write_faulty(tmp_path / "mine.py", after=f"if 'Sin' in operators and {when}: exec(mode)"),
    ]
    for mode, verdict in (
        ("", "partial"),
        ("raise RuntimeError('bad')", "error"),
        ("y[:] = np.nan", "wrong-result"),
    ):
        (tmp_path / "mode").write_text(mode)
        assert check(path, *target)["verdict"] == verdict


def test_an_empty_answer_after_an_unknown_operator_is_partial(tmp_path):
    graph = """g (float[8] x) => (float[K] y) {
        a = com.microsoft.SampleOp(x) seen = Greater(a, far) y = Compress(a, seen) }"""
    assert check(save(tmp_path / "model.onnx", graph, far=1e3))["verdict"] == "partial"
