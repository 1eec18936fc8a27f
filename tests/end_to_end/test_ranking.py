"""Which findings matter: severity, titles, the user's models, and the page's filters."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from faulty_support import save, write_faulty
from support import CASES, model_of, record_of, run, run_json, run_script, write_adapter, write_case

ORDER = ["high", "medium", "low"]


def reduced(case, out, *options):
    result = run("reduce", case, "--out", out, *options)
    assert result.returncode == 0, result.stderr
    return record_of({"path": out})


@pytest.mark.parametrize(
    ("name", "severity", "words"),
    [
        ("averagepool-ceil-include-pad", "high", "`ceil_mode=1`"),
        ("gemm-identity-transpose", "high", "a transpose that moves nothing"),
        ("pad-reflect-as-large-as-axis", "medium", 'Pad fails on `mode="reflect"`'),
        ("prelu-infinity", "low", "NaN or infinity"),
        ("mod-int-min-by-minus-one", "low", "Mod crashes on extreme values"),
        ("reduce-empty-negative-axis", "low", "an empty tensor and negative `axes`"),
        # It was met in float64, and fails in int32 too.
        ("relu-clip-float64", "medium", "FuseReluClip on Relu, Clip fails with"),
    ],
)
def test_reduce_writes_a_graded_finding(tmp_path, name, severity, words):
    record = reduced(CASES / "bugs" / name, tmp_path)
    assert (record["severity"], words in record["title"], record["reduced"]) == (severity, True, True)
    report = (tmp_path / "report.md").read_text()
    assert f"Severity: {severity}" in report
    assert re.search(r"of onnx 1\.\d+", report)
    assert run_script(tmp_path / "repro.py").returncode != 0
    assert run("replay", tmp_path).returncode == run("check", tmp_path).returncode == 1


@pytest.mark.slow
def test_distinct_causes_have_distinct_ids_and_a_run_has_one_finding_for_each(tmp_path):
    causes = {}
    for case in (CASES / "bugs").iterdir():
        cause = json.loads((case / "meta.json").read_text())["cause"]
        assert causes.setdefault(reduced(case, tmp_path / case.name)["id"], cause) == cause
    kept = shutil.copytree(CASES / "bugs", tmp_path / "kept" / "onnxruntime")
    options = ["--keep-corpus", kept.parent, "--cases", len(list(kept.iterdir())), "--jobs", 1]
    findings = run_json("fuzz", "compiler", *options, "--out", tmp_path / "run")["findings"]
    assert sorted(causes[each["id"]] for each in findings) == sorted(set(causes.values()))


def ids_of_run(folder, adapter, graphs, x):
    """Each graph must fail by itself. The ids are those that one run of them all leaves."""
    for index, graph in enumerate(graphs):
        case = write_case(folder / "kept" / "mine-py" / str(index), model_of(graph), x)
        assert run("check", case, "--target", adapter).returncode == 1, graph
    options = ["--keep-corpus", folder / "kept", "--cases", len(graphs), "--jobs", 1, "--out", folder / "run"]
    operators = {node.op_type for graph in graphs for node in model_of(graph).graph.node}
    summary = run_json("fuzz", "compiler", "--target", adapter, "--ops", ",".join(operators), *options)
    return [each["id"] for each in summary["findings"]]


def ids_of_separate_runs(folder, adapter, graphs):
    x = np.float32([1, 2])
    return {
        each for i, graph in enumerate(graphs) for each in ids_of_run(folder / str(i), adapter, [graph], x)
    }


@pytest.mark.slow
def test_a_misread_constant_is_one_finding_whatever_uses_it(tmp_path):
    scalar = "each.CopyFrom(onnx.helper.make_tensor(each.name, each.data_type, [], [0]))"
    adapter = write_adapter(
        tmp_path / "mine.py",
        f"[{scalar} for each in model.graph.initializer if 0 in each.dims]",
        "def warm_up(): pass",
    )
    graphs = [
        "g (float[2] x) => (float[0] y) <int64[0] c = {}> { y = GatherElements(x, c) }",
        "g (float[2] x) => (float[2] y) <float[0] c = {}> { y = Concat<axis=0>(x, c) }",
    ]
    assert len(ids_of_run(tmp_path, adapter, graphs, np.float32([1, 2]))) == 1


@pytest.mark.slow
def test_an_error_within_the_slack_is_no_finding_whatever_magnifies_it(tmp_path):
    spoil = """def warm_up(): pass
