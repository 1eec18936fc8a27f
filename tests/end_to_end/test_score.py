"""`jostle score`: its figures, its gate and its reports."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import pytest
from labels_support import UNIT
from PIL import Image
from reviews_example import REVIEWS
from scoring_support import figures, many_shapes, score
from shapes_example import CLASSES, IMAGES, MODEL, edited, lone_model, shapes, with_weights
from support import assert_refused, run

# Where no pixel is bright, it gives its least likely class.
BLIND_IN_THE_DARK = """axes = Constant<value_ints = [1, 2, 3]>() top = ReduceMax(pixels, axes)
    flat = Flatten(top) least = Constant<value_float = 0.35>() dark = Less(flat, least)
    wrong = Neg(logits) y = Where(dark, wrong, logits)"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return many_shapes(tmp_path_factory.mktemp("shapes") / "shapes.npz")


def test_the_figures_are_the_models_and_depend_only_on_the_count_and_seed(data, tmp_path):
    card = score(tmp_path, MODEL, data, *UNIT, "--cases", 3000, "--jobs", 1)
    arrays = np.load(data)
    inputs = (arrays["x"].transpose(0, 3, 1, 2) / 255).astype("f4")
    right = onnxruntime.InferenceSession(MODEL).run(None, {"pixels": inputs})[0].argmax(1) == arrays["y"]
    assert (card["inputs"], card["cases"], card["clean"]["accuracy"]) == (240, 3000, right.mean())
    assert (card["verdict"], card["regressions"], "difference" in card) == ("pass", [], False)
    assert {each["strength"] for each in card["changes"]} == {1, 2, 3, 4, 5}
    assert all(each["low"] <= each["accuracy"] <= each["high"] for each in card["changes"])
    by_class = {each["name"]: each["clean"]["accuracy"] for each in card["classes"]}
    assert by_class == {name: right[arrays["y"] == number].mean() for number, name in enumerate(CLASSES)}
    assert figures(score(tmp_path, MODEL, data, *UNIT, "--cases", 3000, "--jobs", 3)) == figures(card)
    assert score(tmp_path, MODEL, data, *UNIT, "--cases", 3000, "--seed", 1)["mean"] != card["mean"]
    whole = score(tmp_path, MODEL, data, *UNIT)
    assert whole["mean"]["high"] - whole["mean"]["low"] < card["mean"]["high"] - card["mean"]["low"]
    assert whole["mean"]["accuracy"] == pytest.approx(
        np.mean([each["accuracy"] for each in whole["changes"]])
    )


def test_a_batch_that_is_fixed_or_mixes_its_rows_changes_nothing(data, tmp_path):
    fixed = edited(tmp_path / "fixed.onnx", inputs="float[7,3,32,32] pixels", outputs="float[7,5] logits")
    # Alone, an input gets twice its logits.
    mixing = "axes = Constant<value_ints = [0]>() all = ReduceSum(logits, axes) y = Add(logits, all)"
    mixed = edited(tmp_path / "mixed.onnx", after=mixing, outputs="float[N,5] y")
    plain, *others = (score(tmp_path, model, data, *UNIT, "--cases", 1000) for model in (MODEL, fixed, mixed))
    assert [figures(each) for each in others] == [figures(plain)] * 2


