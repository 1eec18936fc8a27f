"""Mutants are saved only from data that may be trained on, and their sources grade no model."""

import json
import re
import shutil

import numpy as np
import pytest
from labels_support import UNIT, image_table
from scoring_support import many_shapes, score
from shapes_example import CLASSES, IMAGES, MODEL, NSGEN, fuzz, refusal, shapes
from support import assert_refused, run


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JOSTLE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def sources_in(folder):
    return [each["source"] for each in json.loads((folder / "sources.json").read_text())["mutants"]]


@pytest.mark.parametrize(
    "name",
    ["test", "val2017", "test_images", "dev/images", "mnist_test/images", "v1.0-test", "test_v2/images"],
)
def test_a_test_set_is_never_saved(name, tmp_path):
    data = shutil.copytree(IMAGES, tmp_path / "data" / name)
    assert_refused(refusal(tmp_path / "run", MODEL, data, "--save-mutants", "set"), "held out")
    fuzz(tmp_path / "run", MODEL, data)
    assert_refused(run("report", "run", "--save-mutants", "set"), "test or validation")
    assert not (tmp_path / "set").exists()


def test_a_name_counts_through_a_link_and_on_a_file_but_not_from_far_above(tmp_path):
    (tmp_path / "current").symlink_to(shutil.copytree(IMAGES, tmp_path / "test"))
    assert_refused(refusal(tmp_path / "run", MODEL, "current", "--save-mutants", "set"), "held out")
    data = shutil.copytree(IMAGES, tmp_path / "dev" / "project" / "images")
    for file in data.glob("square/*"):
        file.rename(file.with_name(f"shapes_val_{file.name}"))
    assert "left out" in fuzz(tmp_path / "run", MODEL, data, *NSGEN, "--save-mutants", "set")["said"]
    assert {source.split("/")[0] for source in sources_in(tmp_path / "set")} == set(CLASSES) - {"square"}


def test_of_data_with_parts_the_training_part_is_taken(tmp_path):
    pixels, labels = shapes()
    np.savez("parts.npz", x_train=pixels[::4], y_train=labels[::4], x_test=pixels[1::2], y_test=labels[1::2])
    assert fuzz(tmp_path / "run", MODEL, "parts.npz", "--save-mutants", "set")["seeds"] == 15
    assert sources_in(tmp_path / "set")
    assert score(tmp_path, MODEL, "parts.npz", "--cases", 200)["inputs"] == 30
    fuzz(tmp_path / "plain", MODEL, "parts.npz")
    assert_refused(run("report", "plain", "--save-mutants", "other"), "--split train")


@pytest.mark.parametrize(
    ("heading", "parts"),
    [
        ("split", "train train val test test"),
        ("fold", "Train Train dev dev dev"),
        ("is_valid", "False 0 True 1 1"),
        ("split", "train train test_id test_ood test_ood"),
        ("is_valid,split", "1,train 0,train 0,test 1,test 0,val"),
        ("is_test,is_val", "0,0 0,0 0,1 1,0 0,1"),
    ],
)
def test_held_out_rows_of_a_table_are_left_out(heading, parts, tmp_path):
    data = image_table(tmp_path / "data", [f"file,label,{heading}"], "{name},{y},part{fold}")
    table = (data / "labels.csv").read_text()
    (data / "labels.csv").write_text(re.sub(r"part(\d)", lambda fold: parts.split()[int(fold[1])], table))
    summary = fuzz(tmp_path / "run", MODEL, data, cases=1500)
    run("report", "run", "--save-mutants", "set", check=True)
    folds = {int(source[-6:-4]) % 5 for source in sources_in(tmp_path / "set")}
    assert (folds, len(sources_in(tmp_path / "set")) < summary["seeds_broken"]) == ({0, 1}, True)


def test_validation_rows_are_scored_if_the_test_rows_have_no_labels(tmp_path):
    data = image_table(tmp_path / "data", ["file,label,split"], "{name},{y},part{fold}")
    table = re.sub(r",\d,part[01]", ",,test", (data / "labels.csv").read_text())
    (data / "labels.csv").write_text(re.sub(r"part\d", "val", table))
    assert score(tmp_path, MODEL, data, "--cases", 300)["inputs"] == 36


def test_a_class_may_be_called_train(tmp_path):
    data = shutil.copytree(IMAGES, tmp_path / "test", ignore=shutil.ignore_patterns("*.txt"))
    (data / "square").rename(data / "train")
    rows = [
        f"{file.relative_to(data)},{CLASSES.index(file.parent.name.replace('train', 'square'))}"
        for file in data.glob("*/*")
    ]
    (data / "labels.csv").write_text("\n".join(["file,label", *rows]))
    assert score(tmp_path, MODEL, data, "--cases", 300)["inputs"] == 60


def test_the_sources_of_a_saved_set_grade_no_model(tmp_path, monkeypatch):
    fuzz(tmp_path / "run", MODEL, shutil.copytree(IMAGES, tmp_path / "images"), "--save-mutants", "set")
    in_another_form = many_shapes(tmp_path / "copy.npz")
    for data in ("images", in_another_form, "set"):
        result = run("score", MODEL, "--data", data, *UNIT)
        assert (result.returncode, result.stdout, "--trained-on none" in result.stderr) == (2, "", True)
    assert "saved for retraining" in run("replay", "run", "--model", MODEL).stdout
    assert score(tmp_path, MODEL, "images", "--trained-on", "none", "--cases", 300)["inputs"] == 60
    monkeypatch.setenv("JOSTLE_CACHE", str(tmp_path / "another machine"))
    assert "made from it" in run("score", MODEL, "--data", in_another_form, "--trained-on", "set").stderr
