"""The built-in targets, against the real compilers."""

import os
from pathlib import Path

import downloads
import numpy as np
import onnx
import pytest
from harness import FAILURES
from support import (
    CASES,
    ROOT,
    assert_refused,
    lines_of,
    model_of,
    record_of,
    run,
    run_json,
    run_script,
    write_case,
)

pytestmark = pytest.mark.slow

LAYER = """g (float[1, 2, 5, 5] x, float[3, 2, 3, 3] w) => (float[1, 3] y, int64[1] z)
    <int64[2] axes = {2, 3}>
    { c = Conv(x, w)\n r = Relu(c)\n m = ReduceMean<keepdims=0>(r, axes)
      y = Softmax(m)\n z = ArgMax<axis=1, keepdims=0>(m) }"""


@pytest.mark.parametrize("target", ["tvm", "openvino", "opencv", "tract", "torch-compile", "torch-export"])
def test_a_layer_passes_and_rounding_is_no_wrong_result(tmp_path, target):
    downloads.set_up(target)
    assert {"name": target, "ready": True}.items() <= next(
        each for each in run_json("doctor")["targets"] if each["name"] == target
    ).items()
    random = np.random.default_rng(0)
    inputs = [random.normal(size=shape).astype("f") for shape in [(1, 2, 5, 5), (3, 2, 3, 3)]]
    innocent = [case for case in sorted((CASES / "innocent").iterdir()) if not case.name.startswith("noise")]
    first, *rest = lines_of(
        run("check", "--json", "--target", target, write_case(tmp_path, model_of(LAYER), *inputs), *innocent)
    )
    assert first["verdict"] == "pass", first
    assert len(rest) == len(innocent)
    failures = {Path(line["case"]).name: line["verdict"] for line in rest if line["verdict"] in FAILURES}
    # This is the exporter's own bug, and no matter of rounding: its optimiser changes the type of the output.
    assert failures == ({"float16-accumulation": "wrong-type"} if target == "torch-export" else {})


@pytest.mark.parametrize(
    ("target", "operators", "kind"),
    [
        ("tvm", "Dropout,Resize", "wrong-shape"),
        ("openvino", "LRN,Add", "wrong-result"),
        ("opencv", "Trilu,Hardmax", "wrong-result"),
        ("tract", "Celu,Swish", "wrong-result"),
    ],
)
def test_a_run_leaves_real_findings_that_replay(tmp_path, target, operators, kind):
    python = downloads.set_up(target)
    options = [
        "--ops",
        operators,
        "--nodes",
        2,
        "--cases",
        25,
        "--seed",
        1,
        "--jobs",
        1,
        "--set",
        "coverage=false",
    ]
    summary = run_json("fuzz", "compiler", "--target", target, *options, "--out", tmp_path / "run")
    assert summary["skipped"].get("unsupported", 0) <= 2
    finding = next(each for each in summary["findings"] if each["kind"] == kind)
    assert record_of(finding)["target"]["name"] == target
    assert "is wrong" in run_script(Path(finding["path"], "repro.py"), python).stdout
    (line,) = lines_of(run("replay", "--json", finding["path"]))
    assert (line["target"], line["verdict"]) == (target, kind)


def test_openvino_is_not_blamed_for_integers_beyond_int32(tmp_path):
    downloads.set_up("openvino")
    model = model_of("g (int64[1] x) => (int64[1] y) { y = Add(x, x) }")
    cases = [write_case(tmp_path / str(x), model, np.int64([x])) for x in (5, 2**40 + 1)]
    assert [line["verdict"] for line in lines_of(run("check", "--json", "--target", "openvino", *cases))] == [
        "pass",
        "unsupported",
    ]


def test_openvino_is_not_blamed_for_a_huge_bound_that_is_fed(tmp_path):
    downloads.set_up("openvino")
    model = model_of("""g (float[1] x, int64[1] end) => (float[N] y) <int64[1] start = {0}>
        { y = Slice(x, start, end) }""")
    case = write_case(tmp_path, model, np.float32([1]), np.int64([2**63 - 1]))
    (line,) = lines_of(run("check", "--json", "--target", "openvino", case))
    assert line["verdict"] == "unsupported"


def test_an_error_while_openvino_runs_is_no_wrong_answer(tmp_path):
    downloads.set_up("openvino")
    model = model_of('g (float[1] x, int64[2] pads) => (float[N] y) { y = Pad<mode="reflect">(x, pads) }')
    case = write_case(tmp_path, model, np.float32([1]), np.int64([1, 1]))
    (line,) = lines_of(run("check", "--json", "--target", "openvino", case))
    assert (line["verdict"], "REFLECT" in line["detail"]) == ("error", True)