def spoil(graph):
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Sin":
            node.op_type = "Cos"
        if node.op_type == "Softplus":
            exact, node.output[0], result = f"exact{index}", f"exact{index}", node.output[0]
            flush = onnx.helper.make_node("ThresholdedRelu", [exact], [result], alpha=9e-5)
            graph.node.insert(index + 1, flush)"""
    adapter = write_adapter(tmp_path / "mine.py", "spoil(model.graph)", spoil)
    adapter.with_suffix(".toml").write_text("slack = 1e-4\n")
    graphs = [
        f"g (float[1] x) => (float[1] y) {{ t = Softplus(x)  y = {op}(t) }}" for op in ("Ceil", "Sqrt", "Sin")
    ]
    ids = ids_of_run(tmp_path, adapter, graphs, np.float32([-10]))
    assert sorted(each.split("-")[0] for each in ids) == ["sin"]


@pytest.mark.slow
def test_an_importer_that_dies_after_several_operators_is_one_finding(tmp_path):
    load = """def warm_up(): pass
def load(path):
    operators = {node.op_type for node in onnx.load(path).graph.node}
    return os.abort() if "Clip" in operators and {"Exp", "Softmax"} & operators else path"""
    adapter = write_adapter(tmp_path / "mine.py", top=load)
    graphs = [f"g (float[2] x) => (float[2] y) {{ t = {op}(x)  y = Clip(t) }}" for op in ("Exp", "Softmax")]
    assert len(ids_of_separate_runs(tmp_path, adapter, graphs)) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("prefix", "count"), [("[PullThroughClip]", 1), ("[ShapeError]", 2), ("[CPU]", 2)])
def test_a_rewrite_that_an_error_names_is_one_finding(tmp_path, prefix, count):
    load = f"""def warm_up(): pass
