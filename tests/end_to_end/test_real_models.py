"""`check` and `reduce` on models as people export them."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import SHARED, assert_refused, lines_of, model_of, operators_of, run, run_json, write_adapter

pytestmark = pytest.mark.slow

WILD = sorted((SHARED / "data" / "onnx-wild").glob("*.onnx"))


def saved(tmp_path, model):
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def chain(count, middle):
    """Nodes that keep their input's size, with another operator in the middle."""
    operators = ["Neg", "Sin"] * count + [middle] + ["Neg", "Sin"] * count
    nodes = "\n".join(f"v{index + 1} = {name}(v{index})" for index, name in enumerate(operators))
    return f"g (float[N, 8] v0) => (float[N, 8] v{len(operators)}) {{ {nodes} }}"


@pytest.mark.skipif(not WILD, reason="the shared models are absent")
def test_other_peoples_exports_are_judged_with_no_options():
    lines = lines_of(run("check", "--json", *WILD))
    assert {line["verdict"] for line in lines} == {"pass"}


def test_an_open_size_is_found_from_the_weights(tmp_path):
    model = model_of("g (float[N, K] x) => (float[N, 3] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(np.ones((77, 3), "f"), "w"))
    assert (
        run_json("check", saved(tmp_path, model))["detail"]
        == "on 3 sets of generated inputs (K=77, N=1 to 3)"
    )


def test_a_failed_search_asks_for_the_shape_and_takes_it(tmp_path):
    path = saved(
        tmp_path, model_of("g (float[n] x) => (float[13, 7] y) <int64[2] s = {13, 7}> { y = Reshape(x, s) }")
    )
    (line,) = lines_of(run("check", path, "--json"))
    assert (line["verdict"], "--shape" in line["detail"]) == ("inconclusive", True)
    np.save(tmp_path / "x.npy", np.arange(91.0))
    for option in (["--shape", "x=91"], ["--shape", "n=91"], ["--input", f"x={tmp_path / 'x.npy'}"]):
        assert run_json("check", path, *option)["verdict"] == "pass"
    assert_refused(run("check", path, "--shape", "z=91"), "z=91", "x, n")
    assert_refused(run("check", path, "--shape", "x=13x7"), "2 dimensions")
    assert_refused(run("check", path, "--input", "x=absent.npy"), "absent.npy")


def test_token_ids_span_their_table_and_masks_end_in_padding(tmp_path):
    model = model_of(
        "g (int64[B, T] ids, int64[B, T] attention_mask) => (float[B, T] y, int64[B, T] z)"
        "{ y = Gather(table, ids)\n z = Identity(attention_mask) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(np.arange(50, dtype="f"), "table"))
    spy = write_adapter(tmp_path / "spy.py")
    spy.write_text(
        spy.read_text().replace(
            "    return session.run",
            f"    __import__('numpy').savez('{tmp_path}/seen', **inputs)\n    return session.run",
        )
    )
    assert run_json("check", saved(tmp_path, model), "--target", spy)["verdict"] == "pass"
    seen = np.load(tmp_path / "seen.npz")
    assert 25 < seen["ids"].max() < 50
    # The last set is the one with odd sizes.
    assert seen["attention_mask"].tolist() == [[1] * kept + [0] * (31 - kept) for kept in (21, 11)]


@pytest.mark.parametrize("middle", ["Erf", "com.microsoft.SampleOp"])
def test_a_fault_in_the_middle_is_named_and_cut_out(tmp_path, middle):
    model = model_of(chain(10, middle))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    name = middle.rpartition(".")[2]
    path = saved(tmp_path, model)
    healthy = run_json("check", path)
    assert (healthy["verdict"], healthy.get("judged_nodes")) == (
        ("pass", None) if name == "Erf" else ("partial", 40)
    )
    change = (
        f'if optimize and "{name}" in operators: n = operators["{name}"]; n.op_type, n.domain = "Exp", ""'
    )
    target = ["--target", write_adapter(tmp_path / "faulty.py", change)]
    (line,) = lines_of(run("check", path, "--json", *target))
    assert (line["verdict"], f"node 21 of 41, {name}" in line["detail"]) == ("wrong-result", True)
    assert run("reduce", path, "--out", tmp_path / "small", *target).returncode == 0
    assert operators_of(tmp_path / "small") == [name]
    assert run("check", tmp_path / "small", *target).returncode == 1


def test_a_model_that_needs_positive_inputs_gets_them(tmp_path):
    path = saved(
        tmp_path,
        model_of("g (float[99] masked_power) => (float[1] y) { t = Log(masked_power)\n y = ReduceSum(t) }"),
    )
    faulty = write_adapter(
        tmp_path / "faulty.py", 'if "ReduceSum" in operators: operators["ReduceSum"].op_type = "ReduceMax"'
    )
    lines = lines_of(run("check", path, "--json", "--target", "onnxruntime", "--target", faulty))
    assert [line["verdict"] for line in lines] == ["pass", "wrong-result"]


def test_each_target_gets_its_own_verdict_where_the_reference_lacks_an_operator(tmp_path):
    model = model_of(chain(1, "com.microsoft.SampleOp"))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    lacking = write_adapter(tmp_path / "lacking.py", 'if "SampleOp" in operators: raise NotImplementedError')
    crashing = write_adapter(tmp_path / "crashing.py", 'if "SampleOp" in operators: os.abort()')
    targets = [word for each in (lacking, crashing, "onnxruntime") for word in ("--target", each)]
    lines = lines_of(run("check", saved(tmp_path, model), "--json", *targets))
    assert [line["verdict"] for line in lines] == ["unsupported", "crash", "partial"]


def test_a_random_operator_is_not_compared_with_itself(tmp_path):
    path = saved(tmp_path, model_of("g (float[9] x) => (float[9] y) { y = RandomNormalLike(x) }"))
    assert lines_of(run("check", path, "--json"))[0]["verdict"] == "inconclusive"


def test_a_model_of_more_than_two_gigabytes(tmp_path):
    rows, width = 2_200_000, 256
    with (tmp_path / "weights.bin").open("wb") as file:
        file.write(np.arange(4 * width, dtype="f").tobytes())
        file.truncate(rows * width * 4)
    model = model_of(f"g (int64[3] i) => (float[3, {width}] y) {{ t = Gather(table, i)\n y = Sin(t) }}")
    table = model.graph.initializer.add(name="table", data_type=TensorProto.FLOAT, dims=[rows, width])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="weights.bin")
    (line,) = lines_of(run("check", saved(tmp_path, model), "--input", "i=2", "--json"))
    assert (line["verdict"], "unoptimised runs match" in line["detail"]) == ("inconclusive", True)
