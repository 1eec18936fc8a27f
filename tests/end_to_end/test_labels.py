"""Labels are read rightly, or the run stops and says what settles them."""

import csv
import json
import os
import shutil
import subprocess
import unicodedata
from pathlib import Path

import duckdb
import numpy as np
import pytest
from labels_support import UNIT, configured, image_table, measure, text_table
from PIL import Image
from reviews_example import CLASSES as SENTIMENTS
from reviews_example import REVIEWS, ROWS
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "column"),
    [
        (["file,label,fold", ",,-"], "label"),
        (["file,label,run", "path,class index,-"], "label"),
        (["Shapes,with labels", "file,label,run", "-,-,-"], "label"),
        (["file,shape,fold", ",,#"], "shape"),
        (["file,shape,predicted_label"], "shape"),
        (["Shapes, of May, second try", "file,label,run"], "label"),
        (["file,label,2024"], "label"),
        (["file,ClassId,label_quality"], "ClassId"),
        (["file,shape,labeler"], "shape"),
        (["file,weight_class,fold"], "weight_class"),
        (["file,id,split"], "id"),
    ],
)
def test_a_row_of_units_moves_no_column(head, column, tmp_path):
    accuracy, said = measure(MODEL, image_table(tmp_path, head, "{name},{y},{fold}"), *UNIT)
    assert accuracy == 1
    assert f"the images are in 'file', and the labels in '{column}'" in said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "row", "cause"),
    [
        (["file,label,run"], "{name},,{fold}", "'label' is empty"),
        (["file,run,label"], "{name},{fold},", "'label' is empty"),
        (["file,species,run"], "{name},,{fold}", "'species' is empty"),
        (["file,run,annotation"], "{name},{fold},", "'annotation' is empty"),
        (["file,label,2024"], "{name},,{fold}", "'label' is empty"),
        (["file,2024,species"], "{name},{fold},", "'species' is empty"),
        ([], "{name},,{fold}", "column 2 is empty"),
        (["file,species,run", "path,name,class"], "{name},{y},{fold}", "the header could be"),
        (["file,species,run", "path,name,label"], "{name},{y},{fold}", "the header could be"),
        (["file,bird species,run", "path,id,int"], "{name},{y},{fold}", "the header could be"),
        (["file,species,label_quality"], "{name},{y},{fold}", "several columns"),
        (["file,species,classroom"], "{name},{y},{fold}", "several columns"),
        (["file,weight_class,run"], "{name},{y},{fold}", "several columns"),
        (["file,label,label2"], "{name},{y},{fold}", "several columns"),
        (["file,fold"], "{name},{fold}", "no column of labels"),
        (["file,label"], "{name},circle,star", "multi-label"),
        (["file,label"], "{name},{y},{fold}", "multi-label"),
        (["file,label"], '{name},"{y},0"', "multi-label"),
        (["file;label", "picture 00.png;0"], "{name};{y},0", "multi-label"),
        (["file,label"], "{name},circle|star", "multi-label"),
        (["file,label,run", "str,int,class"], "{name},{y},{fold}", "'str,int,class'"),
        (["file,label", "", "picture 00.png,0"], "{name},{y}.5", "row 4"),
        (["file,a,b"], "{name},1,1", "multi-label"),
        (["file,label"], '{name},"circle, star"', "multi-label"),
        (["file,labels"], '{name},"[0, {y}]"', "multi-label"),
    ],
)
def test_a_doubtful_table_of_images_is_refused(head, row, cause, tmp_path):
    assert_refused(refusal(tmp_path / "run", MODEL, image_table(tmp_path / "data", head, row), *UNIT), cause)


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("file,shape,notes", "{name},{y},"),
        ("file,label", "{name},{y},a remark"),
    ],
)
def test_remarks_are_no_labels(head, row, tmp_path):
    assert measure(MODEL, image_table(tmp_path, [head], row), *UNIT)[0] == 1


@pytest.mark.parametrize(
    ("cold", "hot", "more"), [("0.0", "1.0", ""), ("False", "True", ""), ("0", "1", ",split")]
)
def test_a_column_for_each_class(cold, hot, more, tmp_path):
    rows = [
        ",".join([name, *(hot if each == y else cold for each in range(5))]) + (more and ",test")
        for name, y in zip(write_flat(tmp_path), shapes()[1], strict=True)
    ]
    (tmp_path / "labels.csv").write_text("\n".join([",".join(["file", *CLASSES]) + more, *rows]))
    assert measure(MODEL, tmp_path, *UNIT)[0] == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["labels.txt", "annotations.txt", "val.txt", "metadata.csv"])
def test_a_faulty_table_is_no_stray_file(name, tmp_path):
    data = tmp_path / "data"
    table = (image_table(data, [], "{name}\t{y}") / "labels.csv").rename(data / name)
    assert measure(MODEL, data, *UNIT)[0] == 1
    table.write_text(table.read_text() + "\t3")
    assert_refused(refusal(tmp_path / "run", MODEL, data, *UNIT), name, "--label-column")
    assert measure(MODEL, data, *UNIT, "--label-column", "none")[0] is None


