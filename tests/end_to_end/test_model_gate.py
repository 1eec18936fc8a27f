"""A classifier's known findings: what `accept` keeps, and what a later run makes of it."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
from reviews_example import REVIEWS, write_classifier
from shapes_example import IMAGES, MODEL, SHAPES, edited, with_weights, write_flat
from support import lines_of, record_of, run, run_script

pytestmark = pytest.mark.slow

SETTLED = ["--classes", SHAPES / "classes.txt", "--preprocess", "unit"]


def night(out, model, *options, data=IMAGES, cases=300):
    budget = ["--cases", cases, "--seed", 1, "--jobs", 1, "--out", out, "--json"]
    result = run("fuzz", "model", model, "--data", data, *budget, *options)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout) | {"status": result.returncode}


def accept(folder, known):
    assert run("accept", folder, "--reason", "filed", "--known", known).returncode == 0
    return ["--known", known, "--fail-on-findings"]


def biased(path, bias):
    """The example's model, with this added to its scores."""
    nodes = f"b = Constant<value_floats = {[float(each) for each in bias]}>() y = Add(logits, b)"
    return edited(path, after=nodes, outputs="float[N,5] y")


def low_accuracy(summary):
    return [each for each in summary["findings"] if each["kind"] == "low-accuracy"]


def committed(known):
    return [known, *(file for file in known.with_suffix("").rglob("*") if file.is_file())]


@pytest.fixture(scope="module")
def accepted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    summary = night(folder / "run", MODEL, *SETTLED, cases=600)
    accept(folder / "run", folder / "known.toml")
    return folder / "known.toml", summary


def test_a_dead_model_fails_and_its_wrong_seeds_are_not_fixed(accepted, tmp_path):
    known, first = accepted
    dead = biased(tmp_path / "dead.onnx", [1e4, 0, 0, 0, 0])
    summary = night(tmp_path / "run", dead, *SETTLED, "--known", known, "--fail-on-findings", cases=50)
    (finding,) = low_accuracy(summary)
    assert (summary["status"], summary["seeds_broken"], "chance" in finding["title"]) == (1, 0, True)
    labels = {each["id"]: record_of(each)["label"] for each in first["findings"]}
    assert {labels[each["id"]] for each in summary["fixed"]} == {0}
    assert finding["title"] in Path(run("report", tmp_path / "run").stdout.strip()).read_text()
    assert low_accuracy(night(tmp_path / "alone", dead, *SETTLED, cases=10))

    lines = lines_of(run("replay", Path(first["findings"][0]["path"]).parent, "--model", dead, "--json"))
    assert {labels[Path(line["case"]).name] for line in lines if line["verdict"] == "pass"} == {0}


def test_a_significant_loss_of_accuracy_is_new_until_it_is_accepted(accepted, tmp_path):
    known = tmp_path / "known.toml"
    known.write_text(
        accepted[0].read_text().split("[[finding]]")[0]
        + "[[accuracy]]"
        + accepted[0].read_text().split("[[accuracy]]")[1]
    )
    gate = ["--known", known]
    one_lost, two_lost = (biased(tmp_path / f"{n}.onnx", [-1e4] * n + [0] * (5 - n)) for n in (1, 2))
    assert low_accuracy(night(tmp_path / "same", MODEL, *SETTLED, *gate, cases=10)) == []
    assert low_accuracy(night(tmp_path / "alone", one_lost, *SETTLED, cases=10)) == []
    (finding,) = low_accuracy(night(tmp_path / "a", one_lost, *SETTLED, *gate, cases=10))
    assert (finding["known"], "80.0% (48 of 60), below the accepted 100.0%" in finding["title"]) == (
        False,
        True,
    )
    # Only accepting the loss itself lowers the bar.
    accept(tmp_path / "alone", known)
    assert low_accuracy(night(tmp_path / "b", one_lost, *SETTLED, *gate, cases=10))
    accept(finding["path"], known)
    assert low_accuracy(night(tmp_path / "c", one_lost, *SETTLED, *gate, cases=10)) == []
    (worse,) = low_accuracy(night(tmp_path / "d", two_lost, *SETTLED, *gate, cases=10))
    assert not worse["known"]


def test_a_dead_model_fails_without_labels_too(tmp_path):
    write_flat(tmp_path / "flat")
    options = {"data": tmp_path / "flat", "cases": 1}
    night(tmp_path / "first", MODEL, *SETTLED, **options)
    gate = accept(tmp_path / "first", tmp_path / "known.toml")
    dead = biased(tmp_path / "dead.onnx", [1e4, 0, 0, 0, 0])
    assert night(tmp_path / "same", MODEL, *SETTLED, *gate, **options)["status"] == 0
    assert low_accuracy(night(tmp_path / "dead", dead, *SETTLED, *gate, **options))


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_dead_model_fails_on_either_side(has_labels, tmp_path):
    write_flat(tmp_path / "flat")
    options = {"data": IMAGES if has_labels else tmp_path / "flat", "cases": 5}
    dead = biased(tmp_path / "dead.onnx", [1e4, 0, 0, 0, 0])
    for name, first, second in (("a", MODEL, dead), ("b", dead, MODEL)):
        (finding,) = low_accuracy(night(tmp_path / name, first, "--against", second, *SETTLED, **options))
        assert finding["title"].startswith("--against dead.onnx") == (second == dead)