def load(path):
    operators = {{node.op_type for node in onnx.load(path).graph.node}}
    if "Clip" in operators and {{"Exp", "Softmax"}} & operators:
        raise ValueError("{prefix} the axis is out of range")
    return path"""
    adapter = write_adapter(tmp_path / "mine.py", top=load)
    graphs = [f"g (float[2] x) => (float[2] y) {{ t = {op}(x)  y = Clip(t) }}" for op in ("Exp", "Softmax")]
    assert len(ids_of_separate_runs(tmp_path, adapter, graphs)) == count


def test_the_opset_is_lowered_as_far_as_the_case_stays_the_same(tmp_path):
    graph = "g (float[1, 1, 3] x) => (float[1, 1, 3] y) { y = LRN <size = 2> (x) }"
    case = write_case(tmp_path / "case", model_of(graph, opset=19), np.ones((1, 1, 3), "f"))
    assert reduced(case, tmp_path / "out")["opset"] == 7


def test_a_case_that_is_not_reduced_says_so(tmp_path):
    assert not reduced(CASES / "bugs" / "prelu-infinity", tmp_path, "--set", "reduce_attempts=0")["reduced"]
    report = (tmp_path / "report.md").read_text()
    assert ("not fully reduced" in report, "Found and reduced" in report) == (True, False)


def test_a_fault_that_was_met_on_odd_inputs_is_tried_on_ordinary_ones(tmp_path):
    # No step of the reducer gets from the one condition to the other.
    wrong = "np.isinf(y).any() or (y.dtype == 'f' and y.size > 7)"
    adapter = write_faulty(
        tmp_path / "mine.py", after=f"y = np.ones_like(y) if 'Neg' in operators and ({wrong}) else y"
    )
    model = model_of("g (double[1] x) => (double[1] y) { y = Neg(x) }")
    record = reduced(
        write_case(tmp_path / "case", model, np.array([np.inf])), tmp_path / "out", "--target", adapter
    )
    assert record["severity"] == "high"


def test_a_model_that_the_reference_lacks_gets_a_script_too(tmp_path):
    model = save(tmp_path / "model.onnx", "g (float[4] x) => (float[4] y) { y = com.microsoft.Gelu(x) }")
    adapter = write_faulty(tmp_path / "mine.py", after="y = y + 5 * (optimize and mode != 'fixed')")
    assert reduced(model, tmp_path / "out", "--target", adapter)["kind"] == "wrong-result"
    assert "is wrong" in run_script(tmp_path / "out" / "repro.py").stdout
    (tmp_path / "mode").write_text("fixed")
    assert run_script(tmp_path / "out" / "repro.py").returncode == 0


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranked") / "run"
    operators = "Relu,Clip,PRelu,Pad,Resize,LRN,AveragePool,MaxPool,TopK"
    result = run(
        "fuzz", "compiler", "--ops", operators, "--seed", 1, "--cases", 2500, "--jobs", 1, "--out", folder
    )
    return folder, result.stdout, json.loads(run("report", folder, "--format", "json").stdout)["findings"]


@pytest.mark.slow
def test_the_terminal_ends_with_the_worst_ten(ranked):
    _, text, findings = ranked
    ranks = [ORDER.index(each["severity"]) for each in findings]
    assert (ranks == sorted(ranks), set(ranks)) == (True, {0, 1, 2})
    assert re.findall(r"(?m)^(?:high|medium|low) +\d+  (\S+)", text) == [each["id"] for each in findings[:10]]
    assert f"and {len(findings) - 10} more" in text
    assert [each["title"] for each in findings if re.search(r"\.(cc|h):\d|SIG[A-Z]+", each["title"])] == []
    assert "Resize crashes on negative `axes`" in text


@pytest.mark.slow
def test_findings_that_occur_in_a_users_model_come_first(ranked, tmp_path):
    def occurrences(graph, **weights):
        model = save(tmp_path / "mine.onnx", graph, **weights)
        summary = json.loads(run("report", ranked[0], "--format", "json", "--corpus", model).stdout)
        found = [each for each in summary["findings"] if each["occurs_in"]]
        assert found == summary["findings"][: len(found)]
        return {each["id"]: each["occurs_in"][0]["nodes"] for each in found}

    joined = "g (int32[4] x) => (int32[4] y) { [act] t = Relu(x) \n [limit] y = Clip(t, low) }"
    assert occurrences(joined, low=np.int32(1)) == {"fusereluclip-f742243d": [["act", "limit"]]}
    assert "Occurs in" in run("report", ranked[0], "--format", "markdown", "--corpus", tmp_path).stdout
    assert occurrences(joined.replace("Clip(t", "Clip(x"), low=np.int32(1)) == {}
    assert occurrences(joined.replace("int32", "double").replace("low", "t")) != {}
    assert occurrences(joined.replace("int32", "float"), low=1.0) == {}
    pad = 'g (float[2] x) => (float[4] y) { y = Pad <mode = "reflect"> (x, pads) }'
    assert occurrences(pad, pads=[1, 1]) == {"pad-error-4d8d421f": [["Pad (node 1)"]]}
    assert occurrences(pad.replace("reflect", "constant"), pads=[1, 1]) == {}


@pytest.mark.slow
def test_every_finding_occurs_in_its_own_case(tmp_path):
    run_json("fuzz", "compiler", "--seed", 1, "--cases", 3000, "--jobs", 1, "--out", tmp_path / "run")
    report = run("report", tmp_path / "run", "--format", "json", "--corpus", tmp_path / "run" / "findings")
    findings = json.loads(report.stdout)["findings"]
    assert len(findings) > 20
    assert [each["id"] for each in findings if each["id"] not in str(each["occurs_in"])] == []


@pytest.mark.slow
def test_a_run_on_a_corpus_says_where_its_findings_occur(tmp_path):
    options = ["--corpus", CASES / "bugs" / "relu-clip-float64", "--seed", 1, "--cases", 300, "--jobs", 1]
    findings = run_json("fuzz", "compiler", *options, "--out", tmp_path / "run")["findings"]
    assert findings[0]["id"].startswith("fusereluclip")
    assert findings[0]["occurs_in"][0]["path"].endswith("relu-clip-float64")
    assert not findings[-1]["occurs_in"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_opens_with_the_worst_and_filters_them(ranked, tmp_path):
    folder, _, findings = ranked
    page = Path(run("report", folder, "--out", tmp_path).stdout.strip()).read_text()
    assert page.index('class="verdict') < page.index(f'id="{findings[0]["id"]}"') < page.index("<figure")
    script = """const page = this.contentDocument, shown = [];
        for (const [name, label] of [['severity', 'low'], ['kind', 'crash'], ['severity', 'all']]) {
          const menu = page.getElementsByName(name)[0];
          menu.value = [...menu.options].find(each => each.text.startsWith(label)).value;
          const cards = [...page.querySelectorAll('.card')];
          shown.push(cards.filter(each => each.offsetHeight).map(each => each.id));
        }
        document.title = JSON.stringify(shown)"""
    (tmp_path / "frame.html").write_text(
        f'<iframe onload="{html.escape(script)}" srcdoc="{html.escape(page)}"></iframe>'
    )
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}/profile",
    ]
    dom = subprocess.check_output(
        ["chromium", *options, "--dump-dom", tmp_path / "frame.html"], text=True, timeout=120
    )

    def having(**fields):
        return [each["id"] for each in findings if fields.items() <= each.items()]

    assert json.loads(re.search(r"<title>(.*?)</title>", dom)[1]) == [
        having(severity="low"),
        having(severity="low", kind="crash"),
        having(kind="crash"),
    ]
