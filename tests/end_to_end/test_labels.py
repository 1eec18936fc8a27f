"""Labels and tasks are read rightly, or the run stops and says what settles them."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from reviews_example import CLASSES as SENTIMENTS
from reviews_example import REVIEWS, ROWS, write_classifier
from shapes_example import (
    CLASSES,
    IMAGES,
    MODEL,
    edited,
    fuzz,
    lone_model,
    refusal,
    shapes,
    with_weights,
    write_flat,
)
from support import assert_refused, command, record_of, run

UNIT = ["--preprocess", "unit"]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return write_classifier(tmp_path_factory.mktemp("reader"), "GRU")


def measure(model, data, *options):
    """The accuracy, and what was said."""
    result = run("coverage", "neurons", model, "--data", data, "--json", *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout).get("accuracy"), result.stderr


def image_table(folder, head, row):
    names = write_flat(folder)
    rows = [
        row.format(name=name, y=y, fold=i % 5)
        for i, (name, y) in enumerate(zip(names, shapes()[1], strict=True))
    ]
    (folder / "labels.csv").write_text("\n".join([*head, *rows]))
    return folder


def text_table(path, head, row):
    with path.open("w", newline="") as file:
        rows = [row(text, SENTIMENTS.index(label), i) for i, (text, label) in enumerate(ROWS)]
        csv.writer(file).writerows([*(line.split(",") for line in head), *rows])
    return path


def configured(model, **config):
    model.with_name("config.json").write_text(json.dumps(config))
    return model


@pytest.mark.parametrize(
    ("head", "column"),
    [
        (["file,label,fold", ",,-"], "label"),
        (["file,label,run", "path,class index,-"], "label"),
        (["Shapes,with labels", "file,label,run", "-,-,-"], "label"),
        (["file,shape,fold", ",,#"], "shape"),
        (["file,shape,predicted_label"], "shape"),
    ],
)
def test_a_row_of_units_moves_no_column(head, column, tmp_path):
    accuracy, said = measure(MODEL, image_table(tmp_path, head, "{name},{y},{fold}"), *UNIT)
    assert accuracy == 1
    assert f"the images are in 'file', and the labels in '{column}'" in said


@pytest.mark.parametrize(
    ("head", "row", "cause"),
    [
        (["file,label,run"], "{name},,{fold}", "'label' is empty"),
        (["file,run,label"], "{name},{fold},", "'label' is empty"),
        (["file,fold"], "{name},{fold}", "no column of labels"),
        (["file,label,run", "str,int,class"], "{name},{y},{fold}", "'str,int,class'"),
        (["file,label", "", "picture 00.png,0"], "{name},{y}.5", "row 4"),
        (["file,a,b"], "{name},1,1", "multi-label"),
        (["file,label"], '{name},"circle, star"', "multi-label"),
        (["file,labels"], '{name},"[0, {y}]"', "multi-label"),
    ],
)
def test_a_doubtful_table_of_images_is_refused(head, row, cause, tmp_path):
    assert_refused(refusal(tmp_path / "run", MODEL, image_table(tmp_path / "data", head, row), *UNIT), cause)


def test_labels_of_an_array(tmp_path):
    pixels, labels = shapes()
    np.save(tmp_path / "x.npy", pixels)
    rows = [f"{i % 5},{y}" for i, y in enumerate(labels)]
    (tmp_path / "t.csv").write_text("\n".join(["run,label", "-,-", *rows]))
    assert measure(MODEL, tmp_path / "x.npy", "--labels", tmp_path / "t.csv", *UNIT)[0] == 1
    several = np.eye(5)[labels]
    several[6, 3] = 1
    np.save(tmp_path / "y.npy", several)
    assert_refused(refusal(tmp_path / "run", MODEL, tmp_path / "x.npy", *UNIT), "row 7", "multi-label")


@pytest.mark.parametrize(
    "head", [["text,label,run", "text,,-"], ["text,label,run", ",,-"], ["text,mood,fold", ",-,"]]
)
def test_a_row_of_units_above_texts(head, reader, tmp_path):
    accuracy, said = measure(
        reader, text_table(tmp_path / "t.csv", head, lambda text, y, i: (text, y, i % 2))
    )
    assert accuracy == 1
    assert f"the texts are in 'text', and the labels in '{head[0].split(',')[1]}'" in said


@pytest.mark.parametrize(
    ("head", "row", "cause"),
    [
        (["text,label,run"], lambda text, y, i: (text, "", i % 2), "'label' is empty"),
        (["text,label", "str,int"], lambda text, y, i: (text, y), "row 2: the label 'int'"),
        (["text,stars,verified"], lambda text, y, i: (text, 1 + i % 5, i % 2), "'stars'"),
        (["text,label"], lambda text, y, i: (text, y * 0.7), "regression"),
        (["sentence1,sentence2,label"], lambda text, y, i: (text, text[::-1], y), "sentence pairs"),
        (["question,passage,label"], lambda text, y, i: (text, text[::-1], y), "sentence pairs"),
        (["text,label"], lambda text, y, i: (text, ["entailment", "neutral"][y]), "sentence pairs"),
    ],
)
def test_a_doubtful_table_of_texts_is_refused(head, row, cause, reader, tmp_path):
    assert_refused(refusal(tmp_path / "run", reader, text_table(tmp_path / "t.csv", head, row)), cause)


def test_lists_of_labels_in_json_are_refused(reader, tmp_path):
    (tmp_path / "t.jsonl").write_text(
        "\n".join(json.dumps({"text": text, "labels": [0, 1]}) for text, _ in ROWS)
    )
    assert_refused(refusal(tmp_path / "run", reader, tmp_path / "t.jsonl"), "row 1", "multi-label")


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


def test_a_single_score_is_that_of_its_one_name(tmp_path):
    (tmp_path / "model").mkdir()
    stars = "w = Constant<value = float[5,1] {-1, 0, 0, 0, 1}>() y = MatMul(logits, w)"
    model = edited(tmp_path / "model" / "model.onnx", after=stars, outputs="float[N,1] y")
    write_flat(tmp_path / "bare")
    assert_refused(refusal(tmp_path / "run", model, tmp_path / "bare", *UNIT), "regression", "--classes")
    for names in (("0", "1"), ("sound", "defect")):
        for name, source in zip(names, (CLASSES[0], CLASSES[4]), strict=True):
            shutil.copytree(IMAGES / source, tmp_path / names[0] / "set" / name)
        configured(model, id2label={"0": "defect"})
        summary = fuzz(
            tmp_path / f"run-{names[0]}",
            model,
            tmp_path / names[0] / "set",
            *UNIT,
            "--method",
            "pgd",
            "--set",
            "linf=100",
            cases=600,
        )
        records = [record_of(each) for each in summary["findings"]]
        assert summary["accuracy"] == 1
        assert {Path(each["source"]).parent.name for each in records if each["label_name"] == "defect"} == {
            names[1]
        }
    configured(model, id2label={"0": "LABEL_0"})
    assert_refused(refusal(tmp_path / "run", model, tmp_path / "0" / "set", *UNIT), "regression")


@pytest.mark.parametrize(
    "names", [["4", "3", "0", "1", "2"], [-1, 1, 10, 2, 0.5], ["01", "02", "03", "04", "05"]]
)
def test_classes_that_are_called_by_numbers(names, tmp_path):
    for name, source in zip(names, CLASSES, strict=True):
        shutil.copytree(IMAGES / source, tmp_path / "data" / str(name))
    model = configured(lone_model(tmp_path), id2label=dict(enumerate(names)))
    assert measure(model, tmp_path / "data", *UNIT)[0] == 1


def test_numbers_that_fit_better_as_columns_stop_the_run(tmp_path):
    model = configured(lone_model(tmp_path), id2label=dict(enumerate("43012")))
    data = image_table(tmp_path / "data", ["file,label"], "{name},{y}")
    assert_refused(refusal(tmp_path / "run", model, data, *UNIT), "label_offset=0")
    assert measure(model, data, *UNIT, "--set", "label_offset=0")[0] == 1


@pytest.mark.parametrize(
    "names", [{"Stern": "star", "Kreuz": "cross"}, dict(zip("bacde", CLASSES, strict=True))]
)
def test_unknown_names_are_not_matched_to_the_predictions(names, tmp_path):
    for name, source in names.items():
        shutil.copytree(IMAGES / source, tmp_path / "data" / name)
    model = lone_model(tmp_path)
    assert_refused(refusal(tmp_path / "run", model, tmp_path / "data"), "--classes")
    assert measure(model, tmp_path / "data", *UNIT)[0] is None
    listed = {source: name for name, source in names.items()}
    (tmp_path / "own.txt").write_text("\n".join(listed.get(each, each) for each in CLASSES))
    assert measure(model, tmp_path / "data", "--classes", tmp_path / "own.txt")[0] == 1


def test_without_labels_the_scaling_is_not_guessed(tmp_path):
    write_flat(tmp_path / "data")
    assert_refused(refusal(tmp_path / "run", MODEL, tmp_path / "data"), "--preprocess")
    assert_refused(run("coverage", "neurons", MODEL, "--data", tmp_path / "data"), "--preprocess")
    blind = with_weights(tmp_path / "blind.onnx", lambda weights: weights * (weights.ndim == 1))
    assert "every preset gives the same classes" in measure(blind, tmp_path / "data")[1]


def test_an_extractors_scaling_is_not_guessed(tmp_path):
    wider = edited(
        tmp_path / "wider.onnx", after="y = Concat<axis = 1>(logits, logits)", outputs="float[N,10] y"
    )
    assert_refused(refusal(tmp_path / "run", MODEL, IMAGES, "--extractor", wider), "preprocessing.json")
    scale = "c = Constant<value_float = 255.0>() pixels = Div(x, c)"
    raw = edited(tmp_path / "raw.onnx", scale, inputs="float[N,3,32,32] x")
    own, other = (
        fuzz(tmp_path / name, MODEL, IMAGES, *UNIT, *options)["naturalness"]["inception_score"]
        for name, options in (("own", []), ("other", ["--extractor", raw]))
    )
    assert other == pytest.approx(own, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.webp", "WEBP"), ("a.TIF", "TIFF"), ("a.gif", "GIF"), ("a", "BMP"), ("a.dat", "WEBP")],
)
def test_an_image_that_cannot_be_read_is_no_stray_file(name, kind, tmp_path):
    data = shutil.copytree(IMAGES, tmp_path / "data")
    image = Image.open(min((data / "star").iterdir()))
    image.save(data / "star" / name, kind)
    assert_refused(refusal(tmp_path / "run", MODEL, data), f"star/{name}", "JPEG or PNG")
    image.save(data / "star" / "a.png")
    assert "61 of 61 images" in measure(MODEL, data, *UNIT)[1]


def test_scores_that_are_nan_are_never_right(tmp_path):
    model = with_weights(tmp_path / "nan.onnx", lambda weights: weights * np.nan)
    assert_refused(refusal(tmp_path / "run", model, IMAGES), "NaN for every one of 60 images")
    # NaN wherever the first class leads, which is the class that argmax would take it for.
    first = "w = Constant<value = float[5,1] {1, 0, 0, 0, 0}>() p = Softmax(logits) c = MatMul(p, w) "
    first += "h = Constant<value_float = 0.5>() d = Sub(h, c) r = Sqrt(d) y = Add(logits, r)"
    model = edited(tmp_path / "some.onnx", after=first, outputs="float[N,5] y")
    assert measure(model, IMAGES, *UNIT)[0] == 0.8


def peak_mb(*arguments):
    """Of the largest process."""
    with subprocess.Popen(command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        summary = json.loads(process.stdout.read())
        return summary, os.wait4(process.pid, 0)[2].ru_maxrss / 1024


@pytest.mark.parametrize(("name", "encoding"), [("t.csv", "utf-8"), ("t.csv", "utf-16"), ("t.json", "utf-8")])
def test_a_large_table_is_read_in_pieces(name, encoding, reader, tmp_path):
    """Sorted by label, and with characters and line ends that pieces may cut."""
    copies = 60_000 // len(ROWS) if encoding == "utf-8" and name == "t.csv" else 6000 // len(ROWS)
    rows = sorted(
        ([text.replace(" ", "\r\n", 1), label, "é😀" * 170] for text, label in ROWS), key=lambda row: row[1]
    )
    rows = [row for row in rows for _ in range(copies)]
    with (tmp_path / name).open("w", newline="", encoding=encoding) as file:
        if name == "t.csv":
            csv.writer(file).writerows([("text", "label", "id"), *rows])
        else:
            json.dump(
                [dict(zip(("text", "label", "id"), row, strict=True)) for row in rows],
                file,
                ensure_ascii=False,
            )
    start = [
        "fuzz",
        "model",
        reader,
        "--cases",
        8,
        "--set",
        "seeds=100",
        "--set",
        "profile_size=50",
        "--json",
        "--data",
    ]
    summary, large = peak_mb(*start, tmp_path / name, "--out", tmp_path / "large")
    assert (summary["seeds"], summary["accuracy"]) == (100, 1)
    if len(rows) > 10_000:
        assert large < peak_mb(*start, REVIEWS, "--out", tmp_path / "small")[1] + 50