def test_a_sample_submission_holds_no_labels(tmp_path):
    (image_table(tmp_path, ["id,label"], "{name},0") / "labels.csv").rename(
        tmp_path / "sample_submission.csv"
    )
    assert measure(MODEL, tmp_path, *UNIT)[0] is None


def test_a_table_that_is_turned_down_leaves_out_no_image(tmp_path):
    names = write_flat(tmp_path)
    rows = [f"{name},painter {i % 2},gallery {i % 3}" for i, name in enumerate(names[::2])]
    (tmp_path / "credits.csv").write_text("\n".join(["file,painter,gallery", *rows]))
    assert "does not list" not in measure(MODEL, tmp_path, *UNIT, "--label-column", "none")[1]


def test_a_synonym_may_be_the_name_of_another_class(tmp_path):
    synonyms = [f"{name}, {name} shape" for name in CLASSES]
    synonyms[0] = f"{CLASSES[0]}, {CLASSES[1]}"
    rows = [f'{name},"{synonyms[y]}"' for name, y in zip(write_flat(tmp_path), shapes()[1], strict=True)]
    (tmp_path / "labels.csv").write_text("\n".join(["file,label", *rows]))
    assert measure(MODEL, tmp_path, *UNIT)[0] == 1


def test_a_list_of_checksums_is_a_stray_file(tmp_path):
    names = write_flat(tmp_path)
    (tmp_path / "sums.txt").write_text("\n".join(f"{name}\t{i:x}f" for i, name in enumerate(names)))
    accuracy, said = measure(MODEL, tmp_path, *UNIT)
    assert (accuracy, "1 stray file" in said) == (None, True)


def test_a_row_that_fits_two_images_is_refused(tmp_path):
    data = image_table(tmp_path / "data", ["file,label"], "{name},{y}")
    (data / "labels.csv").write_text((data / "labels.csv").read_text().replace(".png", ""))
    Image.fromarray(shapes()[0][-1]).save(data / "picture 03.jpg")
    assert_refused(refusal(tmp_path / "run", MODEL, data, *UNIT), "row 5", "picture 03")


def test_accented_names_match_in_either_form(tmp_path):
    names = ["círculo", "carré", "triángulo", "Kreuzähnlich", "étoile"]
    for name, source in zip(names, CLASSES, strict=True):
        shutil.copytree(IMAGES / source, tmp_path / "data" / unicodedata.normalize("NFD", name.upper()))
    model = configured(lone_model(tmp_path), id2label=dict(enumerate(names)))
    assert measure(model, tmp_path / "data", *UNIT)[0] == 1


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


@pytest.mark.slow
@pytest.mark.parametrize(
    "head",
    [
        ["text,label,run", "text,,-"],
        ["text,label,run", ",,-"],
        ["text,mood,fold", ",-,"],
        ["text,label,run", "str,int,int"],
        ["text,mood,fold", "(free text),0/1,-"],
        ["text,label,2024"],
    ],
)
def test_a_row_of_units_above_texts(head, reader, tmp_path):
    accuracy, said = measure(
        reader, text_table(tmp_path / "t.csv", head, lambda text, y, i: (text, y, i % 2))
    )
    assert accuracy == 1
    assert f"the texts are in 'text', and the labels in '{head[0].split(',')[1]}'" in said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "row", "cause"),
    [
        (["text,label,run"], lambda text, y, i: (text, "", i % 2), "'label' is empty"),
        (["text,annotation,run"], lambda text, y, i: (text, "", i % 2), "'annotation' is empty"),
        (["text,mood"], lambda text, y, i: (text, "postive" if i == 5 else SENTIMENTS[y]), "row 7"),
        ([], lambda text, y, i: (text, "postive" if i == 5 else SENTIMENTS[y]), "row 6"),
        (["text,mood"], lambda text, y, i: (text, SENTIMENTS[y] if i % 3 else "neutral"), "'neutral'"),
        (["text,mood,seen"], lambda text, y, i: (text, y if i % 3 else 2, i % 2), "several columns"),
        (["text,stars"], lambda text, y, i: (text, 1 + i % 5), "--label-column"),
        (["text,score"], lambda text, y, i: (text, (i + 0.5) / 100), "regression"),
        (["text,label"], lambda text, y, i: (text + "\0" * (i == 3), y), "line 5 has a NUL"),
        (["text,stars,verified"], lambda text, y, i: (text, 1 + i % 5, i % 2), "'stars'"),
        (["text,label"], lambda text, y, i: (text, y * 0.7), "regression"),
        (["sentence1,sentence2,label"], lambda text, y, i: (text, text[::-1], y), "sentence pairs"),
        (["question,passage,label"], lambda text, y, i: (text, text[::-1], y), "sentence pairs"),
        (["text,label"], lambda text, y, i: (text, ["entailment", "neutral"][y]), "sentence pairs"),
    ],
)
def test_a_doubtful_table_of_texts_is_refused(head, row, cause, reader, tmp_path):
    assert_refused(refusal(tmp_path / "run", reader, text_table(tmp_path / "t.csv", head, row)), cause)