def test_each_model_is_held_to_its_own_accepted_accuracy(tmp_path):
    lossy = biased(tmp_path / "lossy.onnx", [-1e4, 0, 0, 0, 0])
    night(tmp_path / "first", MODEL, "--against", MODEL, *SETTLED, cases=5)
    gate = [*SETTLED, *accept(tmp_path / "first", known := tmp_path / "known.toml"), "--against", lossy]
    (finding,) = low_accuracy(night(tmp_path / "second", MODEL, *gate, cases=5))
    assert "--against lossy.onnx: Clean accuracy is 80.0%" in finding["title"]
    accept(finding["path"], known)
    assert low_accuracy(night(tmp_path / "third", MODEL, *gate, cases=5)) == []
    assert low_accuracy(night(tmp_path / "fourth", lossy, *gate, cases=5))


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_model_that_leaves_no_seed_is_a_finding_and_never_passes(has_labels, tmp_path):
    write_flat(tmp_path / "flat")
    data = IMAGES if has_labels else tmp_path / "flat"
    dead = with_weights(tmp_path / "dead.onnx", lambda weights: weights * 0)
    summary = night(tmp_path / "run", dead, *SETTLED, "--fail-on-findings", data=data)
    assert (summary["status"], summary["seeds"], len(low_accuracy(summary))) == (1, 0, 1)
    assert "low-accuracy" in Path(run("report", tmp_path / "run").stdout.strip()).read_text()
    gate = accept(tmp_path / "run", tmp_path / "known.toml")
    assert (
        run("fuzz", "model", dead, "--data", data, *SETTLED, *gate, "--out", tmp_path / "b").returncode == 4
    )


def test_a_cluster_holds_a_model_to_the_accepted_accuracy(accepted, tmp_path):
    lossy = biased(tmp_path / "lossy.onnx", [-1e4, 0, 0, 0, 0])
    assert low_accuracy(
        night(tmp_path / "run", lossy, *SETTLED, "--known", accepted[0], "--cluster", "local", cases=5)
    )


def test_a_model_that_gains_a_class_keeps_its_bar(accepted, tmp_path):
    nodes = "b = Constant<value_floats = [-1e4, 0.0, 0.0, 0.0, 0.0]>() z = Add(logits, b) "
    nodes += "p = Constant<value_ints = [0, 0, 0, 1]>() v = Constant<value_float = -1e4>() y = Pad(z, p, v)"
    wider = edited(tmp_path / "wider.onnx", after=nodes, outputs="float[N,6] y")
    (finding,) = low_accuracy(night(tmp_path / "run", wider, *SETTLED, "--known", accepted[0], cases=5))
    assert "below the accepted" in finding["title"]


def test_known_images_are_rebuilt_from_the_data(accepted, tmp_path):
    known, first = accepted
    assert {file.name for file in committed(known)} == {"known.toml", "finding.json", "patterns.json"}
    assert not any(str(SHAPES) in file.read_text() for file in committed(known))
    moved = shutil.copytree(IMAGES, tmp_path / "elsewhere")
    replay = ["replay", known.with_suffix(""), "--model", MODEL, "--json"]
    lines = lines_of(run(*replay, "--data", moved, *SETTLED))
    assert [line["verdict"] for line in lines] == ["wrong-result"] * len(first["findings"])
    assert run(*replay).returncode == 4


@pytest.mark.parametrize("method", ["mutate", "embedding"])
def test_known_texts_are_rebuilt_and_none_of_their_words_is_kept(tmp_path, method):
    model = write_classifier(tmp_path, "attention")
    options = ["--method", method]
    first = night(tmp_path / "first", model, *options, data=REVIEWS)
    gate = accept(tmp_path / "first", known := tmp_path / "known.toml")
    kept = " ".join(file.read_text() for file in committed(known))
    assert first["findings"]
    for finding in first["findings"]:
        assert Path(finding["path"], "seed.txt").read_text() not in kept
        for edit in record_of(finding)["edits"]:
            assert json.dumps(edit["before"], ensure_ascii=False) not in kept
            assert f"“{edit['before']}”" not in kept
    again = night(tmp_path / "again", model, *options, *gate, data=REVIEWS, cases=1)
    assert (again["fixed"], again["unseen"]) == ([], [])
    assert len(tomllib.loads(known.read_text())["finding"]) == len(first["findings"])


def test_a_script_that_cannot_find_its_model_exits_two(tmp_path):
    model = shutil.copy(MODEL, tmp_path)
    script = Path(night(tmp_path / "run", model, *SETTLED)["findings"][0]["path"], "repro.py")
    assert run_script(script).returncode == 1
    Path(model).write_text("damaged")
    assert run_script(script).returncode == 2
    Path(model).unlink()
    result = run_script(script)
    assert (result.returncode, "no such model" in result.stderr) == (2, True)
