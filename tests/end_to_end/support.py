"""Runs the real binary, and writes small cases for it."""

import json
import re
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import onnx
import onnx.parser
from harness import PROGRAMS, ROOT
from onnx import numpy_helper

CASES = ROOT / "tests" / "cases"
SHARED = ROOT.parent / "shared"
SANITIZED = PROGRAMS.parent.name == "sanitize"


def command(*arguments):
    return [PROGRAMS / "jostle", *map(str, arguments)]


def run(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=900, **options)


def run_json(*arguments, **options):
    result = run(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def assert_refused(result, *words):
    """Status 2, and one line on standard error that holds these words."""
    assert result.returncode == 2, result.stdout + result.stderr
    (line,) = result.stderr.splitlines()
    for word in words:
        assert str(word) in line


def model_of(graph, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {graph}')


def write_case(folder, model, *inputs):
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    for index, array in enumerate(inputs):
        onnx.save_tensor(numpy_helper.from_array(array), folder / "test_data_set_0" / f"input_{index}.pb")
    return folder


def write_adapter(path, change="pass", top=""):
    """ONNX Runtime behind an adapter. `change` may alter the `model` before it is compiled.

    It is judged as strictly as ONNX Runtime itself, so no slack hides a planted fault or a false alarm.
    """
    own = tomllib.loads((ROOT / "python/jostle/adapters/onnxruntime.toml").read_text())
    path.with_suffix(".toml").write_text(f"slack = 0\nunsupported = {json.dumps(own['unsupported'])}\n")
    path.write_text(
        f"""import os, sys, time, onnx, onnxruntime
{top}
def compile(path, optimize=True):
    model = onnx.load(path)
    operators = {{node.op_type: node for node in model.graph.node}}
    {change}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)

def run(session, inputs):
    return session.run(None, inputs)
"""
    )
    return path


def operators_of(case):
    return [node.op_type for node in onnx.load(Path(case) / "model.onnx").graph.node]


def record_of(finding):
    return json.loads((Path(finding["path"]) / "finding.json").read_text())


def run_script(script, python=sys.executable, *arguments):
    return subprocess.run([python, "-I", script, *arguments], capture_output=True, text=True, timeout=300)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start(*arguments, **options):
    return subprocess.Popen(
        command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def next_finding(process):
    for line in process.stderr:
        if found := re.search(r"found (\S+):", line):
            return found[1]
    raise AssertionError("the run ended with no finding")
