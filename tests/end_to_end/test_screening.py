"""An adapter's cheap way only nominates, and its stock way decides."""

import json
from pathlib import Path

import pytest
from support import run, run_json, run_script, write_adapter

FAULT = """print(int(screen), end="", file=open({log!r}, "a"))
    for node in model.graph.node:
        if node.op_type == "Sin" and ({when}): node.op_type = 'Cos'"""


def fuzz(folder, when, *options):
    """The summary, and for each compilation whether it was screened."""
    adapter = write_adapter(folder / "mine.py", FAULT.format(log=str(folder / "ways"), when=when))
    adapter.write_text(adapter.read_text().replace("optimize=True)", "optimize=True, screen=False)"))
    given = [
        "--target",
        adapter,
        "--ops",
        "Sin,Neg,Abs",
        "--nodes",
        3,
        "--cases",
        60,
        "--seed",
        1,
        "--jobs",
        1,
    ]
    summary = run_json("fuzz", "compiler", *given, *options, "--out", folder / "run")
    return summary, (folder / "ways").read_text()


def test_a_fault_of_the_cheap_way_alone_is_no_finding(tmp_path):
    summary, ways = fuzz(tmp_path, "screen")
    assert (summary["findings"], "flaky" in summary["skipped"], "1" in ways) == ([], False, True)


@pytest.mark.parametrize("when", ["True", "not screen"])
def test_a_fault_of_the_stock_way_is_found_and_reduced(tmp_path, when):
    summary, ways = fuzz(tmp_path, when, "--set", "screen_chance=0.7")
    (finding,) = summary["findings"]
    assert finding["title"].startswith("Sin gives a wrong result")
    assert ways.count("1") > ways.count("0") or when != "True"
    script = Path(finding["path"], "repro.py")
    assert "screen=True" not in script.read_text()
    assert "is wrong" in run_script(script).stdout


def test_screening_can_be_turned_off(tmp_path):
    summary, ways = fuzz(tmp_path, "True", "--set", "screen_chance=0")
    assert (len(summary["findings"]), "1" in ways) == (1, False)


def test_what_proved_only_slow_is_seldom_waited_out_again(tmp_path):
    (tmp_path / "slow.py").write_text(
        f"""import time, onnx.reference
def compile(path, screen=False):
    if any(node.op_type == "Sin" for node in onnx.load(path).graph.node):
        time.sleep(0.6)
        print(file=open({str(tmp_path / "waits")!r}, "a"))
    return onnx.reference.ReferenceEvaluator(path)
def run(compiled, inputs):
    return compiled.run(None, inputs)
"""
    )
    options = ["--ops", "Sin,Relu", "--nodes", 1, "--cases", 20, "--seed", 1, "--jobs", 1]
    options += ["--set", "timeout_seconds=1", "--set", "reduce_attempts=0", "--out", tmp_path / "run"]
    summary = json.loads(run("fuzz", "compiler", "--json", "--target", tmp_path / "slow.py", *options).stdout)
    assert not summary["findings"]
    assert 0 < len((tmp_path / "waits").read_text()) < summary["skipped"]["inconclusive"]