def test_a_copy_passes_and_a_weakness_is_named_in_every_report(data, tmp_path):
    same = score(tmp_path, lone_model(tmp_path), data, "--baseline", MODEL, "--cases", 2000)
    assert (same["verdict"], same["difference"]["mean"]["accuracy"]) == ("pass", 0)
    assert "would very likely have seen a loss" in run("report", "--format", "markdown", cwd=tmp_path).stdout
    weak = edited(tmp_path / "<weak>.onnx", after=BLIND_IN_THE_DARK, outputs="float[N,5] y")
    card = score(tmp_path, weak, data, "--baseline", MODEL, "--out", "out", status=1)
    assert "underexposure" in card["regressions"]
    assert {"clean", "jpeg", "overexposure"}.isdisjoint(card["regressions"])
    for own, theirs, difference in zip(
        *(each["changes"] for each in (card, card["baseline"], card["difference"])), strict=True
    ):
        assert difference["accuracy"] == pytest.approx(own["accuracy"] - theirs["accuracy"])
    suite = ElementTree.parse(tmp_path / "out" / "junit.xml")
    failed = {case.get("name").split(": ")[1] for case in suite.iterfind(".//testcase[failure]")}
    assert failed == {"verdict", *card["regressions"]}
    assert "Under underexposure, it loses" in (tmp_path / "out" / "summary.md").read_text()
    page = (tmp_path / "out" / "report.html").read_text()
    order = [
        page.index(text)
        for text in (card["date"], "Fail: ", "<h2>Models", "<h2>Accuracy against", "<polygon")
    ]
    assert (order == sorted(order), "<weak>" in page) == (True, False)
    assert score(tmp_path, weak, data, "--baseline", MODEL, "--margin", "90%")["verdict"] == "pass"
    assert score(tmp_path, MODEL, data, "--baseline", weak)["verdict"] == "pass"
    run("report", "out", *tmp_path.glob("jostle-runs/*"), "--out", "all.html", cwd=tmp_path, check=True)
    assert "3 of 4 scores pass" in (tmp_path / "all.html").read_text()


@pytest.mark.parametrize("factor", [0, np.nan])
def test_a_dead_model_fails_with_or_without_a_baseline(factor, data, tmp_path):
    dead = with_weights(tmp_path / "dead.onnx", lambda weights: weights * factor)
    card = score(tmp_path, dead, data, "--baseline", MODEL, "--cases", 1000, status=1)
    assert card["regressions"][:2] == ["clean", "mean"]
    if factor == 0:
        assert "no better than chance" in score(tmp_path, dead, data, "--cases", 1000, status=1)["said"]


def test_neither_a_rescaled_model_nor_a_misread_baseline_passes(data, tmp_path):
    scaling = "by = Constant<value_float = 255.0>() pixels = Div(x, by)"
    rescaled = edited(tmp_path / "rescaled.onnx", before=scaling, inputs="float[N,3,32,32] x")
    card = score(tmp_path, rescaled, data, "--baseline", MODEL, "--cases", 1000, status=1)
    assert any("preset raw" in caveat for caveat in card["caveats"])
    dead = with_weights(tmp_path / "dead.onnx", lambda weights: weights * 0)
    assert (
        "baseline's clean"
        in score(tmp_path, MODEL, data, "--baseline", dead, "--cases", 1000, status=4)["said"]
    )
    (tmp_path / "new").mkdir()
    swap = "order = Constant<value_ints = [1, 0, 2, 3, 4]>() y = Gather<axis = 1>(logits, order)"
    swapped = edited(tmp_path / "new" / "model.onnx", after=swap, outputs="float[N,5] y")
    swapped.with_name("classes.txt").write_text("\n".join([CLASSES[1], CLASSES[0], *CLASSES[2:]]))
    old = lone_model(tmp_path)
    assert_refused(run("score", swapped, "--data", IMAGES, "--baseline", old, cwd=tmp_path), "other classes")
    old.with_name("preprocessing.json").write_text('{"divide_by": 255}')
    assert_refused(run("score", swapped, "--data", IMAGES, "--baseline", old, cwd=tmp_path), "other classes")


def test_a_floor_is_for_the_clean_accuracy(data, tmp_path):
    arrays = dict(np.load(data))
    arrays["y"][:40] = (arrays["y"][:40] + 1) % 5
    np.savez(data := tmp_path / "wrong.npz", **arrays)
    assert score(tmp_path, MODEL, data, "--min-accuracy", 0.9, "--cases", 1000, status=1)["regressions"] == []
    assert score(tmp_path, MODEL, data, "--min-accuracy", "70%", "--cases", 1000)["min_accuracy"] == 0.7


