"""Targets that answer with a model: planted faults, and the real tools."""

import json
from pathlib import Path

import downloads
import numpy as np
import onnx
import pytest
from harness import FAILURES
from support import CASES, lines_of, model_of, record_of, run, run_json, run_script, write_case

TOOLS = ["onnxslim", "onnxsim", "onnxscript", "onnxoptimizer", "onnx-converter"]
PAIR = """g (float[n, 3] x, float[3] w, float unread) => (float[n, 3] y, float[3] z)
    <float two = {2.0}> { t = Sub(x, w)\n y = Relu(t)\n k = Neg(two)\n z = Mul(w, k) }"""
FEW = ["--ops", "Sub,Relu,Neg", "--nodes", 3, "--cases", 60, "--seed", 1, "--jobs", 1]
SWAP = 'if "Sub" in nodes and without != "swap": nodes["Sub"].input.reverse()'


def write_tool(path, change="pass", top=""):
    """`change` may alter the `graph`, or return something else."""
    path.write_text(
        f"""import os, time, onnx
PASSES = ["idle", "swap"]
{top}
def transform(path, without=""):
    model = onnx.load(path)
    graph = model.graph
    nodes = {{node.op_type: node for node in graph.node}}
    {change}
    return model.SerializeToString()
"""
    )
    return path


def verdict_of(tmp_path, change, top="", *options):
    x, w = np.arange(6, dtype="f").reshape(2, 3), np.array([1, 5, 2], "f")
    case = write_case(tmp_path / "case", model_of(PAIR), x, w, np.array(0, "f"))
    tool = write_tool(tmp_path / "tool.py", f'if "Sub" in nodes: {change}', top)
    result = run("check", case, "--json", "--target", tool, *options)
    (line,) = lines_of(result)
    assert result.returncode == {"pass": 0, "inconclusive": 4}.get(line["verdict"], 1)
    return line["verdict"], line["detail"]


def size(port, axis):
    return f"graph.{port}.type.tensor_type.shape.dim[{axis}]"


@pytest.mark.parametrize(
    ("change", "verdict", "words"),
    [
        ("pass", "pass", ""),
        ("return onnx.shape_inference.infer_shapes(model)", "pass", ""),
        ('nodes["Sub"].input.reverse()', "wrong-result", "y[0, 0]"),
        ("graph.initializer[0].float_data[0] *= 1.00001", "wrong-result", "z[0]"),
        ("return None", "error", "no ONNX model"),
        ('return b""', "error", "no ONNX model"),
        ('return "text"', "error", "no ONNX model"),
        ("del graph.node[0]", "error", "is invalid"),
        ('nodes["Sub"].attribute.append(onnx.helper.make_attribute("a", 1))', "error", "is invalid"),
        ("del graph.input[2]", "error", "lost the input 'unread'"),
        ("del graph.output[1]", "error", "lost the output 'z'"),
        ("graph.output.reverse()", "error", "another order"),
        (size("input[0]", 0) + ".dim_value = 2", "error", "declares the input 'x'"),
        (size("input[0]", 0) + '.dim_param = "m"', "error", "declares the input 'x'"),
        (size("output[1]", 0) + ".Clear()", "error", "declares the output 'z'"),
        (size("output[0]", 0) + ".dim_value = 1", "wrong-shape", "but it is float32[2, 3]"),
        (
            'graph.value_info.append(onnx.helper.make_tensor_value_info("t", 1, ["n", "n"]))',
            "wrong-shape",
            "declares 't'",
        ),
        ("raise ValueError('odd')", "error", "odd"),
        ("os.abort()", "crash", "SIGABRT"),
        ("time.sleep(60)", "timeout", ""),
        (
            'a = model.SerializeToString(); nodes["Sub"].input.reverse(); return {"a": a, "b": model}',
            "wrong-result",
            "(in b)",
        ),
    ],
)
def test_the_model_that_comes_back_is_judged(tmp_path, change, verdict, words):
    seen, detail = verdict_of(tmp_path, change, "", "--set", "timeout_seconds=0.5")
    assert seen == verdict, detail
    assert words in detail


def test_a_manifest_may_let_unread_inputs_go(tmp_path):
    (tmp_path / "tool.toml").write_text("drops_unused_inputs = true")
    assert verdict_of(tmp_path, "del graph.input[2]")[0] == "pass"


@pytest.mark.parametrize(("folded", "verdict"), [(-3, "inconclusive"), (-2, "wrong-result")])
def test_a_fault_of_the_program_that_folds_is_not_the_tools(tmp_path, folded, verdict):
    evaluator = f"import numpy\ndef evaluate(path): return [numpy.array({folded}, 'f')]"
    seen, detail = verdict_of(tmp_path, "graph.initializer[0].float_data[0] = 3", evaluator)
    assert (seen, "gets Neg wrong" in detail) == (verdict, verdict == "inconclusive")


