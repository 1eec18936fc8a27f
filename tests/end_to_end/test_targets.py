"""The built-in targets, against the real compilers."""

import os
from pathlib import Path

import downloads
import numpy as np
import pytest
from harness import FAILURES
from support import (
    CASES,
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


@pytest.mark.parametrize("target", ["tvm", "openvino", "torch-compile", "torch-export"])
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
    [("tvm", "Dropout,Resize", "wrong-shape"), ("openvino", "LRN,Add", "wrong-result")],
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