def test_too_few_inputs_get_no_verdict_and_the_number_needed(data, tmp_path):
    few = score(tmp_path, MODEL, many_shapes(tmp_path / "few.npz", 12), *UNIT, "--out", "few", status=4)
    assert (few["verdict"], "about 30 images" in few["said"]) == ("inconclusive", True)
    assert ElementTree.parse(tmp_path / "few" / "junit.xml").getroot().get("errors") == "1"
    short = score(tmp_path, MODEL, data, "--baseline", MODEL, "--cases", 160, status=4)
    cases = short["said"].split("--cases ")[1].split()[0]
    assert (
        score(tmp_path, MODEL, data, "--baseline", MODEL, "--cases", cases)["inputs"]
        == short["inputs_needed"]
    )


def test_what_cannot_be_scored_is_refused(data, tmp_path):
    def refused(data, *options):
        return run("score", MODEL, "--data", data, *options, cwd=tmp_path)

    wider = edited(
        tmp_path / "wide.onnx", after="y = Concat<axis = 1>(logits, logits)", outputs="float[N,10] y"
    )
    assert_refused(refused(data, "--baseline", wider), "10 classes")
    reordered = lone_model(tmp_path)
    reordered.with_name("classes.txt").write_text("\n".join(reversed(CLASSES)))
    assert_refused(refused(data, "--baseline", reordered), "other classes")
    np.save(tmp_path / "bare.npy", shapes()[0])
    assert_refused(refused(tmp_path / "bare.npy", *UNIT), "no labels")
    assert_refused(refused(IMAGES, "--by", "site"), "no table")
    assert_refused(refused(data, "--margin", "-1"), "--margin")
    assert_refused(refused(data, "--set", "mutations=rotate"), "sensor-noise")
    assert not (tmp_path / "jostle-runs").exists()


def test_a_column_gives_groups_and_one_of_parts_keeps_training_rows_out(tmp_path):
    (tmp_path / "images").mkdir()
    rows = ["file,site,split,label"]
    for i, (pixels, label) in enumerate(zip(*shapes(), strict=True)):
        Image.fromarray(pixels).save(tmp_path / "images" / f"{i}.png")
        rows.append(
            f"{i}.png,{'north' if i % 2 else 'south'},{'val' if i % 3 else 'train'},{(label + i % 2) % 5}"
        )
    (tmp_path / "images" / "labels.csv").write_text("\n".join(rows))
    card = score(tmp_path, MODEL, "images", *UNIT, "--by", "Site", "--cases", 400)
    groups = {each["name"]: (each["clean"]["inputs"], each["clean"]["accuracy"]) for each in card["groups"]}
    assert groups == {"north": (20, 0), "south": (20, 1)}


def test_models_of_two_sizes_each_get_their_own_pixels(data, tmp_path):
    halving = "pixels = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(large)"
    large = edited(tmp_path / "large.onnx", before=halving, inputs="float[N,3,64,64] large")
    alone = [score(tmp_path, model, data, *UNIT, "--cases", 1000) for model in (large, MODEL)]
    result = run(
        "score", large, "--data", data, *UNIT, "--baseline", MODEL, "--cases", 1000, "--json", cwd=tmp_path
    )
    both = json.loads(result.stdout)
    assert [both["changes"], both["baseline"]["changes"]] == [each["changes"] for each in alone]


def test_texts_are_changed_alike_whatever_the_models_vocabulary(reader, tmp_path):
    card = score(tmp_path, reader, REVIEWS)
    kinds = {each["name"]: each for each in card["kinds"]}
    assert (card["clean"]["accuracy"], kinds["case"]["accuracy"]) == (1, 1)
    assert (kinds["typo"]["accuracy"] < 1, "look-alike" in kinds) == (True, False)
    assert 0 < kinds["synonym"]["inputs"] < card["inputs"]
    other = shutil.copytree(reader.parent, tmp_path / "other") / reader.name
    words = json.loads(other.with_name("tokenizer.json").read_text())
    words["model"]["vocab"] = {
        word.replace("e", "ee"): number for word, number in words["model"]["vocab"].items()
    }
    other.with_name("tokenizer.json").write_text(json.dumps(words))
    result = run("score", reader, "--data", REVIEWS, "--baseline", other, "--json", cwd=tmp_path)
    assert json.loads(result.stdout)["changes"] == card["changes"]