def test_a_finding_blames_the_pass_and_shows_both_graphs(tmp_path):
    tool = write_tool(
        tmp_path / "tool.py", SWAP, top='QUOTES = """\'\'\' \\\\n é"""\nassert len(QUOTES) == 8'
    )
    (finding,) = run_json("fuzz", "compiler", "--target", tool, *FEW, "--out", tmp_path / "run")["findings"]
    folder, record = Path(finding["path"]), record_of(finding)
    assert (record["kind"], record["pass"], record["operators"]) == ("wrong-result", "swap", ["Sub"])
    (before,), (after,) = (
        onnx.load(folder / name).graph.node for name in ("case/model.onnx", "rewritten.onnx")
    )
    assert list(after.input) == before.input[::-1]
    report = (folder / "report.md").read_text()
    for node in (before, after):
        assert f"Sub({', '.join(node.input)})" in report
    run("report", tmp_path / "run")
    assert "<div>After<svg" in (tmp_path / "run" / "report.html").read_text()
    tool.unlink()
    assert "is wrong" in run_script(folder / "repro.py").stdout
    (line,) = lines_of(run("replay", folder, "--json", "--target", write_tool(tool)))
    assert line["verdict"] == "pass"


@pytest.mark.parametrize(("change", "kind"), [("return None", "error"), ("time.sleep(60)", "timeout")])
def test_a_run_goes_on_after_no_model_or_a_hang(tmp_path, change, kind):
    tool = write_tool(tmp_path / "tool.py", f'if "Neg" in nodes: {change}')
    options = ["--ops", "Neg,Relu,Abs,Sin", "--nodes", 1, "--cases", 12, "--set", "timeout_seconds=0.3"]
    summary = run_json(
        "fuzz", "compiler", "--target", tool, *options, "--seed", 1, "--jobs", 1, "--out", tmp_path / "run"
    )
    assert (summary["cases"], [each["kind"] for each in summary["findings"]]) == (12, [kind])


@pytest.mark.parametrize(
    ("top", "manifest", "imports"),
    [
        ("", "", range(1, 2)),
        (
            "import threading\nLATE = threading.Thread(target=time.sleep, args=[99], daemon=True)",
            "",
            range(2, 3),
        ),
        ("PIPE = os.pipe()", "", range(3, 99)),
        ("", "forks = false", range(3, 99)),
    ],
)
def test_fresh_workers_are_forks_where_that_is_safe(tmp_path, top, manifest, imports):
    log = tmp_path / "imports"
    late = 'if "LATE" in globals() and not LATE.ident: LATE.start()'
    tool = write_tool(
        tmp_path / "tool.py", f"{late}\n    {SWAP}", f"print(file=open({str(log)!r}, 'a'))\n{top}"
    )
    tool.with_suffix(".toml").write_text(manifest)
    assert run_json("fuzz", "compiler", "--target", tool, *FEW, "--out", tmp_path / "run")["findings"]
    assert len(log.read_text()) in imports


@pytest.mark.slow
@pytest.mark.parametrize("tool", TOOLS)
def test_a_real_tool_passes_what_is_innocent_and_leaves_findings_that_reproduce(tmp_path, tool):
    python = downloads.set_up(tool)
    lines = lines_of(run("check", "--json", "--target", tool, *sorted((CASES / "innocent").iterdir())))
    assert {line["verdict"] for line in lines} == {"pass"}
    operators = [
        "--ops",
        "Softmax,Log,Clip,Relu,Dropout,Pad,Conv,Where,Flatten",
        "--nodes",
        3,
        "--cases",
        600,
    ]
    summary = run_json(
        "fuzz", "compiler", "--target", tool, *operators, "--seed", 1, "--jobs", 1, "--out", tmp_path
    )
    assert any(record_of(finding)["pass"] for finding in summary["findings"])
    for finding in summary["findings"]:
        result = run_script(Path(finding["path"]) / "repro.py", python)
        assert result.returncode != 0
        assert "ModuleNotFoundError" not in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("release", "fails"), [("onnx-converter==1.22.0", True), ("onnx-converter", False)])
def test_a_reported_bug_of_the_converter_shows_until_its_fix(release, fails):
    downloads.set_up(release)
    result = run("check", "--json", "--target", release, CASES / "tools" / "converter-resize-10-to-11")
    assert json.loads(result.stdout)["verdict"] in (FAILURES if fails else {"pass"})
