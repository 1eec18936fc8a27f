import json
import shutil
from collections import Counter

import numpy as np
import onnx
import pytest
import sharpness
from harness import FAILURES, ROOT, generate, node_tests, verdicts
from support import CASES, lines_of, model_of, run, write_case


def test_every_known_bug_gets_its_verdict():
    cases = sorted((CASES / "bugs").iterdir())
    result = run("check", "--json", *cases)
    assert result.returncode == 1
    for case, line in zip(cases, lines_of(result), strict=True):
        meta = json.loads((case / "meta.json").read_text())
        assert list(line) == ["case", "target", "verdict", "detail"]
        assert (line["case"], line["target"], line["verdict"]) == (str(case), "onnxruntime", meta["kind"])
        assert ("only with optimisation" in line["detail"]) != meta["fails_on"]["1.26.0"]["unoptimized"]


def test_fixed_and_innocent_cases_are_not_reported():
    assert set(verdicts(sorted((CASES / "fixed").iterdir())).values()) == {"pass"}
    assert set(verdicts(sorted((CASES / "innocent").iterdir())).values()) <= {
        "pass",
        "partial",
        "inconclusive",
    }


def test_the_reference_accepts_every_stored_answer():
    cases = sorted(path.parent for path in CASES.glob("*/*/model.onnx"))
    assert set(verdicts(cases, "--target", "recorded").values()) <= {"pass", "inconclusive"}


@pytest.fixture(scope="module")
def node_verdicts():
    return verdicts(node_tests(), "--target", "recorded")


def test_the_reference_passes_the_onnx_node_tests(node_verdicts, tmp_path):
    counts = Counter(node_verdicts.values())
    assert counts["pass"] >= 2140
    assert counts["invalid"] == 0
    failing = {case.name: case for case, verdict in node_verdicts.items() if verdict in FAILURES}

    # This answer is that of another node: it counts the overhang of ceil_mode as padding, but pads is 0.
    name = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    padded = shutil.copytree(failing.pop(name), tmp_path / name)
    model = onnx.load(padded / "model.onnx")
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("pads", [0, 0, 0, 1, 1, 1]))
    onnx.save(model, padded / "model.onnx")
    assert verdicts([padded], "--target", "recorded") == {padded: "pass"}

    assert set(failing) == {
        "test_averagepool_2d_ceil_last_window_starts_on_pad",
        "test_gridsample_bicubic",
        "test_roialign_aligned_false",
        "test_roialign_aligned_true",
    }
    for case in failing.values():  # Their answers were typed in with four decimals.
        stored = onnx.numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0/output_0.pb"))
        assert np.array_equal(stored, np.round(stored.astype(np.float64), 4).astype(np.float32))


@pytest.mark.slow
def test_a_planted_error_of_one_percent_is_caught(node_verdicts, tmp_path):
    passing = [case for case, verdict in node_verdicts.items() if verdict == "pass"]
    assert sharpness.share_caught(passing[::4], tmp_path / "node")[0] >= 0.95
    assert sharpness.share_caught(generate(tmp_path / "cases", 1500), tmp_path / "planted")[0] >= 0.9


@pytest.mark.parametrize(
    ("graph", "verdict"),
    [
        ("g (float[N, 3] x) => (float[N, 3] y) { y = Relu(x) }", "pass"),
        ("g (string[2] x) => (string[2] y) { y = Identity(x) }", "pass"),
        ("g (complex64[2] x) => (complex64[2] y) { y = Identity(x) }", "unsupported"),
        ("g (int16[2] x) => (int16[2] y) { y = Relu(x) }", "unsupported"),
        ("g (float[2] x, float[3] z) => (float[2] y) { y = Add(x, z) }", "invalid"),
        ("g (float[2] x) => (float[2] y) { y = Nonsense(x) }", "invalid"),
        ('g (float[2, 2] x) => (float[2, 2] y) { y = Einsum<equation="...->....a">(x) }', "invalid"),
        ("g (float[0] x) => (float[0] y) { y = Relu(x) }", "pass"),
        ("g (float[1] x, int64[9] i) => (float[9] y) { y = Gather(x, i) }", "inconclusive"),
        ("g (float[1, 2, 3, 4] x) => (float[1, 2, 3, 4] y) { y = MeanVarianceNormalization(x) }", "pass"),
    ],
)
def test_a_bare_model_that_does_not_fail_exits_zero_only_if_it_is_judged(tmp_path, graph, verdict):
    onnx.save(model_of(graph), tmp_path / "bare.onnx")
    result = run("check", "--json", tmp_path / "bare.onnx")
    assert (result.returncode, lines_of(result)[0]["verdict"]) == (0 if verdict == "pass" else 4, verdict)


