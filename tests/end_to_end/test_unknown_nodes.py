"""`check` on models with nodes that the reference lacks, and with versions that the target lacks."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import lines_of, model_of, run, run_script, write_adapter, write_case

X = np.linspace(-2, 2, 12, dtype=np.float32).reshape(3, 4)
NOISY = (
    "g (float[3, 4] x) => (float[3, 4] y) { a = Tanh(x) n = RandomNormalLike(a) b = Sub(a, n) y = Abs(b) }"
)
# No runtime has Twice, so the adapters spell it out.
UNKNOWN = """<ir_version: 8, opset_import: ["" : 18, "mine" : 1]>
    g (float[3, 4] x) => (float[3, 4] t, float[3, 4] y) { a = Tanh(x) t = mine.Twice(a) y = Abs(t) }"""


def check(*arguments):
    return lines_of(run("check", "--json", *arguments))


def adapter_with(path, factor):
    change = f"""
    if twice := operators.get("Twice"):
        twice.domain, twice.op_type = "", "Mul"
        twice.input.append("factor")
        model.graph.initializer.append(onnx.helper.make_tensor("factor", 1, [], [{factor}]))"""
    return write_adapter(path, "pass" + change)


def unknown_case(folder, *outputs):
    case = write_case(folder, onnx.parser.parse_model(UNKNOWN), X)
    for index, array in enumerate(outputs):
        onnx.save_tensor(numpy_helper.from_array(array), case / "test_data_set_0" / f"output_{index}.pb")
    return case


def test_a_random_node_costs_only_itself(tmp_path):
    (line,) = check(write_case(tmp_path / "case", model_of(NOISY), X))
    assert (line["verdict"], line["judged_nodes"], line["nodes"]) == ("partial", 3, 4)


def test_a_fault_after_a_random_node_is_found(tmp_path):
    write_adapter(tmp_path / "swaps.py", 'if "Sub" in operators: operators["Sub"].op_type = "Add"')
    (line,) = check(write_case(tmp_path / "case", model_of(NOISY), X), "--target", tmp_path / "swaps.py")
    assert line["verdict"] == "wrong-result"
    assert "Sub" in line["detail"]


@pytest.mark.parametrize(("factor", "verdict"), [(2, "pass"), (2.02, "wrong-result")])
def test_stored_outputs_judge_an_unknown_node(tmp_path, factor, verdict):
    target = adapter_with(tmp_path / "target.py", factor)
    assert check(unknown_case(tmp_path / "bare"), "--target", target)[0]["verdict"] == "partial"
    case = unknown_case(tmp_path / "case", 2 * np.tanh(X), np.abs(2 * np.tanh(X)))
    (line,) = check(case, "--target", target)
    assert line["verdict"] == verdict
    assert "stored outputs" in line["detail"]
    if verdict == "wrong-result":
        run("reduce", case, "--target", target, "--out", tmp_path / "small")
        assert "is wrong" in run_script(tmp_path / "small" / "repro.py").stdout


@pytest.mark.parametrize(("factor", "verdict"), [(2.0, "pass"), (2.02, "wrong-result")])
def test_a_second_target_judges_an_unknown_node(tmp_path, factor, verdict):
    one, other = adapter_with(tmp_path / "one.py", 2), adapter_with(tmp_path / "other.py", factor)
    lines = check(unknown_case(tmp_path / "case"), "--target", one, "--target", other)
    assert [line["verdict"] for line in lines] == [verdict, verdict]


@pytest.mark.parametrize(("scale", "verdict"), [(1, "partial"), (1.01, "wrong-result")])
def test_recorded_outputs_are_judged_after_an_unknown_node(tmp_path, scale, verdict):
    case = unknown_case(tmp_path / "case", X, np.abs(X) * np.float32(scale))
    assert check(case, "--target", "recorded")[0]["verdict"] == verdict


@pytest.mark.parametrize(("ir_version", "opset"), [(14, 21), (14, 29), (40, 21)])
def test_newer_versions_alone_refuse_no_model(tmp_path, ir_version, opset):
    model = model_of("g (float[3, 4] x) => (float[3, 4] y) { y = Relu(x) }", opset)
    model.ir_version = ir_version
    case = write_case(tmp_path / "case", model, X)
    (line,) = check(case)
    assert line["verdict"] == "pass"
    assert "loads it only when it is marked as IR version 13" in line["detail"]
    onnx.save_tensor(numpy_helper.from_array(np.maximum(X, 0)), case / "test_data_set_0" / "output_0.pb")
    assert check(case, "--target", "recorded")[0]["verdict"] == "pass"


def test_a_wrong_answer_fails_although_the_target_claims_no_such_operator(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 18, "com.microsoft" : 1]>
        g (float[3, 4] x) => (float[3, 4] y) { y = com.microsoft.Gelu(x) }""")
    target = write_adapter(
        tmp_path / "quick.py", 'if "Gelu" in operators: operators["Gelu"].op_type = "QuickGelu"'
    )
    assert check(write_case(tmp_path / "case", model, X), "--target", target)[0]["verdict"] == "wrong-result"


