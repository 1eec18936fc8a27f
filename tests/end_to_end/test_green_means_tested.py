"""No `pass`, status 0 or green report stands for work that was not done."""

import json
from xml.etree import ElementTree

import library_support
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import lines_of, model_of, operators_of, run, run_json, write_adapter, write_case

RANDOM = np.random.default_rng(0)
GATE = ["--known", "jostle-known.toml", "--fail-on-findings"]


def write_faulty(path, before="pass", after="pass"):
    """`before` may change the `inputs`, and `after` each output `y`. Both see `mode`, the text of a file."""
    path.with_name("mode").touch()
    source = write_adapter(path, top="import numpy as np\ndef warm_up(): pass").read_text()
    source = source[: source.index("def run(")].replace("options)\n", "options), operators, optimize\n")
    path.write_text(
        f"""{source}
def run(compiled, inputs):
    session, operators, optimize = compiled
    mode = open({str(path.with_name("mode"))!r}).read()
    {before}
    def altered(y):
        {after}
        return np.asarray(y)
    return [altered(y) if isinstance(y, np.ndarray) else y for y in session.run(None, inputs)]
"""
    )
    return path


def save(path, graph, **weights):
    model = model_of(graph)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    for name, value in weights.items():
        value = np.asarray(value)
        value = value.astype("f") if value.dtype == "float64" else value
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    onnx.save(model, path)
    return path


def check(*arguments):
    result = run("check", "--json", *arguments)
    (line,) = lines_of(result)
    return line | {"status": result.returncode}


def reports_fail(folder):
    """Whether each format says that the run failed."""

    def report(name):
        return run("report", folder, "--format", name).stdout

    suite = ElementTree.fromstring(report("junit"))[0]
    assert len(suite.findall("*/error")) == int(suite.get("errors"))
    (invocation,) = json.loads(report("sarif"))["runs"][0]["invocations"]
    run("report", folder)
    return {
        suite.get("errors") != "0",
        not invocation["executionSuccessful"],
        "no new findings" not in report("markdown"),
        json.loads(report("json"))["shortfall"] is not None,
        "Too little was judged" in (folder / "report.html").read_text(),
    }


def test_a_run_on_a_target_that_refuses_most_cases_fails(tmp_path):
    refusal = "if mode and __import__('zlib').crc32(repr(inputs).encode()) % 10 < int(mode): raise NotImplementedError"
    adapter = write_faulty(tmp_path / "mine.py", before=refusal)
    for tenths, status in (("", 0), ("2", 0), ("8", 4), ("10", 4)):
        (tmp_path / "mode").write_text(tenths)
        out = tmp_path / f"run{tenths}"
        options = ["--target", adapter, "--ops", "Neg", "--nodes", 1, "--cases", 40, "--seed", 1, "--jobs", 1]
        result = run("fuzz", "compiler", *options, "--out", out)
        assert (result.returncode, "refused" in result.stderr) == (status, status == 4)
        assert reports_fail(out) == {status == 4}
    assert "No findings" not in result.stdout


def test_a_library_whose_every_call_raises_fails(tmp_path):
    (tmp_path / "unready.py").write_text("def negate(x):\n    raise RuntimeError('no back end')\n")
    result = library_support.fuzz(tmp_path / "run", "--cases", 10, name="unready", PYTHONPATH=str(tmp_path))
    assert (result.returncode, "no call of the library returned" in result.stderr) == (4, True)
    assert reports_fail(tmp_path / "run") == {True}


def test_check_and_replay_need_a_conclusive_verdict_on_each_target(tmp_path):
    refusal = "if mode == 'refuse' and 'Abs' in operators: raise NotImplementedError"
    fault = "y = -y if not mode and 'Abs' in operators and y.dtype.kind == 'f' else y"
    target = ["--target", write_faulty(tmp_path / "mine.py", refusal, fault)]
    options = ["--ops", "Abs", "--nodes", 1, "--cases", 12, "--seed", 1, "--jobs", 1]
    count = len(run_json("fuzz", "compiler", *target, *options, "--out", tmp_path / "run")["findings"])
    for mode, status, totals in (
        ("", 1, f"{count} still failing, 0 fixed, 0 not judged"),
        ("mended", 0, f"0 still failing, {count} fixed, 0 not judged"),
        ("refuse", 4, f"0 still failing, 0 fixed, {count} not judged"),
    ):
        (tmp_path / "mode").write_text(mode)
        result = run("replay", tmp_path / "run", *target)
        assert (result.returncode, totals in result.stdout.splitlines()[-1]) == (status, True)
    refused, taken = (
        save(tmp_path / f"{op}.onnx", f"g (float[4] x) => (float[4] y) {{ y = {op}(x) }}")
        for op in ("Abs", "Neg")
    )
    assert run("check", refused, *target).returncode == 4
    assert run("check", refused, taken, *target).returncode == 0
    assert run("check", refused, *target, "--target", "onnxruntime").returncode == 4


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
    assert check(path, *target)["verdict"] == "partial"
    (tmp_path / "mode").write_text("erase")
    line = check(path, *target)
    assert (line["verdict"], "erased" in line["detail"]) == ("wrong-result", True)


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