def test_local_functions_are_inlined(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 18, "mine" : 1]>
        g (float[3] x) => (float[3] y) { y = mine.twice(x) }
        <domain: "mine", opset_import: ["" : 18]> twice (a) => (b) { b = Add(a, a) }"""
    )
    case = write_case(tmp_path / "case", model, np.arange(3, dtype=np.float32))
    assert verdicts([case]) == {case: "pass"}


def test_a_case_saved_another_way_gets_the_same_verdict(tmp_path):
    original = CASES / "bugs" / "gemm-identity-transpose"
    shouting = shutil.copytree(original, tmp_path / "Fall \udce9 #1")
    (shouting / "model.onnx").rename(shouting / "MODEL.ONNX")
    (shouting / "test_data_set_0" / "input_0.pb").rename(shouting / "test_data_set_0" / "Input_0.PB")
    external = shutil.copytree(original, tmp_path / "external")
    onnx.save(
        onnx.load(original / "model.onnx"),
        external / "model.onnx",
        save_as_external_data=True,
        size_threshold=0,
    )
    assert (
        len({line["detail"] for line in lines_of(run("check", "--json", original, shouting, external))}) == 1
    )


def test_input_files_are_matched_by_name_when_they_have_names(tmp_path):
    case = write_case(
        tmp_path / "case", model_of("g (float[1] a, int32[1] b) => (float[1] y) { y = Pow(a, b) }")
    )
    for index, (name, array) in enumerate({"b": np.int32([2]), "a": np.float32([3])}.items()):
        onnx.save_tensor(
            onnx.numpy_helper.from_array(array, name), case / f"test_data_set_0/input_{index}.pb"
        )
    assert verdicts([case]) == {case: "pass"}


def test_a_file_may_override_an_input_that_has_a_default(tmp_path):
    model = model_of("g (float[1] a, float[1] b) => (float[1] y) <float[1] b = {2}> { y = Add(a, b) }")
    for name, inputs, total in [("default", [1], 3), ("overridden", [1, 5], 6)]:
        case = write_case(tmp_path / name, model, *(np.float32([value]) for value in inputs))
        onnx.save_tensor(
            onnx.numpy_helper.from_array(np.float32([total])), case / "test_data_set_0/output_0.pb"
        )
        assert verdicts([case]) == verdicts([case], "--target", "recorded") == {case: "pass"}


def test_old_spellings_are_judged(tmp_path):
    for opset in (9, 10):
        model = model_of("g (float[4] x) => (float[4] y) { y, mask = Dropout(x) }", opset)
        model.opset_import[0].domain = "ai.onnx"
        onnx.save(model, tmp_path / f"{opset}.onnx")
    assert set(verdicts(sorted(tmp_path.iterdir())).values()) == {"pass"}


def test_a_signal_of_rank_two_is_judged_as_exporters_write_it(tmp_path):
    graph = "g (float[1, 16] x) => (float[1, 7, 3, 2] y) <int64 step = {2}, int64 size = {4}>"
    onnx.save(model_of(graph + '{ y = STFT(x, step, "", size) }', 17), path := tmp_path / "model.onnx")
    assert verdicts([path]) == {path: "pass"}


def test_accuracy_that_is_traded_on_purpose_is_no_bug(tmp_path):
    body = "{ w = DequantizeLinear(q, s)\n y = MatMul(x, w) }"
    model = model_of("g (float[3, 32] x) => (float[3, 8] y) <float s = {0.1}>" + body, 21)
    weights = np.random.default_rng(0).integers(-100, 100, (32, 8), np.int8)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "q"))
    onnx.save(model, path := tmp_path / "model.onnx")
    (line,) = lines_of(run("check", "--json", path))
    assert line["verdict"] == "inconclusive"
    assert "on purpose" in line["detail"]
    assert verdicts([path], "--set", "session.qdq_matmulnbits_accuracy_level=1") == {path: "pass"}


@pytest.mark.slow
def test_a_real_model_passes():
    model = ROOT.parent / "shared" / "data" / "cifar10" / "resnet20.onnx"
    if not model.exists():
        pytest.skip("the sample models are not beside this checkout")
    assert verdicts([model]) == {model: "pass"}


def test_a_long_loop_in_a_branch_that_is_not_taken_costs_nothing(tmp_path):
    model = model_of(
        """g (float[2] x) => (float[2] y) <bool yes = {1}, int64 trips = {30000}> {
            y = If(yes) <
                then_branch = taken () => (float[2] a) { a = Relu(x) },
                else_branch = other () => (float[2] b) {
                    b = Loop(trips, yes, x) <
                        body = step (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
                            on = Identity(go)
                            w = Neg(v) }> }> }"""
    )
    write_case(tmp_path / "case", model, np.array([-1, 2], np.float32))
    assert lines_of(run("check", "--json", tmp_path / "case"))[0]["verdict"] == "pass"


def test_a_long_model_passes_if_the_trade_costs_little(tmp_path):
    rest = "".join(f"v{index + 1} = Neg(v{index})\n" for index in range(20))
    body = "{ w = DequantizeLinear(q, s)\n v0 = MatMul(x, w)\n" + rest + "}"
    model = model_of("g (float[3, 32] x) => (float[3, 8] v20) <float s = {0.1}>" + body, 21)
    weights = np.random.default_rng(0).integers(-100, 100, (32, 8), np.int8)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "q"))
    onnx.save(model, path := tmp_path / "model.onnx")
    (line,) = lines_of(run("check", "--json", path))
    assert (line["verdict"], "on purpose" in line["detail"]) == ("pass", True)


def test_reduce_stays_with_the_pass_that_spoils_the_users_model(tmp_path):
    (tmp_path / "target.py").write_text("""import onnx, onnxruntime
PASSES = ["Pair", "Single"]
def compile(path, optimize=True, without=""):
    operators = {node.op_type for node in onnx.load(path).graph.node}
    culprit = {1: "Single", 2: "Pair"}.get(len(operators & {"Tanh", "Cos"}), without)
    return onnxruntime.InferenceSession(path), optimize and culprit != without
def run(compiled, inputs):
    return [each + 1 if compiled[1] else each for each in compiled[0].run(None, inputs)]
""")
    model = model_of("g (float[2] x) => (float[2] y) { a = Tanh(x) b = Cos(a) y = Neg(b) }")
    case = write_case(tmp_path / "case", model, np.ones(2, "f"))
    run("reduce", case, "--target", tmp_path / "target.py", "--out", tmp_path / "small")
    record = json.loads((tmp_path / "small" / "finding.json").read_text())
    assert (record["pass"], record["nodes"]) == ("Pair", 2)