def test_an_operator_that_only_gained_types_is_judged_in_an_older_opset(tmp_path):
    model = model_of("g (float[3, 4] x) => (double[3, 4] y) { y = Cast<to = 11>(x) }", 29)
    model.ir_version = 14
    assert check(write_case(tmp_path / "case", model, X))[0]["verdict"] == "pass"


def test_what_an_older_opset_cannot_say_is_unsupported(tmp_path):
    graph = "g (float[3, 4] x) => (float[3, 4] y) { t = Cast<to = 27>(x) y = Cast<to = 1>(t) }"
    model = model_of(graph, 29)
    model.ir_version = 14
    (line,) = check(write_case(tmp_path / "case", model, X))
    assert (line["verdict"], "Cast" in line["detail"]) == ("unsupported", True)


def test_a_random_output_excuses_no_other(tmp_path):
    model = model_of(
        "g (float[3, 4] x) => (float[3, 4] t, float[3, 4] y)"
        "{ t = RandomNormalLike(x) y = com.microsoft.SampleOp(x) }"
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    case = write_case(tmp_path / "case", model, X)
    for index in range(2):
        onnx.save_tensor(numpy_helper.from_array(5 * X), case / "test_data_set_0" / f"output_{index}.pb")
    (line,) = check(case)
    assert (line["verdict"], line["detail"][0]) == ("wrong-result", "y")


def test_a_model_that_misdeclares_an_output_is_judged_without_those_sizes(tmp_path):
    # As scikit-learn's converter writes a RidgeClassifier of two classes.
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 18, "ai.onnx.ml" : 1]>
        g (float[N, 2] x) => (float[N, 2] y) <int64 second = {1}>
        { a = Tanh(x) y = ai.onnx.ml.ArrayFeatureExtractor(a, second) }""")
    onnx.save(model, tmp_path / "model.onnx")
    assert check(tmp_path / "model.onnx")[0]["verdict"] == "pass"
    write_adapter(tmp_path / "swaps.py", 'if "Tanh" in operators: operators["Tanh"].op_type = "Sin"')
    (line,) = check(tmp_path / "model.onnx", "--target", tmp_path / "swaps.py")
    assert line["verdict"] == "wrong-result"
    assert "wrong sizes that it declares for 'y'" in line["detail"]


@pytest.mark.parametrize(("first", "verdict"), [("x", "pass"), ("b", "invalid")])
def test_nodes_may_be_out_of_order_but_not_in_a_cycle(tmp_path, first, verdict):
    model = model_of(f"g (float[3, 4] x) => (float[3, 4] y) {{ y = Add(a, b) b = Abs(a) a = Tanh({first}) }}")
    assert check(write_case(tmp_path / "case", model, X))[0]["verdict"] == verdict


def test_a_function_may_import_an_older_opset(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 18, "mine" : 1]>
        g (float[3, 4] x) => (float[3, 4] y) { y = mine.Outer(x) }
        <domain: "mine", opset_import: ["" : 16, "mine" : 1]>
        Outer (a) => (c) { b = Tanh(a) c = mine.Inner(b) }
        <domain: "mine", opset_import: ["" : 14]> Inner (a) => (b) { b = Abs(a) }""")
    assert check(write_case(tmp_path / "case", model, X))[0]["verdict"] == "pass"


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        ("string", 'cats_strings = ["a", "b"]', 'cats_strings = ["c"]'),
        ("float", "cats_int64s = [1999, 7]", "cats_int64s = [-4]"),
    ],
)
def test_each_column_is_given_its_own_categories(tmp_path, kind, first, second):
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 18, "ai.onnx.ml" : 1]>
        g ({kind}[N, 2] x) => (float[N, 2] y, float[N, 1] z) <int64 zero = {{0}}, int64 one = {{1}}> {{
            a = Gather<axis = 1>(x, zero) y = ai.onnx.ml.OneHotEncoder<zeros = 0, {first}>(a)
            b = Gather<axis = 1>(x, one) z = ai.onnx.ml.OneHotEncoder<zeros = 0, {second}>(b) }}""")
    onnx.save(model, tmp_path / "model.onnx")
    assert check(tmp_path / "model.onnx")[0]["verdict"] == "pass"