@pytest.mark.parametrize(
    "fault",
    ["y = np.where(np.isinf(y), np.float32(7), y) if hit else y", "if hit: raise RuntimeError('bad kernel')"],
    ids=["wrong result", "error"],
)
@pytest.mark.parametrize("wider", ["True", "y.ndim == 2"], ids=["everywhere", "in matrices"])
def test_a_failure_that_lacks_a_trait_of_the_known_one_is_new(tmp_path, fault, wider):
    after = f"""if 'PRelu' not in operators or y.dtype != np.float32: return y
        wider = mode == 'wider' and {wider}
        hit = wider or np.isinf(y).any()
        {fault}
        y = y + y if wider else y"""
    options = ["--target", write_faulty(tmp_path / "mine.py", after=after), "--ops", "PRelu", "--nodes", 1]

    def night(name, *gate):
        budget = ["--cases", 120, "--seed", 1, "--jobs", 1, "--out", name]
        return run("fuzz", "compiler", *options, *budget, *gate, cwd=tmp_path).returncode

    night("first")
    assert run("accept", "first", "--reason", "an edge case", cwd=tmp_path).stdout
    assert night("same", *GATE) == 0
    (tmp_path / "mode").write_text("wider")
    assert night("wider", *GATE) == 1
    assert run_json("merge", "same", "wider", "--out", "both", cwd=tmp_path)["new_findings"] > 0
    run("accept", "wider", "--reason", "filed", cwd=tmp_path)
    assert night("later", *GATE) == 0


def test_a_failure_in_the_place_of_a_fixed_one_is_new(tmp_path):
    after = "y = y + 1 if 'Sin' in operators and not is_mended else y"
    adapter = write_faulty(tmp_path / "mine.py", "is_mended = False", after)
    options = ["--target", adapter, "--ops", "Sin", "--nodes", 1, "--cases", 30, "--seed", 1, "--jobs", 1]
    ids = [
        each["id"] for each in run_json("fuzz", "compiler", *options, "--out", tmp_path / "first")["findings"]
    ]
    run("accept", "first", "--reason", "filed", cwd=tmp_path)
    # The accepted cases are mended, and nothing else is.
    mended = [
        numpy_helper.to_array(onnx.load_tensor(file)).tobytes()
        for file in tmp_path.glob("jostle-known/*/case/*/input_0.pb")
    ]
    write_faulty(adapter, f"is_mended = any(x.tobytes() in {mended} for x in inputs.values())", after)
    result = run("fuzz", "compiler", *options, *GATE, "--json", "--out", "next", cwd=tmp_path)
    summary = json.loads(result.stdout)
    assert (result.returncode, [each["id"] for each in summary["fixed"]]) == (1, ids)


@pytest.mark.parametrize(
    ("argument", "trait"),
    [
        ("np.array([[1.0, np.inf], [3.0, 4.0]])", "np.isinf(x).any()"),
        ("np.array([[1, 5], [3, 4]], dtype=np.int8)", "x.dtype == np.int8"),
        ("np.array([[1.0, 5.0], [3.0, 4.0]]), late=True", "late is True"),
    ],
)
@pytest.mark.parametrize("fault", ["ctypes.string_at(0)", "return x + (not x.flags.c_contiguous)"])
def test_a_librarys_failure_that_lacks_a_trait_of_the_known_one_is_new(tmp_path, argument, trait, fault):
    corpus = library_support.write_programs(tmp_path / "corpus", f"y = mine.same({argument})")

    def night(name, condition, *gate):
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").write_text(
            "import ctypes\nimport numpy as np\n"
            f"def same(x, late=False):\n    if {condition}: {fault}\n    return x + 0\n"
        )
        options = ["--corpus", corpus, "--cases", 1, *gate]
        result = library_support.fuzz(
            tmp_path / name / "run", *options, name="mine", PYTHONPATH=str(tmp_path / name)
        )
        assert len(json.loads(result.stdout)["findings"]) == 1
        return result.returncode

    known = ["--known", tmp_path / "known.toml"]
    night("first", trait)
    run("accept", tmp_path / "first" / "run", "--reason", "an edge case", *known)
    assert night("same", trait, *known, "--fail-on-findings") == 0
    assert night("wider", "True", *known, "--fail-on-findings") == 1
    run("accept", tmp_path / "wider" / "run", "--reason", "filed", *known)
    assert night("later", "True", *known, "--fail-on-findings") == 0


def test_an_answer_that_is_all_nan_is_never_green(tmp_path):
    graph = """g (float[N, K] x) => (float[N, K] y) { a = Neg(x) b = com.microsoft.FastGelu(a) y = Sin(b) }"""
    path = save(tmp_path / "model.onnx", graph)
    counts = f"open({str(tmp_path / 'runs')!r}, 'a').write('.')"
    adapter = write_faulty(
        tmp_path / "mine.py", counts, "y = y * np.nan if set(mode.split()) & set(operators) else y"
    )
    for mode, verdict in (("FastGelu", "inconclusive"), ("FastGelu Sin", "wrong-result")):
        (tmp_path / "mode").write_text(mode)
        (tmp_path / "runs").write_text("")
        assert check(path, "--target", adapter)["verdict"] == verdict
        assert len((tmp_path / "runs").read_text()) < 40
