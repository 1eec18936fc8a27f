"""Multi-label heads, regressions, and models of sentence pairs."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from labels_support import UNIT, configured, measure, text_table
from PIL import Image
from reviews_example import REVIEWS, ROWS, make_tokenizer
from scoring_support import channel_model, colours, score
from shapes_example import IMAGES, MODEL, edited, fuzz, lone_model, refusal
from support import assert_refused, model_of, record_of, run, run_script
from tokenizers.processors import TemplateProcessing

CHANNELS = ["red", "green", "blue"]


def colour_table(folder, header, cells):
    folder.mkdir()
    rows = [header]
    for i, (image, bright) in enumerate(zip(*colours(), strict=True)):
        Image.fromarray(image).save(folder / f"{i}.png")
        rows += [f"{i}.png,{each}" for each in cells(image[0, 0], bright)]
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


def names_of(bright):
    return [name for name, flag in zip(CHANNELS, bright, strict=True) if flag]


def assert_replayed(summary, model, data, folder):
    """By the run's copy, by its script, and by the copy that holds no data."""
    assert summary["findings"]
    assert ", 0 fixed, 0 not judged" in run("replay", summary["path"], "--model", model).stdout
    assert run_script(Path(summary["findings"][0]["path"]) / "repro.py").returncode == 1
    run("accept", summary["path"], "--reason", "a test", cwd=folder, check=True)
    again = run("replay", "jostle-known", "--model", model, "--data", data, cwd=folder)
    assert ", 0 fixed, 0 not judged" in again.stdout


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("file,red,green,blue", lambda _, bright: [",".join(map(str, bright))]),
        ("file,blue,green,red", lambda _, bright: [",".join(map(str, bright[::-1]))]),
        ("file,labels", lambda _, bright: [f'"{names_of(bright)}"']),
        ("file,labels", lambda _, bright: [" ".join(map(str, np.flatnonzero(bright))) or "[]"]),
        ("file,label", lambda _, bright: names_of(bright) or ["[]"]),
    ],
)
def test_several_labels_are_read_in_each_form(header, cells, tmp_path):
    config = {"problem_type": "multi_label_classification", "id2label": dict(enumerate(CHANNELS))}
    model = channel_model(tmp_path / "model", **config)
    assert measure(model, colour_table(tmp_path / "data", header, cells))[0] == 1


def test_a_multi_label_fault_is_a_label_that_crosses_its_threshold(tmp_path):
    model = channel_model(tmp_path / "model", "y = Sigmoid(logits)")
    data = colour_table(
        tmp_path / "data", "file,red,green,blue", lambda _, bright: [",".join(map(str, bright))]
    )
    summary = fuzz(tmp_path / "run", model, data, "--save-mutants", tmp_path / "set")
    for finding in summary["findings"]:
        seed, mutant = (
            np.load(Path(finding["path"]) / f"{name}.npy").mean((0, 2, 3)) > 0.5
            for name in ("seed", "mutant")
        )
        record = record_of(finding)
        assert (
            record["label"]
            == list(np.flatnonzero(seed))
            != list(np.flatnonzero(mutant))
            == record["predictions"][0]
        )
    assert_replayed(summary, model, data, tmp_path)
    assert measure(model, tmp_path / "set")[0] == 0
    assert fuzz(tmp_path / "pgd", model, data, "--method", "pgd", "--set", "linf=60")["findings"]
    card = score(tmp_path, model, data, "--trained-on", "none")
    kinds = {each["name"]: each["accuracy"] for each in card["kinds"]}
    assert (card["clean"]["accuracy"], kinds["turn"], kinds["underexposure"] < 0.5) == (1, 1, True)
    assert {each["name"] for each in card["classes"]} == set(CHANNELS)


