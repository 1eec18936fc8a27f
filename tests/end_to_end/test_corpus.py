"""Fuzzing near the user's models."""

import numpy as np
import onnx
import pytest
from harness import generate
from onnx import numpy_helper
from support import SHARED, assert_refused, model_of, operators_of, run, run_json
from validity import is_valid

CHAIN = ["MatMul", "Softsign", "Hardmax"]


@pytest.fixture
def models(tmp_path):
    """A model that is too large to fuzz as it is, and has an operator that the reference lacks."""
    model = model_of(
        """g (float[N, 4000] x) => (float[N, 300] y) {
            a = com.example.Custom(x)
            b = MatMul(a, w)
            c = Softsign(b)
            y = Hardmax(c) }"""
    )
    model.opset_import.add(domain="com.example", version=1)
    model.graph.initializer.append(numpy_helper.from_array(np.eye(4000, 300, dtype=np.float32), "w"))
    (tmp_path / "models" / "nested").mkdir(parents=True)
    (tmp_path / "models" / "notes.txt").write_text("not a model")
    onnx.save(model, tmp_path / "models" / "nested" / "Mine.ONNX", format="protobuf")
    return tmp_path / "models"


def test_cases_hold_pieces_of_the_models(tmp_path, models):
    cases = generate(tmp_path / "cases", 60, 1, "--corpus", models)
    assert all(map(is_valid, cases))
    assert 15 <= sum(set(CHAIN) <= set(operators_of(case)) for case in cases) <= 45


def test_lemon_mutates_the_models(tmp_path, models):
    for case in generate(tmp_path / "cases", 10, 1, "--corpus", models, "--strategy", "lemon"):
        # A mutator may remove or replace any one layer, MatMul included.
        assert len(set(CHAIN) & set(operators_of(case))) >= 2


def test_lemon_keeps_what_it_would_not_draw_itself(tmp_path, models):
    options = ["--corpus", models, "--strategy", "lemon", "--exclude-ops", "MatMul,Softsign"]
    cases = generate(tmp_path / "cases", 10, 1, *options)
    # A mutator may still remove or replace one of the two.
    kept = [len({"MatMul", "Softsign"} & set(operators_of(case))) for case in cases]
    assert min(kept) >= 1
    assert kept.count(2) >= len(cases) / 2


def test_a_run_serves_as_the_corpus_of_the_next(tmp_path):
    run_json("fuzz", "compiler", "--cases", 30, "--seed", 1, "--ops", "Abs,Neg", "--out", tmp_path / "first")
    result = run(
        "fuzz", "compiler", "--cases", 30, "--corpus", tmp_path / "first", "--out", tmp_path / "next"
    )
    saved = len(list((tmp_path / "first" / "corpus").iterdir()))
    assert f"Drawing on {saved} of {saved} models" in result.stderr


def test_a_bad_corpus_is_refused_and_leaves_no_run(tmp_path, models):
    def fuzz(*options):
        return run("fuzz", "compiler", "--cases", 1, "--out", tmp_path / "run", *options)

    assert_refused(fuzz("--corpus", tmp_path / "absent"), "absent")
    assert_refused(fuzz("--corpus", models, "--strategy", "nnsmith"), "--corpus")
    onnx.save(model_of("g (string[2] x) => (string[2] y) { y = Identity(x) }"), tmp_path / "text.onnx")
    assert_refused(fuzz("--corpus", tmp_path / "text.onnx"), "text.onnx", "no model there")
    (models / "cut.onnx").write_bytes((models / "nested" / "Mine.ONNX").read_bytes()[:1000])
    assert_refused(fuzz("--corpus", models), "cut.onnx", "truncated")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_real_models_give_valid_cases(tmp_path):
    if not (SHARED / "data").exists():
        pytest.skip("the sample models are not beside this checkout")
    cases = generate(tmp_path / "cases", 200, 1, "--corpus", SHARED / "data", "--set", "corpus_chance=1")
    assert all(map(is_valid, cases))
