"""A model that has no single class for one input is refused."""

import shutil

import pytest
from labels_support import UNIT, configured, measure, text_table
from reviews_example import REVIEWS
from shapes_example import (
    IMAGES,
    MODEL,
    edited,
    fuzz,
    lone_model,
    refusal,
)
from support import assert_refused, run


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        {"id2label": {"0": "entailment", "1": "not_entailment"}},
        {"finetuning_task": "mrpc"},
        {"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"},
    ],
)
def test_a_model_of_pairs_is_refused(config, reader, tmp_path):
    model = configured(shutil.copytree(reader.parent, tmp_path / "model") / reader.name, **config)
    assert_refused(refusal(tmp_path / "run", model, REVIEWS), "sentence pairs")


def test_one_side_of_a_pair_is_not_fed_to_a_model_of_unknown_classes(reader, tmp_path):
    folder = shutil.copytree(reader.parent, tmp_path / "model", ignore=shutil.ignore_patterns("classes.txt"))
    data = text_table(tmp_path / "t.csv", ["text_a,text_b,label"], lambda text, y, i: (text, text[::-1], y))
    assert_refused(refusal(tmp_path / "run", folder / reader.name, data, "--text-column", "text_a"), "pairs")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "is_pair"),
    [("LABEL_0 LABEL_1", True), ("unrelated related", True), ("false true", True), ("fake true", False)],
)
def test_a_second_text_stops_a_model_that_may_read_both(names, is_pair, reader, tmp_path):
    model = shutil.copytree(reader.parent, tmp_path / "model") / reader.name
    model.with_name("classes.txt").write_text("\n".join(names.split()))
    data = text_table(tmp_path / "t.csv", ["text,reply,label"], lambda text, y, i: (text, text[::-1], y))
    if is_pair:
        assert_refused(refusal(tmp_path / "run", model, data), "sentence pairs", "'text', 'reply'")
        stated = ["--classes", model.with_name("classes.txt"), "--text-column", "text"]
        assert measure(model, data, *stated)[0] == 1
    else:
        assert measure(model, data)[0] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "cause"), [("multi_label_classification", "multi-label"), ("regression",) * 2]
)
def test_other_heads_are_refused_wherever_they_are_named(problem, cause, tmp_path):
    model = configured(lone_model(tmp_path), problem_type=problem)
    assert_refused(refusal(tmp_path / "run", model, IMAGES), cause)
    assert_refused(refusal(tmp_path / "run", MODEL, IMAGES, "--against", model), cause)
    finding = fuzz(tmp_path / "run", MODEL, IMAGES, *UNIT, cases=100)["findings"][0]["path"]
    result = run("replay", finding, "--model", model)
    assert (result.returncode, cause in result.stdout + result.stderr) == (2, True)


def test_a_sigmoid_for_each_class_is_multi_label(tmp_path):
    model = edited(tmp_path / "model.onnx", after="y = Sigmoid(logits)", outputs="float[N,5] y")
    assert_refused(refusal(tmp_path / "run", model, IMAGES), "multi-label")
    assert measure(configured(model, problem_type="single_label_classification"), IMAGES, *UNIT)[0] == 1


def test_a_sigmoid_beside_the_logits_is_multi_label(tmp_path):
    model = edited(
        tmp_path / "model.onnx", after="y = Sigmoid(logits)", outputs="float[N,5] logits, float[N,5] y"
    )
    assert_refused(refusal(tmp_path / "run", model, IMAGES), "multi-label")
