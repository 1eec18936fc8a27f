"""Threads and settings of the session, and the bugs that need them or real sizes."""

import json
import shutil

import numpy as np
import onnx
import pytest
from harness import FAILURES, generate
from support import CASES, assert_refused, lines_of, model_of, run, run_script, write_case

LEVEL = "session.graph_optimization_level"
ARENA = "session.enable_cpu_mem_arena"
MISSED = sorted((CASES / "missed").iterdir())


def settings_of(case):
    entries = onnx.load(case / "model.onnx").metadata_props
    return {entry.key.removeprefix("jostle.set."): entry.value for entry in entries}


@pytest.mark.parametrize("case", MISSED, ids=lambda case: case.name)
def test_the_reference_alone_fails_a_reported_bug(case, tmp_path):
    copy = shutil.copytree(case, tmp_path / "case", ignore=shutil.ignore_patterns("output_*"))
    settings = json.loads((case / "meta.json").read_text()).get("settings", {})
    options = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    (line,) = lines_of(run("check", "--json", copy, *options))
    assert line["verdict"] in FAILURES
    assert "unoptimised" not in line["detail"]


def test_a_threaded_check_repeats_the_case(tmp_path):
    (tmp_path / "racy.py").write_text("""import itertools, onnxruntime
turns = itertools.count(1)
def compile(path, threads=1):
    return onnxruntime.InferenceSession(path), threads
def run(compiled, inputs):
    session, threads = compiled
    return [y + (threads > 1 and y.shape == (5,) and next(turns) % 5 == 0) for y in session.run(None, inputs)]
""")
    case = write_case(
        tmp_path / "case", model_of("g (float[5] x) => (float[5] y) { y = Abs(x) }"), np.ones(5, "f")
    )
    options = ["check", "--json", case, "--target", tmp_path / "racy.py"]
    assert lines_of(run(*options))[0]["verdict"] == "pass"
    (line,) = lines_of(run(*options, "--set", "threads=2"))
    assert line["verdict"] == "wrong-result"
    assert "not in every run" in line["detail"]


def test_cases_vary_only_the_settings_that_the_user_leaves(tmp_path):
    often = ["--set", "settings_chance=1", "--set", "large_chance=1", "--nodes", "2"]
    drawn = {key for case in generate(tmp_path / "free", 60, 1, *often) for key in settings_of(case)}
    assert {"threads", LEVEL, "session.execution_mode", ARENA} <= drawn
    fixed = generate(tmp_path / "fixed", 60, 1, *often, "--set", "threads=1", "--set", f"{LEVEL}=all")
    assert {key for case in fixed for key in settings_of(case)}.isdisjoint({"threads", LEVEL})


def with_settings(name, folder, settings):
    case = shutil.copytree(CASES / name, folder)
    model = onnx.load(case / "model.onnx")
    onnx.helper.set_model_props(model, {f"jostle.set.{key}": value for key, value in settings.items()})
    onnx.save(model, case / "model.onnx")
    return case


def test_a_case_carries_its_settings_and_the_users_win(tmp_path):
    case = with_settings("missed/fusedconv-sum-nchwc", tmp_path / "case", {LEVEL: "extended"})
    assert lines_of(run("check", "--json", case))[0]["verdict"] == "pass"
    assert lines_of(run("check", "--json", case, "--set", f"{LEVEL}=all"))[0]["verdict"] == "wrong-result"


def test_a_case_cannot_set_what_jostle_never_varies(tmp_path):
    written = tmp_path / "written.csv"
    settings = {"session.collect_node_memory_stats_to_file": str(written), "threads": "many"}
    case = with_settings("missed/fusedconv-sum-nchwc", tmp_path / "case", settings)
    assert lines_of(run("check", "--json", case))[0]["verdict"] == "wrong-result"
    assert not written.exists()


def test_a_bad_setting_is_refused():
    assert_refused(run("check", MISSED[0], "--set", f"{LEVEL}=most"), LEVEL)


@pytest.mark.slow
def test_a_reduced_race_names_only_the_setting_that_it_needs(tmp_path):
    case = with_settings("missed/scatternd-add-threads", tmp_path / "case", {"threads": "4", ARENA: "0"})
    # On a busy machine the threads may not meet.
    assert any(run("reduce", case, "--out", tmp_path / "small").returncode in (0, 1) for _ in range(5))
    assert json.loads((tmp_path / "small" / "finding.json").read_text())["needs_settings"] == {"threads": "4"}
    assert "`threads=4`" in (tmp_path / "small" / "report.md").read_text()
    assert any(run_script(tmp_path / "small" / "repro.py").returncode == 1 for _ in range(3))


@pytest.mark.slow
def test_a_race_under_the_users_threads_keeps_them_in_its_case(tmp_path):
    run(
        "reduce",
        CASES / "missed" / "scatternd-add-threads",
        "--set",
        "threads=4",
        "--out",
        tmp_path / "small",
    )
    assert settings_of(tmp_path / "small") == {"threads": "4"}
    assert "Severity: high" in (tmp_path / "small" / "report.md").read_text()
