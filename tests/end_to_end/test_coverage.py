"""Code coverage, and the feedback that it gives."""

import json
import os
import shutil
import subprocess

import onnx
import pytest
from harness import PROGRAMS, generate
from support import CASES, assert_refused, model_of, run, run_json, write_case
from validity import digest

RELU_CLIP = CASES / "bugs" / "relu-clip-float64"


@pytest.mark.slow
def test_the_corpus_reaches_what_the_run_did(real_run):
    folder, summary = real_run
    report = run_json("coverage", "code", folder)
    assert report["cases"] == len(list((folder / "corpus").glob("*/model.onnx"))) > 500
    assert report["blocks"]["total"] == pytest.approx(summary["blocks"], rel=0.01)
    assert report["blocks"]["total"] > report["merged"]["total"] > 50_000
    assert report["blocks"]["kernels"] > report["blocks"]["optimizer"] > 9_000


def test_a_pass_is_listed_until_a_case_reaches_it():
    without = run_json("coverage", "code", CASES / "bugs" / "prelu-infinity")
    assert "FuseReluClip" in without["passes_never_reached"]
    assert "FuseReluClip" not in run_json("coverage", "code", RELU_CLIP)["passes_never_reached"]
    assert "  FuseReluClip\n" in run("coverage", "code", CASES / "bugs" / "prelu-infinity").stdout


def test_a_crash_counts_for_what_it_reached():
    report = run_json("coverage", "code", CASES / "bugs" / "mod-int-min-by-minus-one")
    assert report["outcomes"]["failed"] == 1
    assert report["blocks"]["kernels"] > 20


def test_a_model_with_an_operator_of_the_target_alone_is_run(tmp_path):
    model = model_of("g (float[2] x) => (float[2] y) { y = com.microsoft.Gelu(x) }")
    model.opset_import.add(domain="com.microsoft", version=1)
    onnx.save(model, tmp_path / "gelu.onnx")
    assert run_json("coverage", "code", tmp_path / "gelu.onnx")["outcomes"]["ran"] == 1


def test_a_bad_case_is_named_and_the_rest_are_measured(tmp_path):
    (tmp_path / "broken.onnx").write_text("no model")
    write_case(
        tmp_path / "text", model_of("g (optional(float[2]) x) => (bool y) { y = OptionalHasElement(x) }")
    )
    result = run("coverage", "code", "--json", tmp_path, RELU_CLIP)
    assert_refused(result, "broken.onnx")
    assert json.loads(result.stdout)["outcomes"] == {"ran": 0, "loaded_only": 1, "failed": 1, "unreadable": 1}
    assert_refused(run("coverage", "code", tmp_path / "text" / "test_data_set_0"), "no .onnx file")


@pytest.mark.slow
@pytest.mark.parametrize("varied", [[], ["--set", "settings_chance=1", "--set", "threads_chance=1"]])
def test_one_job_replays_with_feedback_on(tmp_path, varied):
    options = ["--cases", 400, "--seed", 5, "--jobs", 1, *varied]
    for name in ("first", "again"):
        run_json("fuzz", "compiler", *options, "--out", tmp_path / name)
    assert digest(tmp_path / "first" / "corpus") == digest(tmp_path / "again" / "corpus")


@pytest.mark.slow
def test_with_feedback_off_a_run_tries_the_cases_that_generate_writes(tmp_path):
    options = ["--cases", 120, "--seed", 5, "--set", "saved_chance=0", "--set", "avoid_known=false"]
    run_json("fuzz", "compiler", *options, "--jobs", 1, "--out", tmp_path / "run")
    generate(tmp_path / "cases", 120, 5)
    saved = {path.read_bytes() for path in (tmp_path / "run" / "corpus").glob("*/model.onnx")}
    assert len(saved) > 64
    assert saved <= {path.read_bytes() for path in (tmp_path / "cases").glob("*/model.onnx")}


@pytest.fixture
def environment(real_library):
    return {**os.environ, "JOSTLE_REAL_ONNXRUNTIME": real_library}


def test_a_stripped_build_is_measured_as_a_whole(tmp_path, environment):
    library = PROGRAMS / "libfaulty-onnxruntime.so"
    subprocess.run(["llvm-strip", library, "-o", tmp_path / "stripped.so"], check=True)
    case = CASES / "innocent" / "floor-at-boundary"
    named, stripped = (
        run_json("coverage", "code", case, "--binary", path, env=environment)
        for path in (library, tmp_path / "stripped.so")
    )
    assert (named["has_symbols"], stripped["has_symbols"]) == (True, False)
    assert named["blocks"]["total"] == stripped["blocks"]["total"] > 0


def test_a_build_with_source_coverage_gets_branches_by_file(tmp_path, environment):
    def source(*cases):
        library = PROGRAMS / "libprofiled-onnxruntime.so"
        return run_json("coverage", "code", *cases, "--binary", library, env=environment, cwd=tmp_path)[
            "source"
        ]

    plain, floor, crash = (
        CASES / "innocent" / name for name in ("equal-after-add", "floor-at-boundary", "sin-of-large-product")
    )
    one, more = source(plain), source(plain, floor, crash)
    assert 0 < one["branches"] < more["branches"] < more["in_binary"]
    assert [
        file["branches"] for file in more["files"] if file["path"].endswith("faulty_onnxruntime.cpp")
    ] == [more["branches"]]
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_build_that_cannot_be_watched_is_fuzzed_anyway(tmp_path, environment):
    library = shutil.copy(PROGRAMS / "libfaulty-onnxruntime.so", tmp_path / "bare.so")
    subprocess.run(["llvm-objcopy", "--strip-sections", library], check=True)
    options = ["--binary", library, "--ops", "Add", "--cases", 20, "--out", tmp_path / "run", "--json"]
    result = run("fuzz", "compiler", *options, env=environment)
    assert "without code coverage" in result.stderr
    assert json.loads(result.stdout)["cases"] > 15
    assert_refused(
        run("coverage", "code", RELU_CLIP, "--binary", library, env=environment), "cannot be measured"
    )
