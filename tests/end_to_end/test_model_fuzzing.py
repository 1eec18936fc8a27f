"""`fuzz model` on real ONNX Runtime: the methods, the kinds of model, and what comes of a run."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers import float16
from PIL import Image
from shapes_example import (
    IMAGES,
    MODEL,
    NSGEN,
    assert_real,
    edited,
    fuzz,
    outcome,
    refusal,
    shapes,
    with_weights,
)
from support import (
    SHARED,
    assert_refused,
    command,
    lines_of,
    record_of,
    run,
    run_json,
    run_script,
    wait_until,
)

CRITERIA = ["nc", "KMNC", "nbc", "snac", "tknc", "tknp", "cc", "lsc", "dsc", "mdsc", "cac", "Nlc"]


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    folder = tmp_path_factory.mktemp("usual") / "run"
    return folder, fuzz(folder, MODEL, IMAGES, cases=6000)


@pytest.fixture(scope="module")
def coarse(tmp_path_factory):
    """A copy with weights of few bits."""
    return with_weights(tmp_path_factory.mktemp("coarse") / "coarse.onnx", lambda w: np.round(w * 24) / 24)


def test_findings_are_real_small_and_complete(usual):
    summary = usual[1]
    assert summary["cases"] + sum(summary["skipped"].values()) == 6000
    assert summary["seeds_broken"] == len({each["id"] for each in summary["findings"]}) > 12
    assert 0 < summary["coverage"] < 1
    assert summary["naturalness"]["extractor"].startswith("model.onnx")
    assert_real(summary, MODEL)
    for finding in summary["findings"]:
        folder = Path(finding["path"])
        assert re.fullmatch(r".+: (\w+) → (?!\1)\w+", finding["title"])
        assert finding["title"] == record_of(finding)["title"]
        pixels = np.array(Image.open(folder / "mutant.png"))
        assert np.array_equal(
            np.load(folder / "mutant.npy"), pixels.transpose(2, 0, 1)[None] / np.float32(255)
        )
    assert np.median([len(record_of(each)["steps"]) for each in summary["findings"]]) == 1


def test_shrinking_makes_mutants_smaller(tmp_path):
    # One batch, so that both runs start from the same faults.
    sizes = [
        {each["id"]: record_of(each)["l2"] for each in summary["findings"]}
        for summary in (
            fuzz(tmp_path / flag, MODEL, IMAGES, "--set", f"shrink={flag}", *NSGEN, cases=32)
            for flag in ("no", "yes")
        )
    ]
    assert sizes[0].keys() == sizes[1].keys()
    assert sum(sizes[1].values()) < 0.9 * sum(sizes[0].values())


def test_a_run_replays_from_its_seed(usual, tmp_path):
    assert outcome(fuzz(tmp_path / "run", MODEL, IMAGES, cases=6000)) == outcome(usual[1])


@pytest.mark.slow
@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_criterion_guides(criterion, tmp_path):
    # With two sections, a few hundred inputs fill CAC's tables.
    options = ["--set", "k=2"] if criterion == "cac" else []
    summary = fuzz(tmp_path / "run", MODEL, IMAGES, "--criterion", criterion, *options, cases=600)
    assert summary["criterion"] == criterion.lower()
    assert summary["accepted"] > 0
    assert summary["coverage"] > 0
    assert_real(summary, MODEL)


def test_the_controls_accept_what_they_say(tmp_path):
    shares = {}
    for name in ("none", "all", "random"):
        chance = ["--set", "accept_chance=0.3"] if name == "random" else []
        summary = fuzz(tmp_path / name, MODEL, IMAGES, "--criterion", name, *chance, cases=6000)
        shares[name] = summary["accepted"] / summary["mutants"]
    assert shares == {"none": 0, "all": 1, "random": pytest.approx(0.3, abs=0.06)}


@pytest.mark.slow
@pytest.mark.parametrize("strategies", ["0", "1", "2", "3", "4", "1,2,3,4"])
def test_dlfuzz_with_each_strategy(strategies, tmp_path):
    options = ["--method", "dlfuzz", "--set", f"strategies={strategies}", "--set", "step_size=3"]
    assert_real(fuzz(tmp_path / "run", MODEL, IMAGES, *options), MODEL)


def test_one_lap_takes_each_seed_once_and_ends_the_run(tmp_path):
    options = ["--set", "laps=1", "--set", "shrink=false", "--set", "max_distance=0", "--set", "step_size=3"]
    summary = fuzz(tmp_path / "run", MODEL, IMAGES, "--method", "dlfuzz", *options, cases=10**6)
    assert summary["cases"] == summary["mutants"] == 60 * 3


def change_of(finding):
    seed, mutant = (np.array(Image.open(Path(finding["path"]) / name)) for name in ("seed.png", "mutant.png"))
    return mutant.astype(int) - seed


@pytest.mark.slow
@pytest.mark.parametrize("constraint", ["light", "occlusion", "blackout"])
def test_deepxplore_keeps_to_its_constraint(constraint, coarse, tmp_path):
    options = [f"constraint={constraint}", "light_gain=20", "patch=16"]
    summary = fuzz(
        tmp_path / "run", MODEL, IMAGES, "--method", "deepxplore", "--against", coarse,
        *(word for option in options for word in ("--set", option)), cases=2000,
    )  # fmt: skip
    assert {each["kind"] for each in summary["findings"]} == {"disagreement"}
    for finding in summary["findings"]:
        change = change_of(finding)
        if constraint == "occlusion":
            assert not change[16:].any()
            assert not change[:, 16:].any()
        elif constraint == "blackout":
            assert change.max() <= 0
        else:
            assert change.max() * change.min() >= 0
    assert run_script(Path(summary["findings"][0]["path"]) / "repro.py").returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize("method", ["mutate", "tensorfuzz"])
def test_a_quantised_copy_disagrees_in_onnx_runtime(method, tmp_path):
    rounding = (
        """s = Constant<value_float = 0.2>() q = QuantizeLinear(x, s) pixels = DequantizeLinear(q, s)"""
    )
    copy = edited(tmp_path / "int8.onnx", rounding, inputs="float[N,3,32,32] x")
    summary = fuzz(tmp_path / "run", MODEL, IMAGES, "--against", copy, "--method", method, cases=6000)
    assert summary["findings"]
    for finding in summary["findings"][:3]:
        result = run_script(Path(finding["path"]) / "repro.py")
        label = record_of(finding)["label"]
        assert (result.returncode, f"seed [{label}, {label}]" in result.stdout) == (1, True)
    assert run("replay", tmp_path / "run").returncode == 1
    assert run("replay", tmp_path / "run", "--against", MODEL).returncode == 0


def test_tensorfuzz_finds_a_planted_nan(tmp_path):
    # The logarithm of the darkest value is finite until noise clips one to black.
    planted = """flat = Flatten(pixels) axes = Constant<value_ints = [1]>() low = ReduceMin(flat, axes)
                 l = Log(low) zero = Sub(l, l) y = Add(logits, zero)"""
    model = edited(tmp_path / "nan.onnx", after=planted, outputs="float[N,5] y")
    summary = fuzz(tmp_path / "run", model, IMAGES, "--method", "tensorfuzz", "--set", "objective=non-finite")
    assert {each["kind"] for each in summary["findings"]} == {"non-finite"}
    script = Path(summary["findings"][0]["path"]) / "repro.py"
    assert run_script(script).returncode == 1
    assert subprocess.run([sys.executable, script, MODEL], capture_output=True).returncode == 0


def as_float16(path):
    model = onnx.load(MODEL)
    for weights in model.graph.initializer:
        weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights).astype("f2"), weights.name))
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    onnx.save(model, path)
    return path


SHAPE = "s = Constant<value_ints = [{}]>() "
MODELS = {
    "channels last": lambda path: edited(
        path, "pixels = Transpose<perm = [0, 3, 1, 2]>(x)", inputs="float[N,32,32,3] x"
    ),
    "open size": lambda path: edited(path, inputs="float[N,C,H,W] pixels"),
    "fixed batch": lambda path: edited(
        path,
        SHAPE.format("1, 3, 32, 32") + "pixels = Reshape(x, s)",
        "y = Softmax(logits)",
        "float[1,3072] x",
        "float[1,5] y",
    ),
    "no batches": lambda path: edited(
        path,
        after=SHAPE.format("5") + "y = Reshape(logits, s)",
        inputs="float[1,3,32,32] pixels",
        outputs="float[5] y",
    ),
    "bytes": lambda path: edited(
        path,
        "s = Constant<value_float = 0.0039215686>() pixels = DequantizeLinear(x, s)",
        inputs="uint8[N,3,32,32] x",
    ),
    "float16": as_float16,
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", MODELS)
def test_each_kind_of_model_runs_with_gradients(kind, tmp_path):
    model = MODELS[kind](tmp_path / "model.onnx")
    summary = fuzz(tmp_path / "run", model, IMAGES, "--method", "pgd", "--set", "linf=40", cases=200)
    assert summary["seeds"] == 60
    assert summary["seeds_broken"] > 20
    assert_real(summary, model)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = iter([{"pixels": np.float32(shapes()[0].transpose(0, 3, 1, 2) / 255)}])

    def get_next(self):
        return next(self.batches, None)


def quantised(form, **options):
    return lambda path: quantization.quantize_static(
        MODEL, path, Calibration(), form, reduce_range=True, **options
    )


CONVERSIONS = {
    "QDQ": quantised(quantization.QuantFormat.QDQ),
    "QOperator": quantised(
        quantization.QuantFormat.QOperator, activation_type=quantization.QuantType.QUInt8, per_channel=True
    ),
    "dynamic": lambda path: quantization.quantize_dynamic(
        MODEL, path, weight_type=quantization.QuantType.QUInt8, reduce_range=True
    ),
    "float16": lambda path: onnx.save(
        float16.convert_float_to_float16(onnx.load(MODEL), keep_io_types=True), path
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", CONVERSIONS)
def test_onnx_runtimes_conversions_keep_the_neurons_and_a_gradient(form, tmp_path):
    model = tmp_path / "converted.onnx"
    CONVERSIONS[form](model)
    options = ["--data", IMAGES, "--criterion", "nlc", "--set", "gated=false"]
    converted, original = (run_json("coverage", "neurons", each, *options) for each in (model, MODEL))
    assert converted["layers"] == original["layers"]
    assert converted["value"] == pytest.approx(original["value"], rel=0.1)
    summary = fuzz(tmp_path / "run", model, IMAGES, "--method", "pgd", "--set", "linf=40", cases=200)
    assert summary["seeds_broken"] > 20
    assert_real(summary, model)


def test_an_operator_that_the_interpreter_lacks_leaves_all_but_gradients(tmp_path):
    after = "y = com.microsoft.SampleOp(logits)"
    model = edited(tmp_path / "model.onnx", after=after, outputs="float[N,5] y", domains=["com.microsoft"])
    options = ["--criterion", "kmnc", "--set", "batch=32"]
    summary = fuzz(tmp_path / "run", model, IMAGES, *options)
    assert "runs in ONNX Runtime" in summary["said"]
    assert summary["coverage"] == pytest.approx(
        fuzz(tmp_path / "same", MODEL, IMAGES, *options)["coverage"], abs=0.02
    )
    assert_real(summary, model)
    assert_refused(
        refusal(tmp_path / "refused", model, IMAGES, "--method", "dlfuzz"), "needs the interpreter"
    )


def test_replay_tells_what_another_model_fixes(usual, coarse):
    folder, summary = usual
    again = run("replay", folder, "--json")
    assert again.returncode == 1
    assert {line["verdict"] for line in lines_of(again)} == {"wrong-result"}
    lines = lines_of(run("replay", folder, "--model", coarse, "--json"))
    assert len(lines) == summary["seeds_broken"]
    for verdict, status in [("pass", 0), ("wrong-result", 1)]:
        line = next(line for line in lines if line["verdict"] == verdict)
        script = [sys.executable, "-I", Path(line["case"]) / "repro.py", coarse]
        assert subprocess.run(script, capture_output=True).returncode == status
    assert_refused(run("replay", folder, "--model", folder / "absent.onnx"), "absent.onnx")


def test_saved_mutants_are_a_data_set_that_the_model_gets_wrong(usual, tmp_path):
    assert (
        run("report", usual[0], "--save-mutants", tmp_path / "set", "--out", tmp_path / "page").returncode
        == 0
    )
    measured = run_json("coverage", "neurons", MODEL, "--data", tmp_path / "set", "--preprocess", "unit")
    assert (measured["inputs"], measured["accuracy"]) == (usual[1]["seeds_broken"], 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [["--criterion", "kmnc"], ["--method", "dlfuzz", "--set", "step_size=3"], ["--method", "tensorfuzz"]],
)
def test_a_resumed_run_keeps_what_it_had(options, tmp_path):
    first = fuzz(tmp_path / "run", MODEL, IMAGES, *options, cases=900)
    second = run_json("fuzz", "model", "--resume", "--out", tmp_path / "run", "--cases", 910)
    assert second["cases"] + sum(second["skipped"].values()) == 910
    assert first["mutants"] < second["mutants"] <= first["mutants"] + 10
    assert first["coverage"] <= second["coverage"] * 1.001 < first["coverage"] * 1.1
    assert {each["id"] for each in first["findings"]} <= {each["id"] for each in second["findings"]}


def test_a_killed_run_resumes_but_not_on_other_data(tmp_path):
    data = shutil.copytree(IMAGES, tmp_path / "data")
    folder = tmp_path / "run"
    arguments = command("fuzz", "model", MODEL, "--data", data, "--time", "10m", "--jobs", 1, "--out", folder)
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(list(folder.glob("findings/[!.]*"))) > 30)
        process.kill()
    summary = run_json("fuzz", "model", "--resume", "--out", folder, "--cases", 6000)
    assert_real(summary, MODEL)
    (data / "star" / "00.png").unlink()
    result = run("fuzz", "model", "--resume", "--out", folder, "--cases", 7000)
    assert (result.returncode, "the data has changed" in result.stderr) == (2, True)


def test_known_findings_do_not_fail_a_run(usual, tmp_path):
    known = tmp_path / "known.toml"
    known.write_text("".join(f'[[finding]]\nid = "{each["id"]}"\n' for each in usual[1]["findings"]))
    arguments = ["fuzz", "model", MODEL, "--data", IMAGES, "--cases", 1500, "--seed", 1, "--jobs", 1]
    assert run(*arguments, "--fail-on-findings", "--out", tmp_path / "a").returncode == 1
    assert run(*arguments, "--fail-on-findings", "--known", known, "--out", tmp_path / "b").returncode == 0


@pytest.mark.slow
@pytest.mark.skipif(not (SHARED / "data").exists(), reason="needs the shared data")
@pytest.mark.parametrize(
    ("model", "data", "seeds", "accuracy"),
    [
        ("mnist/mnist-8", "mnist", 1000, 0.984),
        ("mnist/lenet1", "mnist/t10k-images-idx3-ubyte.gz", 1000, 0.978),
        ("cifar10/resnet20", "cifar10", 1000, 0.915),
        ("onnx-wild/mnist-pytorch-opset18", "mnist", 1000, 0.746),
        ("onnx-wild/cifar10-pytorch", "cifar10/test_batch.bin", 1000, 0.655),
        ("onnx-wild/squeezenet-fp16", "imagenet/images", 60, 0.613),
        ("onnx-wild/mobilenetv1-qdq-nhwc", "imagenet", 60, 0.633),
    ],
)
def test_other_peoples_models_need_no_options(model, data, seeds, accuracy, tmp_path):
    model = SHARED / "data" / f"{model}.onnx"
    for method in ("mutate", "dlfuzz"):
        options = ["--method", method, "--set", f"seeds={seeds}"]
        summary = fuzz(
            tmp_path / method, model, SHARED / "data" / data, *options, cases=300 if seeds > 60 else 24
        )
        assert summary["accuracy"] == pytest.approx(accuracy, abs=0.002 if seeds > 60 else 0.12)
        assert_real(summary, model)
