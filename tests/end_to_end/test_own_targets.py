"""Users' adapters and commands, and several targets at once."""

import sys
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT
from support import (
    CASES,
    assert_refused,
    lines_of,
    model_of,
    operators_of,
    record_of,
    run,
    run_json,
    run_script,
    write_adapter,
    write_case,
)

SIN_IS_COS = 'for node in model.graph.node: node.op_type = node.op_type.replace("Sin", "Cos")'
FEW = ["--ops", "Sin,Neg,Abs", "--nodes", 3, "--cases", 30, "--seed", 1, "--jobs", 1]


@pytest.fixture
def sine(tmp_path):
    model = model_of("g (float[3] x) => (float[3] y) { a = Neg(x)\n b = Sin(a)\n y = Abs(b) }")
    return write_case(tmp_path / "case", model, np.float32([1, 2, 3]))


@pytest.mark.slow
def test_the_examples_work(sine):
    command = f"cmd:{sys.executable} examples/command.py"
    result = run("check", sine, "--json", "--target", "examples/adapter.py", "--target", command, cwd=ROOT)
    assert [(line["target"], line["verdict"]) for line in lines_of(result)] == [
        ("adapter.py", "pass"),
        ("cmd:command.py", "pass"),
    ]
    bug = run("check", CASES / "bugs" / "gemm-identity-transpose", "--target", command, cwd=ROOT)
    assert bug.returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "kind", "stage"),
    [
        (SIN_IS_COS, "wrong-result", "run"),
        ('if "Sin" in operators: os.abort()', "crash", "compile"),
        ('if "Sin" in operators and optimize: raise RuntimeError("boom")', "error", "optimisation"),
    ],
)
def test_a_planted_fault_is_found_once_and_its_script_tells_when_it_is_fixed(tmp_path, change, kind, stage):
    adapter = write_adapter(tmp_path / 'My "Compiler".py', change, top='print("chatter")')
    (finding,) = run_json("fuzz", "compiler", "--target", adapter, *FEW, "--out", tmp_path / "run")[
        "findings"
    ]
    folder = Path(finding["path"])
    assert (finding["kind"], record_of(finding)["stage"], operators_of(folder / "case")) == (
        kind,
        stage,
        ["Sin"],
    )
    first = run_script(folder / "repro.py")
    assert first.returncode != 0
    assert_refused(run("replay", folder), "name that with --target")
    # It carries the adapter as it was, and takes the mended one if that is named.
    assert str(tmp_path) not in (folder / "repro.py").read_text()
    adapter.unlink()
    again = run_script(folder / "repro.py")
    assert (again.returncode, again.stdout) == (first.returncode, first.stdout)
    assert run_script(folder / "repro.py", sys.executable, write_adapter(adapter)).returncode == 0


def test_what_an_adapter_lacks_is_not_drawn(tmp_path):
    adapter = write_adapter(
        tmp_path / "small.py", 'if {"Sin", "Neg"} & set(operators): raise NotImplementedError'
    )
    summary = run_json("fuzz", "compiler", "--target", adapter, *FEW, "--out", tmp_path / "run")
    assert (summary["findings"], summary["skipped"].get("unsupported", 0) < 3) == ([], True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "top", "words"),
    [
        ("pass", "import absent_package", "line 2: ModuleNotFoundError"),
        ("pass", "def (", "SyntaxError"),
        ("pass", "sys.exit(0)", "exits with status 0"),
        (
            'if "Sin" in operators: raise OSError',
            "explain = lambda error: error.text",
            "line 2: AttributeError",
        ),
        ("del model.graph.output[1:]", "", "1 of 2 outputs"),
        ("time.sleep(99)", "", "gave no answer"),
        ("raise RuntimeError('no licence')", "", "no licence"),
        ('if "Sin" in operators: sys.exit(3)', "", "exits with status 3"),
        ('if "Sin" in operators: os._exit(4)', "", "exited with status 4"),
        ('if "Sin" in operators: misspelt()', "", "line 6: NameError"),
    ],
)
def test_an_adapters_own_fault_is_no_finding(tmp_path, change, top, words):
    adapter = write_adapter(tmp_path / "broken.py", change, top)
    limit = ["--set", "timeout_seconds=1"] if "sleep" in change else []
    result = run("fuzz", "compiler", "--target", adapter, *FEW, *limit, "--out", tmp_path / "run")
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr
    assert not list(tmp_path.glob("run/findings/*"))


def test_a_compiler_that_has_changed_is_asked_again(tmp_path):
    adapter = write_adapter(tmp_path / "front.py", "back.lower(model, operators)", top="import back")
    for attempt, body in enumerate(['if "Sin" in operators: raise NotImplementedError', SIN_IS_COS]):
        (tmp_path / "back.py").write_text(f"def lower(model, operators):\n    {body}")
        result = run(
            "fuzz", "compiler", "--target", adapter, *FEW, "--json", "--out", tmp_path / str(attempt)
        )
        assert ("does not support: Sin" in result.stderr, len(lines_of(result)[0]["findings"])) == (
            attempt == 0,
            attempt,
        )


@pytest.mark.slow
def test_targets_that_cannot_run(tmp_path, sine):
    (tmp_path / "empty.py").touch()
    for target, words in {
        tmp_path / "empty.py": "no function compile",
        tmp_path / "absent.py": "No such file",
        "cmd:": "needs a program",
        "cmd:/no/such/program": "does not start",
        "cmd:true": "wrote no",
        "cmd:false": "exit status 1",
        "tvm==0.0.1": "jostle setup tvm==0.0.1",
        "tvm==../x": "no version",
    }.items():
        assert_refused(run("check", sine, "--target", target), words)


@pytest.mark.slow
def test_a_finding_shows_who_agrees_with_the_reference(tmp_path):
    adapter = write_adapter(tmp_path / "faulty.py", SIN_IS_COS)
    targets = ["--target", "onnxruntime", "--target", adapter]
    (finding,) = run_json("fuzz", "compiler", *targets, *FEW, "--out", tmp_path / "run")["findings"]
    record = record_of(finding)
    assert (record["blames"], record["target"]["name"]) == ("target", "faulty.py")
    assert [each["verdict"] for each in record["agreement"]] == ["pass", "wrong-result"]
    lines = run("replay", tmp_path / "run", *targets).stdout.strip().splitlines()
    header, row, totals = map(str.split, lines[:3])
    assert [("1 still failing" in line, "1 fixed" in line) for line in lines[3:]] == [
        (True, False),
        (False, True),
    ]
    assert (header[1], row, totals[-2:]) == (
        "onnxruntime",
        [finding["id"], "pass", "wrong-result"],
        ["0", "1"],
    )


@pytest.mark.slow
@pytest.mark.parametrize(("stand_in", "blames"), [("Cos", ["reference"]), ("Exp", ["target", "target"])])
def test_targets_that_fail_in_one_way_point_at_the_reference(tmp_path, stand_in, blames):
    first = write_adapter(tmp_path / "first.py", SIN_IS_COS)
    second = write_adapter(tmp_path / "second.py", SIN_IS_COS.replace("Cos", stand_in))
    summary = run_json(
        "fuzz", "compiler", "--target", first, "--target", second, *FEW, "--out", tmp_path / "run"
    )
    assert [record_of(finding)["blames"] for finding in summary["findings"]] == blames
