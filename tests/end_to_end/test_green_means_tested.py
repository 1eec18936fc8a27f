"""No `pass`, status 0 or green report stands for work that was not done."""

import json
from xml.etree import ElementTree

import library_support
import pytest
from faulty_support import save, write_faulty
from support import run, run_json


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


@pytest.mark.slow
def test_a_run_on_a_target_that_refuses_most_cases_fails(tmp_path):
    digit = "__import__('zlib').crc32(repr(inputs).encode()) % 10"
    refusal = f"if mode and {digit} < int(mode): raise NotImplementedError"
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_crash_is_not_fixed_by_a_build_whose_every_call_raises(tmp_path):
    def build(name, on_infinity, otherwise):
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").write_text(
            "import ctypes\nimport numpy as np\n"
            f"def same(x):\n    if np.isinf(x).any(): {on_infinity}\n    {otherwise}\n"
        )
        return tmp_path / name

    corpus = library_support.write_programs(tmp_path / "corpus", "y = mine.same(np.array([1.0, np.inf]))")
    first = build("first", "ctypes.string_at(0)", "return x + 0")
    library_support.fuzz(
        tmp_path / "run", "--corpus", corpus, "--cases", 1, name="mine", PYTHONPATH=str(first)
    )
    refusal = "raise RuntimeError('no')"
    for folder, status in (
        (first, 1),
        (build("mended", refusal, "return x + 0"), 0),
        (build("dead", refusal, refusal), 4),
    ):
        assert run("replay", tmp_path / "run", env=library_support.environment(folder)).returncode == status
    assert (
        run("replay", tmp_path / "run", "--device", "cuda", env=library_support.environment(first)).returncode
        == 2
    )


@pytest.mark.slow
def test_damage_to_the_heap_is_not_fixed_by_a_lucky_pass(tmp_path):
    source = """import os
def same(x):
    if {}:
        os.write(2, b"free(): invalid pointer\\n")
        os.abort()
    return x + 0
"""
    (tmp_path / "mine.py").write_text(source.format("True"))
    corpus = library_support.write_programs(tmp_path / "corpus", "y = mine.same(np.ones(2))")
    library_support.fuzz(
        tmp_path / "run", "--corpus", corpus, "--cases", 1, name="mine", PYTHONPATH=str(tmp_path)
    )
    # Twelve passes in a row have a chance of one in 130,000.
    (tmp_path / "mine.py").write_text(source.format("os.urandom(1)[0] < 160"))
    findings = [tmp_path / "run"] * 6
    result = run("replay", *findings, env=library_support.environment(tmp_path))
    assert "6 still failing" in result.stdout
