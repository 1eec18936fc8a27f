"""A Python function from a batch to scores is a model, on the command line and from Python."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import jostle
import numpy as np
import onnxruntime
import pytest
import torch
from labels_support import UNIT
from PIL import Image
from reviews_example import CLASSES, REVIEWS, ROWS
from scoring_support import colours, figures, many_shapes, score
from shapes_example import IMAGES, MODEL, fuzz, outcome, refusal, shapes
from support import assert_refused, run, run_script

SHAPES_FUNCTION = f"""
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession({str(MODEL)!r})
def predict(images):
    assert (images.dtype, images.shape[1:]) == (np.uint8, (32, 32, 3))
    print("what it prints does no harm")
    return session.run(None, {{"pixels": images.transpose(0, 3, 1, 2).astype("f4") / 255}})[0]
def probabilities(images):
    odds = np.exp(predict(images).astype("f8"))
    return (odds / odds.sum(1, keepdims=True)).tolist()
import functools
wrapped = functools.partial(probabilities)
def classes(images):
    return predict(images).argmax(1)
def one_row(images):
    return predict(images)[:1]
def broken(images):
    raise KeyError("no such layer")
def ending(images):
    import os; os.abort()
"""


@pytest.fixture
def functions(tmp_path):
    (tmp_path / "model.py").write_text(SHAPES_FUNCTION)
    return tmp_path / "model.py"


def test_a_function_gets_the_score_of_the_model_inside_it(functions, tmp_path):
    data = many_shapes(tmp_path / "shapes.npz")
    expected = figures(score(tmp_path, MODEL, data, *UNIT, "--cases", 1500))
    assert figures(score(tmp_path, "model.py:wrapped", data, "--cases", 1500)) == expected
    for model, baseline in (("model.py:predict", MODEL), (MODEL, "model.py:predict")):
        card = score(
            tmp_path, model, data, "--baseline", baseline, "--cases", 1500, "--python", sys.executable, *UNIT
        )
        assert (figures(card), card["difference"]["mean"]["accuracy"]) == (expected, 0)


def test_a_function_is_fuzzed_resumed_and_replayed_only_when_named(functions, tmp_path):
    source, out = f"{functions}:predict", tmp_path / "run"
    summary = fuzz(out, source, IMAGES)
    assert run("fuzz", "model", "--resume", "--out", out, "--cases", 400).returncode == 0
    folder = Path(summary["findings"][0]["path"])
    assert run_script(folder / "repro.py", sys.executable, source).returncode == 1
    assert [
        run_script(folder / "repro.py", sys.executable, *other).returncode for other in ([], [MODEL])
    ] == [2, 2]
    unnamed = run("replay", folder)
    assert (unnamed.returncode, "only if you name it" in unnamed.stderr) == (2, True)
    for model in ([source], [MODEL, *UNIT]):
        assert ", 0 fixed, 0 not judged" in run("replay", out, "--model", *model).stdout


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("classes", [], "predict_proba"),
        ("one_row", [], "not one row of scores for each"),
        ("broken", [], "KeyError: 'no such layer' (model.py, line"),
        ("ending", [], "SIGABRT"),
        ("mistyped", [], "no such function"),
        ("predict", ["--criterion", "nc"], "neurons"),
        ("predict", ["--method", "dlfuzz"], "function"),
    ],
)
def test_what_a_function_cannot_do_is_named(name, options, cause, functions, tmp_path):
    assert_refused(refusal(tmp_path / "run", f"{functions}:{name}", IMAGES, *options), cause)


@pytest.mark.parametrize("name", ["net.keras", "net.H5", "net.tflite"])
def test_a_file_of_another_framework_is_shown_the_way(name, tmp_path):
    (tmp_path / name).write_bytes(b"PK\3\4")
    assert_refused(run("score", name, "--data", IMAGES, cwd=tmp_path), "def predict(", "model.py:predict")


def test_objects_of_this_process_are_models(functions, tmp_path):
    session = onnxruntime.InferenceSession(MODEL)

    def predict(images):
        return session.run(None, {"pixels": images.transpose(0, 3, 1, 2).astype("f4") / 255})[0]

    data = many_shapes(tmp_path / "shapes.npz")
    arrays = np.load(data)
    result = jostle.score(predict, (arrays["x"], arrays["y"]), cases=1500)
    assert figures(result.summary) == figures(score(tmp_path, MODEL, data, *UNIT, "--cases", 1500))
    assert (result.passed, result.clean.low < result.clean.accuracy) == (True, True)
    worse = jostle.score(lambda images: predict(images // 8), data, baseline=predict, cases=1500)
    assert (worse.passed, "mean" in worse.regressions) == (False, True)
    found = jostle.fuzz_model(predict, IMAGES, cases=300, seed=1, jobs=1, out=tmp_path / "own")
    assert outcome(found.summary) == outcome(fuzz(tmp_path / "run", f"{functions}:predict", IMAGES))


def test_a_module_gets_scaled_planes_and_is_left_in_its_mode():
    images, bright = colours()
    module = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Dropout(0.9))
    only_one = bright.sum(1) == 1
    data = (images[only_one], bright[only_one].argmax(1))
    assert jostle.score(module, data, preprocess="unit", cases=300).clean.accuracy == 1
    assert module.training
    labelled = jostle.score(module, (images, bright), preprocess="symmetric", task="multi-label", cases=500)
    assert labelled.clean.accuracy == 1


def test_a_few_odd_images_decide_neither_the_size_nor_the_channels(tmp_path):
    data = shutil.copytree(IMAGES, tmp_path / "data")
    for file in data.glob("circle/*"):
        Image.open(file).convert("L").resize((6, 4)).save(file)
    seen = set()

    def predict(images):
        seen.add(images.shape[1:])
        return np.ones((len(images), 5))

    jostle.score(predict, data, cases=100, trained_on="none")
    jostle.score(predict, (shapes()[0][..., 0], shapes()[1]), cases=100, channels="RGB")
    assert seen == {(32, 32, 3)}


def test_lists_of_labels_may_differ_in_length_and_classes_be_a_list():
    images, bright = colours()
    names = np.array(["red", "green", "blue"])
    data = (images, [list(names[each == 1]) for each in bright])
    result = jostle.score(lambda batch: batch.mean((1, 2)) / 255, data, classes=names, cases=500)
    assert (result.summary["task"], result.clean.accuracy) == ("multi-label", 1)


@pytest.mark.parametrize("form", [set, list, lambda names: np.array(names, "S")])
def test_lists_of_equally_many_names_are_labels(form):
    images, bright = colours()
    names, two = np.array(["red", "green", "blue"]), bright.sum(1) == 2
    data = (images[two], [form(list(names[each == 1])) for each in bright[two]])
    assert jostle.score(lambda batch: batch.mean((1, 2)) / 255, data, classes=names).clean.accuracy == 1


def test_a_modules_instance_is_shown_the_way(tmp_path):
    (tmp_path / "net.py").write_text("import torch\nmodel = torch.nn.Flatten()")
    assert_refused(run("score", "net.py:model", "--data", IMAGES, cwd=tmp_path), "name its class")


def test_a_function_of_texts_needs_no_tokenizer(tmp_path):
    known = {word: CLASSES.index(label) for text, label in ROWS for word in [max(text.split(), key=len)]}
    known |= {text: CLASSES.index(label) for text, label in ROWS}

    def predict(texts):
        return [0.1 + 0.8 * known.get(text, known.get(max(text.split(), key=len), 0)) for text in texts]

    texts, labels = [text for text, _ in ROWS], [CLASSES.index(label) for _, label in ROWS]
    for data in (REVIEWS, (texts, labels)):
        result = jostle.score(predict, data)
        assert (result.clean.accuracy, result.mean.accuracy < 1) == (1, True)
    record = jostle.fuzz_model(predict, REVIEWS, cases=200, out=tmp_path / "run").findings[0].record
    assert (record["seed_confidence"], record["label_confidence"]) == pytest.approx((0.9, 0.1))


def test_errors_and_interrupts_come_out_and_leave_no_process(tmp_path):
    calls = []

    def failing(images):
        calls.append(len(images))
        if len(calls) == 5:
            os.kill(os.getpid(), signal.SIGINT)
        return np.ones((len(images), 5))

    children = Path(f"/proc/self/task/{os.getpid()}/children")
    before = children.read_text()
    with pytest.raises(ZeroDivisionError):
        jostle.score(lambda _: 1 / 0, shapes())
    with pytest.raises(KeyboardInterrupt):
        jostle.score(failing, shapes())
    with pytest.raises(jostle.InputError, match="No such file"):
        jostle.score(failing, tmp_path / "missing")
    with pytest.raises(jostle.InputError, match="--colour"):
        jostle.score(failing, IMAGES, colour="red")
    assert children.read_text() == before


def test_a_config_that_lies_in_the_folder_runs_no_function(functions, tmp_path):
    (tmp_path / "jostle.toml").write_text(f"[score]\nbaseline = {json.dumps(f'{functions}:predict')}")
    assert_refused(run("score", MODEL, "--data", IMAGES, cwd=tmp_path), "can run code")
