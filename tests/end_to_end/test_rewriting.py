"""Targets that answer with a model: planted faults, and the real tools."""

import json
import shutil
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
        ("return path", "error", "gave a str"),
        ("model.ir_version = 99", "error", "no such IR version"),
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


@pytest.mark.parametrize(
    ("change", "verdict"), [("pass", "partial"), ("return None", "error"), ("del graph.output[1]", "error")]
)
def test_what_the_reference_cannot_run_is_still_checked_whole(tmp_path, change, verdict):
    model = model_of("g (float[3] x) => (float[3] y, float[3] z) { y = Relu(x)\n z = my.Op(y) }")
    model.opset_import.add(domain="my", version=1)
    onnx.save(model, tmp_path / "model.onnx")
    tool = write_tool(tmp_path / "tool.py", f'if {{"Relu", "Op"}} <= set(nodes): {change}')
    (line,) = lines_of(run("check", tmp_path / "model.onnx", "--json", "--target", tool))
    assert line["verdict"] == verdict, line


def test_a_false_declaration_in_a_body_is_not_blamed_on_inference(tmp_path):
    model = model_of(
        """g (float[2, 3] x) => (float[2, 3] y) {
            y = Scan <num_scan_inputs = 1,
                      body = b (float[3] row) => (float[3] out) { out = Neg(row) }> (x) }"""
    )
    onnx.save(model, tmp_path / "model.onnx")
    body = 'next(each.g for each in nodes["Scan"].attribute if each.name == "body")'
    tool = write_tool(
        tmp_path / "tool.py", f'if "Scan" in nodes: del {body}.input[0].type.tensor_type.shape.dim[:]'
    )
    (line,) = lines_of(run("check", tmp_path / "model.onnx", "--json", "--target", tool))
    assert (line["verdict"], "is invalid" in line["detail"]) == ("error", True)


@pytest.mark.parametrize(("change", "verdict"), [("pass", "pass"), ("del graph.input[1]", "wrong-result")])
def test_a_default_that_the_case_overrides_is_no_constant(tmp_path, change, verdict):
    model = model_of("g (float[2] x, float k = {1}) => (float[2] y) { y = Mul(x, k) }")
    case = write_case(tmp_path / "case", model, np.float32([1, 2]), np.array(3, "f"))
    tool = write_tool(tmp_path / "tool.py", f"if graph.initializer and len(graph.input) == 2: {change}")
    (line,) = lines_of(run("check", case, "--json", "--target", tool))
    assert line["verdict"] == verdict, line
    both = run("check", case, "--target", tool, "--target", "onnxruntime")
    assert both.returncode == (verdict != "pass"), both.stdout
    if verdict != "pass":
        run("reduce", case, "--target", tool, "--out", tmp_path / "small")
        assert "is wrong" in run_script(tmp_path / "small" / "repro.py").stdout


def test_a_tool_never_gets_the_users_own_file(tmp_path):
    """The weights are too many for the model to be sent, and its file is sparse."""
    model = model_of("g (int64[1] i) => (float[1, 1024] y) { y = Gather(table, i) }")
    table = model.graph.initializer.add(name="table", data_type=1, dims=[50000, 1024], data_location=1)
    table.external_data.add(key="location", value="table")
    with (tmp_path / "table").open("wb") as file:
        file.truncate(4 * 50000 * 1024)
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    tool = write_tool(tmp_path / "tool.py", 'open(path, "w").close()')
    (line,) = lines_of(run("check", path, "--json", "--target", tool))
    assert (line["verdict"], path.read_bytes()) == ("partial", model.SerializeToString())


def test_a_model_that_fails_only_as_it_was_written_is_reproduced_from_its_file(tmp_path):
    model = model_of("g (float[3] x, float[3] w) => (float[3] y) { y = Sub(x, w) }")
    model.doc_string = "marked"
    onnx.save(model, tmp_path / "model.onnx")
    tool = write_tool(tmp_path / "tool.py", f"if model.doc_string:\n        {SWAP}", top="import inspect")
    tool.write_text(tool.read_text() + "assert 'def transform' in inspect.getsource(transform)\n")
    assert (
        run("reduce", tmp_path / "model.onnx", "--target", tool, "--out", tmp_path / "small").returncode == 0
    )
    tool.unlink()
    assert "is wrong" in run_script(tmp_path / "small" / "repro.py").stdout


def test_an_adapter_that_its_forks_break_is_imported_anew(tmp_path):
    top = f"import itertools, tempfile\nROOT = tempfile.mkdtemp(dir={str(tmp_path)!r})"
    top += "\nCOUNT = itertools.count()"
    tool = write_tool(tmp_path / "tool.py", f'os.mkdir(f"{{ROOT}}/{{next(COUNT)}}")\n    {SWAP}', top)
    summary = run_json("fuzz", "compiler", "--target", tool, *FEW, "--out", tmp_path / "run")
    assert [each["kind"] for each in summary["findings"]] == ["wrong-result"]


def test_a_manifest_may_let_unread_inputs_go(tmp_path):
    (tmp_path / "tool.toml").write_text("drops_unused_inputs = true")
    assert verdict_of(tmp_path, "del graph.input[2]")[0] == "pass"


def test_a_second_run_survives_the_loss_of_its_inputs(tmp_path):
    model = model_of("g (float x) => (float y) <float c = {2}> { y = Neg(c) }")
    case = write_case(tmp_path / "case", model, np.array(1, "f"))
    shutil.copytree(case / "test_data_set_0", case / "test_data_set_1")
    tool = write_tool(tmp_path / "tool.py", 'if "Neg" in nodes: del graph.input[0]')
    tool.with_suffix(".toml").write_text("drops_unused_inputs = true")
    assert run_json("check", case, "--target", tool)["verdict"] == "pass"


def test_a_motif_may_repeat_a_node_whose_first_input_is_left_out(tmp_path):
    options = [
        "--ops",
        "Loop,Less,Identity,Neg",
        "--set",
        "motif_chance=1",
        "--cases",
        400,
        "--seed",
        1,
        "--jobs",
        1,
    ]
    summary = run_json(
        "fuzz", "compiler", "--target", write_tool(tmp_path / "tool.py"), *options, "--out", tmp_path / "run"
    )
    assert "internal" not in summary["skipped"]


def test_a_reproducer_orders_sets_as_the_run_did(tmp_path):
    tool = write_tool(
        tmp_path / "tool.py", f"if not sys.flags.hash_randomization:\n        {SWAP}", "import sys"
    )
    (finding,) = run_json("fuzz", "compiler", "--target", tool, *FEW, "--out", tmp_path / "run")["findings"]
    assert "is wrong" in run_script(Path(finding["path"]) / "repro.py").stdout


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


@pytest.mark.slow
@pytest.mark.parametrize("release", ["onnxslim==0.1.80", "onnxsim==0.4.36"])
def test_an_older_release_runs(tmp_path, release):
    downloads.set_up(release)
    onnx.save(model_of("g (float[3] x) => (float[3] y) { y = Relu(x) }"), tmp_path / "model.onnx")
    assert run_json("check", tmp_path / "model.onnx", "--target", release)["verdict"] == "pass"


@pytest.mark.slow
def test_a_conversion_that_cannot_be_asked_for_does_not_pass():
    downloads.set_up("onnx-converter")
    case = CASES / "tools" / "converter-resize-10-to-11"
    assert run("check", case, "--target", "onnx-converter", "--set", "opset=9").returncode == 4