def test_a_folder_tells_only_of_its_own_label(tmp_path):
    model = channel_model(tmp_path / "model", "y = Sigmoid(logits)", id2label=dict(enumerate(CHANNELS)))
    (tmp_path / "data" / "red").mkdir(parents=True)
    Image.new("RGB", (8, 8), (200, 200, 0)).save(tmp_path / "data" / "red" / "yellow.png")
    assert measure(model, tmp_path / "data")[0] == 1
    assert_refused(run("score", model, "--data", "data", cwd=tmp_path), "table")


@pytest.mark.parametrize(
    ("head", "width", "header", "cells", "cause"),
    [
        ("y = Sigmoid(logits)", 3, "red,green,blue", lambda _, bright: bright, "no 0 or 1 for 'blue'"),
        ("y = MatMul(mean, red)", 1, "redness", lambda colour, _: [colour[0] / 255], "'n/a' is not 1 number"),
    ],
)
def test_a_stray_cell_is_named_and_changes_no_task(head, width, header, cells, cause, tmp_path):
    model = channel_model(tmp_path / "model", head, width=width)
    data = colour_table(tmp_path / "data", f"file,{header}", lambda *row: [",".join(map(str, cells(*row)))])
    table = data / "labels.csv"
    table.write_text(table.read_text().rpartition(",")[0] + ",n/a")
    assert_refused(run("score", model, "--data", data, cwd=tmp_path), cause)


def test_a_regression_and_its_baseline_both_get_the_whole_image(tmp_path):
    model = channel_model(tmp_path / "model", "y = MatMul(mean, red)", width=1)
    model.with_name("preprocessing.json").write_text('{"divide_by": 255}')
    shares = np.linspace(0.1, 0.9, 100)
    bars = 255 * (np.arange(64) < 64 * shares[:, None])
    np.savez(tmp_path / "bars.npz", x=np.tile(bars[:, None, :, None], (1, 8, 1, 3)).astype("u1"), y=shares)
    card = score(tmp_path, model, "bars.npz", "--baseline", model, "--cases", 1000)
    assert (card["clean"]["accuracy"], card["baseline"]["clean"]["accuracy"]) == (1, 1)


def test_a_regression_is_wrong_past_its_tolerance(tmp_path):
    model = channel_model(tmp_path / "model", "y = MatMul(mean, red)", width=1)
    data = colour_table(tmp_path / "data", "file,redness", lambda colour, _: [colour[0] / 255])
    summary = fuzz(tmp_path / "run", model, data)
    tolerance = (colours()[0][:, 0, 0, 0] / 255).std() / 2
    for finding in summary["findings"]:
        red = np.load(Path(finding["path"]) / "mutant.npy")[0, 0].mean()
        assert record_of(finding)["tolerance"] == pytest.approx([tolerance])
        assert abs(red - record_of(finding)["label"][0]) > tolerance
    assert_replayed(summary, model, data, tmp_path)
    biased = channel_model(tmp_path / "biased", "r = MatMul(mean, red) y = Mul(r, r)", width=1)
    assert "clean" in score(tmp_path, biased, data, "--baseline", model, status=1)["regressions"]
    strict, lax = (
        score(tmp_path, model, data, "--tolerance", each)["mean"]["accuracy"] for each in (0.001, 0.3)
    )
    assert strict < 0.6 < 0.9 < lax
    assert "shift" not in {kind["name"] for kind in score(tmp_path, model, data)["kinds"]}
    graded = colour_table(tmp_path / "graded", "file,label", lambda _, bright: [bright.sum()])
    assert_refused(refusal(tmp_path / "other", model, graded), "--task regression")
    assert_refused(refusal(tmp_path / "other", model, data, "--method", "dlfuzz"), "for classifiers")


def test_a_regression_may_give_several_values_through_a_sigmoid(tmp_path):
    model = channel_model(tmp_path / "model", "y = Sigmoid(logits)", problem_type="regression")
    data = colour_table(
        tmp_path / "data",
        "file,r,g,b",
        lambda colour, _: [",".join(map(str, 1 / (1 + np.exp(10 - colour / 12.75))))],
    )
    assert measure(model, data, "--label-column", "r,g,b", "--tolerance", 1e-4)[0] == 1