def test_a_title_is_no_header(reader, tmp_path):
    data = text_table(tmp_path / "t.csv", ["Sentiment", "text,mood"], lambda text, y, i: (text, y))
    assert "the labels in 'mood'" in measure(reader, data)[1]


def test_texts_may_have_no_labels(reader, tmp_path):
    dated = text_table(
        tmp_path / "a.csv", ["text,year,source"], lambda text, y, i: (text, 2020 + i % 5, "abc"[i % 3])
    )
    assert measure(reader, dated)[0] is None
    rated = text_table(tmp_path / "b.csv", ["text,stars"], lambda text, y, i: (text, 1 + i % 5))
    assert measure(reader, rated, "--label-column", "none")[0] is None


def test_lists_of_labels_in_json_are_refused(reader, tmp_path):
    (tmp_path / "t.jsonl").write_text(
        "\n".join(json.dumps({"text": text, "labels": [0, 1]}) for text, _ in ROWS)
    )
    assert_refused(refusal(tmp_path / "run", reader, tmp_path / "t.jsonl"), "row 1", "multi-label")


def parquet_of(path, columns):
    """`columns` is SQL over `text` and `y`, the label's number."""
    rows = "SELECT unnest(?) AS text, unnest(?) AS y"
    values = [[text for text, _ in ROWS], [SENTIMENTS.index(label) for _, label in ROWS]]
    duckdb.execute(f"COPY (SELECT {columns} FROM ({rows})) TO '{path}'", values)
    return path


@pytest.mark.parametrize(
    "columns",
    [
        "text, y AS label",
        "y = 1 AS label, text AS sentence",
        "text, [y] AS labels, [0.5, y] AS embedding, {'bytes': 'a'::BLOB} AS image",
    ],
)
def test_texts_in_parquet(columns, reader, tmp_path):
    assert measure(reader, parquet_of(tmp_path / "reviews [1].parquet", columns))[0] == 1


def test_labels_in_parquet_go_with_texts_by_their_order(reader, tmp_path):
    texts, labels = (parquet_of(tmp_path / f"{name}.parquet", name) for name in ("text", "y"))
    assert measure(reader, texts, "--labels", labels)[0] == 1


def test_faulty_parquet_is_refused(reader, tmp_path):
    data = parquet_of(tmp_path / "t.parquet", "text, [0, y] AS labels")
    assert_refused(refusal(tmp_path / "run", reader, data), "row 1", "multi-label")
    data.write_bytes(data.read_bytes()[:-20])
    assert_refused(refusal(tmp_path / "run", reader, data), "t.parquet: cannot be read as Parquet")


def test_a_single_score_is_that_of_its_one_name(tmp_path):
    (tmp_path / "model").mkdir()
    stars = "w = Constant<value = float[5,1] {-1, 0, 0, 0, 1}>() y = MatMul(logits, w)"
    model = edited(tmp_path / "model" / "model.onnx", after=stars, outputs="float[N,1] y")
    write_flat(tmp_path / "bare")
    assert_refused(refusal(tmp_path / "run", model, tmp_path / "bare", *UNIT), "regression", "--classes")
    configured(model, id2label={"0": "age"})
    assert_refused(refusal(tmp_path / "run", model, tmp_path / "bare", *UNIT), "regression", "--classes")
    for key, names in enumerate((("0", "1"), ("sound", "defect"))):
        for name, source in zip(names, (CLASSES[0], CLASSES[4]), strict=True):
            shutil.copytree(IMAGES / source, tmp_path / names[0] / "set" / name)
        configured(model, id2label={key: "defect"})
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
    assert "within 0.25 of the label" in measure(model, tmp_path / "0" / "set", *UNIT)[1]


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


def test_without_labels_the_crop_is_not_guessed(tmp_path):
    pixels = shapes()[0]
    for i in range(12):
        Image.fromarray(np.hstack([pixels[i], pixels[-1 - i], pixels[i]])).save(tmp_path / f"{i}.png")
    assert_refused(refusal(tmp_path / "run", MODEL, tmp_path, *UNIT), "--crop 1", "--crop 0")
    assert "crop 1 with resize cover" in measure(MODEL, tmp_path, *UNIT, "--crop", 1)[1]
    assert "crop 1 assumed" in measure(MODEL, IMAGES, *UNIT)[1]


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


@pytest.mark.slow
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
        "--json",
        "--data",
    ]
    summary, large = peak_mb(*start, tmp_path / name, "--out", tmp_path / "large")
    assert (summary["seeds"], summary["accuracy"]) == (100, 1)
    if len(rows) > 10_000:
        assert large < peak_mb(*start, REVIEWS, "--out", tmp_path / "small")[1] + 50