@pytest.mark.parametrize(
    ("target", "graph", "verdict", "words"),
    [
        ("opencv", "(int32[1] x) => (int32[1] y) { y = Relu(x) }", "unsupported", "CV_32F"),
        ("opencv", "(float[1, 1, 1] x) => (float[1, 1, 1] y) { y = LRN<size=2>(x) }", "unsupported", "odd"),
        (
            "opencv",
            "(float[1] x) => (float[1] y) <float a = {2}, float b = {1}> { y = Clip(x, a, b) }",
            "error",
            "minValue",
        ),
        ("tract", "(float[1, 1] x) => (float y) { y = Det(x) }", "unsupported", "Det"),
        ("tract", "(uint32[1] x) => (uint32[1] y) { y = ReduceMax(x) }", "unsupported", "U32"),
        ("tract", "(float[?] x) => (float[?] y) { y = Relu(x) }", "unsupported", "a name for each open size"),
        ("tract", "(float[1] x) => (float[1] y) <float c = {1}> { y = Mean(c, x) }", "error", "rank match"),
        (
            "tract",
            "(float[1] x) => (float y) <int64[1] i = {-1}> { y = GatherND(x, i) }",
            "crash",
            "gather_nd.rs",
        ),
    ],
)
def test_a_stated_limit_is_told_from_a_bug(tmp_path, target, graph, verdict, words):
    downloads.set_up(target)
    onnx.save(model_of("g " + graph), tmp_path / "model.onnx")
    (line,) = lines_of(run("check", "--json", "--target", target, tmp_path / "model.onnx"))
    assert (line["verdict"], words in line["detail"]) == (verdict, True), line


@pytest.mark.parametrize(
    ("graph", "operand"),
    [
        ("g (double x) => (double y) {{ y = {}(x) }}", np.float64(5.9999999999)),
        ("g (float16[0] x) => (float16[0] y) {{ y = {}(x) }}", np.zeros(0, "float16")),
    ],
)
def test_one_fault_in_opencvs_shared_code_has_one_id(tmp_path, graph, operand):
    downloads.set_up("opencv")
    ids = set()
    for op in ("Floor", "Atan"):
        case = write_case(tmp_path / op, model_of(graph.format(op)), np.asarray(operand))
        run("reduce", case, "--target", "opencv", "--out", tmp_path / f"small-{op}")
        ids.add(record_of({"path": tmp_path / f"small-{op}"})["id"])
    assert len(ids) == 1


def test_tvm_is_screened_to_the_same_answers(tmp_path):
    """In both modes, with a folded constant, and again from kernels that it has kept."""
    graph = LAYER.replace("Relu(c)", "Add(c, e)").replace("{ c =", "{ e = Softmax(k) c =")
    onnx.save(model_of(graph.replace("<int64", "<float[3] k = {1, 2, 3}, int64")), tmp_path / "model.onnx")
    (tmp_path / "both.py").write_text(
        f"""import runpy, numpy as np
tvm = runpy.run_path({str(ROOT / "python/jostle/adapters/tvm.py")!r})
module, outputs = model = tvm["load"]({str(tmp_path / "model.onnx")!r})
random = np.random.default_rng(0)
inputs = dict(x=random.random((1, 2, 5, 5), "f"), w=random.random((3, 2, 3, 3), "f"))
stock = tvm["run"](tvm["compile"](model), inputs)
for optimize in (True, False) * 2:
    cheap = tvm["run"]((tvm["compile_cheaply"](module, optimize, ""), outputs), inputs)
    print(all(np.allclose(*pair) for pair in zip(stock, cheap)))
"""
    )
    assert run_script(tmp_path / "both.py", downloads.set_up("tvm")).stdout.split() == ["True"] * 4


def test_tvms_code_is_watched():
    downloads.set_up("tvm")
    report = run_json("coverage", "code", CASES / "innocent" / "equal-after-add", "--target", "tvm")
    assert (report["has_symbols"], report["blocks"]["total"] > 1000) == (False, True)


def test_a_failed_install_leaves_nothing(tmp_path):
    result = run("setup", "onnxruntime==0.0.0.1", env=os.environ | {"JOSTLE_CACHE": str(tmp_path)})
    assert (result.returncode, "finds no onnxruntime==0.0.0.1" in result.stderr) == (2, True)
    assert not [path for path in (tmp_path / "python").iterdir() if path.is_dir()]


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")
@pytest.mark.parametrize(
    "options",
    [["--target", "tensorrt"], ["--device", "cuda"], ["--target", "torch-compile", "--device", "cuda"]],
)
def test_without_a_gpu_it_says_so(tmp_path, options):
    assert_refused(run("fuzz", "compiler", *options, "--out", tmp_path / "run"), "needs an NVIDIA GPU")
