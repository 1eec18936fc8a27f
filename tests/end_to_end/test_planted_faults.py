"""Faults planted by tests/faulty_onnxruntime.cpp, each found, classified and reduced by the real binary."""

import os
from pathlib import Path

import numpy as np
import pytest
from harness import PROGRAMS
from support import SANITIZED, model_of, operators_of, record_of, run, run_json, run_script, write_case

FAULTY = [
    "--binary",
    PROGRAMS / "libfaulty-onnxruntime.so",
    "--set",
    "timeout_seconds=2",
    "--set",
    "memory_mb=700",
]


@pytest.fixture
def environment(real_library):
    return {**os.environ, "JOSTLE_REAL_ONNXRUNTIME": real_library}


def fuzz(folder, environment, operators, cases):
    options = [
        "--ops",
        f"Add,Mul,Neg,Relu,{operators}",
        "--cases",
        cases,
        "--seed",
        3,
        "--jobs",
        1,
        "--nodes",
        6,
    ]
    return run_json(
        "fuzz", "compiler", *FAULTY, *options, "--set", "swarm_chance=0", "--out", folder, env=environment
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("operator", "kind", "detail", "cases"),
    [
        ("Sin", "crash", "SIGSEGV", 40),
        ("Cos", "timeout", "no answer in 2 s", 12),
        ("Atan", "crash", "more than 700 MB", 12),
        ("Floor", "wrong-result", "expected", 100),
        ("Ceil", "wrong-shape", "expected", 100),
        ("Round", "wrong-type", "int8", 100),
        ("Sign", "error", "planted refusal", 100),
    ],
)
def test_a_planted_fault_is_one_reduced_finding(tmp_path, environment, operator, kind, detail, cases):
    summary = fuzz(tmp_path / "run", environment, operator, cases)
    # The real build underneath has faults of its own.
    (finding,) = [each for each in summary["findings"] if operator in record_of(each)["operators"]]
    folder = Path(finding["path"])
    assert finding["kind"] == kind
    assert detail in record_of(finding)["detail"] or (SANITIZED and operator == "Sin")  # It takes the signal.
    assert operators_of(folder / "case") == [operator]
    assert "0.0-faulty" in (folder / "report.md").read_text()
    assert run("replay", folder, *FAULTY, env=environment).returncode == 1
    # The real build is one in which the fault is fixed.
    assert run("replay", folder).returncode == 0
    assert run_script(folder / "repro.py").returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("refused", "options", "evidence"),
    [
        ("Loop", ["--ops", "Loop,Add,Neg,Identity"], "helper.make_graph(["),
        ("If", ["--ops", "If,Add,Neg,Identity"], "then_branch="),
        ("SequenceErase", ["--ops", "SequenceErase,Neg"], "make_tensor_sequence_value_info"),
        ("f0", ["--ops", "LeakyRelu,Softmax", "--set", "local_function_chance=1"], "helper.make_function("),
        ("again", ["--ops", "Neg", "--set", "symbolic_chance=1"], "the second run's"),
    ],
)
def test_a_fault_that_needs_structure_keeps_it(tmp_path, environment, refused, options, evidence):
    environment["JOSTLE_REFUSED"] = refused
    options += ["--cases", 150, "--seed", 1, "--jobs", 1, "--nodes", 4, "--out", tmp_path / "run"]
    summary = run_json("fuzz", "compiler", *FAULTY, *options, env=environment)
    folder = next(
        Path(each["path"]) for each in summary["findings"] if "planted" in record_of(each)["detail"]
    )
    # A refusal of the second run needs no node.
    assert operators_of(folder / "case") == ([] if refused == "again" else [refused])
    assert evidence in (folder / "repro.py").read_text()
    assert run("replay", folder, *FAULTY, env=environment).returncode == 1
    assert run("replay", folder).returncode == 0
    assert run_script(folder / "repro.py").returncode == 0


def test_two_faults_with_one_symptom_are_two_findings(tmp_path, environment):
    summary = fuzz(tmp_path / "run", environment, "Sin,Floor,Ceil", 150)
    assert {"Sin", "Floor", "Ceil"} <= {
        " ".join(record_of(each)["operators"]) for each in summary["findings"]
    }


def test_what_a_fresh_worker_does_not_repeat_is_flaky(tmp_path, environment):
    summary = fuzz(tmp_path / "run", environment, "Abs", 100)
    assert not [each for each in summary["findings"] if "Abs" in record_of(each)["operators"]]
    assert summary["skipped"]["flaky"] == len(list((tmp_path / "run" / "flaky").glob("*/model.onnx"))) > 0


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer keeps its own heap")
def test_what_fails_only_on_the_small_heap_is_no_finding(tmp_path, environment):
    summary = fuzz(tmp_path / "run", environment, "Sinh", 100)
    assert not [each for each in summary["findings"] if "Sinh" in record_of(each)["operators"]]
    assert summary["skipped"]["flaky"] > 0


def test_the_small_heap_hides_no_second_delete_and_batches_lose_no_case(tmp_path, environment):
    summary = fuzz(tmp_path / "run", environment, "Cosh", 150)
    (finding,) = (each for each in summary["findings"] if record_of(each)["operators"] == ["Cosh"])
    assert finding["kind"] == "crash"
    assert 0 < finding["count"] < summary["cases"] == 150 - sum(summary["skipped"].values())


def test_reduction_does_not_slip_to_another_fault(tmp_path, environment):
    graph = "g (float[4] x) => (float[4] y) { a = Floor(x)\n b = Sin(a)\n c = Sign(b)\n y = Ceil(c) }"
    case = write_case(tmp_path / "case", model_of(graph), np.arange(4, dtype=np.float32))
    assert run("reduce", case, "--out", tmp_path / "out", *FAULTY, env=environment).returncode == 0
    assert operators_of(tmp_path / "out") == ["Sin"]