def pair_model(folder):
    """It tells whether the second text has more tokens, which only the segments show."""
    folder.mkdir()
    tokenizer = make_tokenizer()
    tokenizer.post_processor = TemplateProcessing(single="$A:0", pair="$A:0 $B:1")
    tokenizer.save(str(folder / "tokenizer.json"))
    graph = """g (int64[N,T] input_ids, int64[N,T] attention_mask, int64[N,T] token_type_ids)
        => (float[N,2] y) <float[2,2] sides = {1, 0, 0, 1}, float[2,2] w = {1, 0, 0, 1},
        int64[1] last = {2}, int64[1] tokens = {1}>
        { v = Gather(sides, token_type_ids) m = Cast<to = 1>(attention_mask) mask = Unsqueeze(m, last)
          kept = Mul(v, mask) counts = ReduceSum<keepdims = 0>(kept, tokens) y = MatMul(counts, w) }"""
    onnx.save(model_of(graph), folder / "model.onnx")
    return folder / "model.onnx", lambda text: len(tokenizer.encode(text).ids)


def test_both_sides_of_a_pair_are_fed_and_edited(tmp_path):
    model, length = pair_model(tmp_path / "model")
    pairs = [(a, b) for (a, _), (b, _) in itertools.pairwise(ROWS) if length(a) != length(b)]
    rows = [{"hypothesis": b, "premise": a, "label": int(length(b) > length(a))} for a, b in pairs]
    (data := tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    summary = fuzz(tmp_path / "run", model, data, "--save-mutants", tmp_path / "set", cases=600)
    assert summary["accuracy"] == 1
    for finding in summary["findings"]:
        first, second = (Path(finding["path"]) / "mutant.txt").read_text().split("\n")
        assert length(first) != length(second)
        assert int(length(second) > length(first)) != record_of(finding)["label"]
    assert {record_of(finding)["label"] for finding in summary["findings"]} == {0, 1}
    assert_replayed(summary, model, data, tmp_path)
    assert measure(model, tmp_path / "set")[0] == 0
    assert score(tmp_path, model, data, "--trained-on", "none")["clean"]["accuracy"] == 1
    assert measure(model, data, "--text-column", "hypothesis,premise")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        {"id2label": {"0": "entailment", "1": "not_entailment"}},
        {"finetuning_task": "mrpc"},
        {"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"},
    ],
)
def test_a_model_of_pairs_is_not_fed_single_texts(config, reader, tmp_path):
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


@pytest.mark.parametrize(
    ("problem", "task"), [("multi_label_classification", "multi-label"), ("regression",) * 2]
)
def test_models_of_different_tasks_are_not_held_against_each_other(problem, task, tmp_path):
    model = configured(lone_model(tmp_path), problem_type=problem)
    assert_refused(refusal(tmp_path / "run", MODEL, IMAGES, "--against", model), task)
    finding = fuzz(tmp_path / "run", MODEL, IMAGES, *UNIT, cases=1000)["findings"][0]["path"]
    result = run("replay", finding, "--model", model)
    assert (result.returncode, task in result.stdout + result.stderr) == (2, True)


@pytest.mark.parametrize("outputs", ["float[N,5] y", "float[N,5] logits, float[N,5] y"])
def test_a_sigmoid_for_each_class_is_multi_label_unless_that_is_denied(outputs, tmp_path):
    model = edited(tmp_path / "model.onnx", after="y = Sigmoid(logits)", outputs=outputs)
    assert "multi-label" in measure(model, IMAGES, *UNIT)[1]
    assert "multi-label" not in measure(model, IMAGES, *UNIT, "--task", "classification")[1]
    assert measure(configured(model, problem_type="single_label_classification"), IMAGES, *UNIT)[0] == 1
