"""`coverage neurons`, on the vectors and on real models."""

import json
import os
import shutil

import numpy as np
import onnx
import pytest
import torch
from harness import ROOT
from onnx import helper, numpy_helper
from shapes_example import IMAGES, MODEL, shapes
from support import assert_refused, model_of, run, run_json

VECTORS = json.loads((ROOT / "tests" / "vectors" / "coverage.json").read_text())


def settings(hyperparameters):
    return [
        word for key, value in hyperparameters.items() for word in ("--set", f"{key}={json.dumps(value)}")
    ]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    for part in ("test", "profile"):
        layers = {f"layer{i}": np.array(layer) for i, layer in enumerate(VECTORS[part]["activations"])}
        np.savez(folder / part, **layers, **{"class": VECTORS[part]["class"]})
    return ["--activations", folder / "test.npz", "--profile", folder / "profile.npz"]


@pytest.mark.slow
@pytest.mark.parametrize("entry", VECTORS["expected"], ids=lambda entry: entry["criterion"])
def test_each_vector(entry, files):
    options = ["--criterion", entry["criterion"], "--batch", 10, *settings(entry["hyperparameters"])]
    result = run_json("coverage", "neurons", *files, *options)
    expected = entry.get("count_after_each_batch") or entry["value_after_each_batch"]
    assert result["after_each_batch"] == pytest.approx(expected, rel=1e-4)
    assert result["value"] == pytest.approx(expected[-1] / entry.get("denominator", 1), rel=1e-4)


@pytest.mark.parametrize("mode", ["textbook", "published"])
def test_the_causal_vector(mode, tmp_path):
    cac = VECTORS["cac"]
    nodes, weights = [], []
    for i, pair in enumerate(zip(cac["weights"], cac["biases"], strict=True)):
        weights += [
            numpy_helper.from_array(np.float32(a), f"{n}{i}") for n, a in zip("wb", pair, strict=True)
        ]
        nodes.append(helper.make_node("Gemm", [f"x{i}", f"w{i}", f"b{i}"], [f"y{i}"], transB=1))
        nodes.append(helper.make_node("Relu", [f"y{i}"], [f"x{i + 1}"]))
    ports = [[helper.make_tensor_value_info(name, 1, ["N", size])] for name, size in [("x0", 4), ("y2", 3)]]
    graph = helper.make_graph(nodes[:-1], "g", *ports, weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8),
        tmp_path / "m.onnx",
    )
    for part in ("test", "profile"):
        np.save(tmp_path / part, cac[f"{part}_inputs"])
    data = ["--data", tmp_path / "test.npy", "--profile", tmp_path / "profile.npy"]
    options = ["--criterion", "cac", "--batch", cac["batch_size"], "--set", f"mode={mode}"]
    options += settings(cac["hyperparameters"])
    result = run_json("coverage", "neurons", tmp_path / "m.onnx", *data, *options)
    assert result["after_each_batch"] == cac["count_after_each_batch"][mode]
    assert result["value"] == pytest.approx(result["after_each_batch"][-1] / cac["denominator"])


def neurons_in_pytorch():
    """The channel means of each layer of the example's model, before its activation."""
    weights = [torch.tensor(numpy_helper.to_array(each)) for each in onnx.load(MODEL).graph.initializer]
    x = torch.tensor(shapes()[0]).permute(0, 3, 1, 2) / 255
    for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
        x = torch.conv2d(x, kernel, bias, padding=1) if kernel.dim() == 4 else x.flatten(1) @ kernel.T + bias
        yield (x.mean((2, 3)) if x.dim() == 4 else x).numpy()
        x = torch.max_pool2d(x.relu(), 2) if x.dim() == 4 else x.relu()


@pytest.mark.parametrize("engine", ["interpreter", "onnxruntime"])
def test_a_models_neurons_are_those_of_the_definition(engine):
    layers = list(neurons_in_pytorch())
    options = ["--criterion", "nlc", "--set", "gated=false", "--set", f"engine={engine}", "--batch", 7]
    result = run_json("coverage", "neurons", MODEL, "--data", IMAGES, *options)
    assert result["layers"] == [layer.shape[1] for layer in layers]
    assert len(result["after_each_batch"]) == 9
    assert result["value"] == pytest.approx(
        sum(np.abs(np.cov(a.T, bias=True)).mean() for a in layers), rel=1e-4
    )


def test_a_layer_with_its_tokens_before_the_batch_keeps_the_images_apart(tmp_path):
    graph = """g (float[N,3,32,32] x) => (float[N,32] y) {
        s = Constant<value_ints = [0, 96, 32]>() rows = Reshape(x, s)
        tokens = Transpose<perm = [1, 0, 2]>(rows) mixed = MatMul(tokens, w)
        first = Constant<value_ints = [0]>() y = ReduceMean<keepdims = 0>(mixed, first) }"""
    model = model_of(graph)
    model.graph.initializer.append(numpy_helper.from_array(np.eye(32, dtype="f4"), "w"))
    onnx.save(model, tmp_path / "model.onnx")
    options = ["--preprocess", "unit", "--criterion", "nlc", "--set", "gated=false"]
    result = run_json("coverage", "neurons", tmp_path / "model.onnx", "--data", IMAGES, *options)
    neurons = shapes()[0].mean((1, 3)) / 255
    assert result["value"] == pytest.approx(np.abs(np.cov(neurons.T, bias=True)).mean(), rel=1e-4)


def test_a_profile_is_cached_until_its_data_changes(tmp_path):
    training = shutil.copytree(IMAGES / "star", tmp_path / "training" / "star")
    arguments = [
        "coverage",
        "neurons",
        MODEL,
        "--data",
        IMAGES,
        "--profile",
        training.parent,
        "--criterion",
        "nbc",
    ]

    def measure():
        result = run(*arguments, env=os.environ | {"JOSTLE_CACHE": str(tmp_path / "cache")})
        return "from the cache" in result.stderr, result.stdout

    first, second = measure(), measure()
    assert (first[0], second) == (False, (True, first[1]))
    shutil.copy(IMAGES / "circle" / "00.png", training / "00.png")
    third = measure()
    assert not third[0]
    assert third[1] != first[1]


def test_bad_activations_are_refused(files, tmp_path):
    def refused(*options):
        return run("coverage", "neurons", *options)

    assert_refused(refused(*files[:2], "--criterion", "kmnc"), "--profile")
    assert_refused(refused(*files, "--criterion", "cac"), "needs MODEL")
    assert_refused(refused(*files, "--criterion", "kmnc", "--set", "k=0"), "k=0")
    assert_refused(refused(*files, "--set", "layers=[3]"), "layers")
    assert_refused(refused(), "--activations")
    np.savez(tmp_path / "gap", layer0=np.ones((3, 2)), layer2=np.ones((3, 2)))
    assert_refused(refused("--activations", tmp_path / "gap.npz"), "layer1")
    np.savez(tmp_path / "ragged", layer0=np.ones((3, 2)), layer1=np.ones((4, 2)))
    assert_refused(refused("--activations", tmp_path / "ragged.npz"), "expected 3 rows")
    np.savez(tmp_path / "other", layer0=np.eye(3))
    assert_refused(refused(*files[:3], tmp_path / "other.npz", "--criterion", "nbc"), "[3] neurons")
    other = tmp_path / "other.npz"
    assert_refused(refused("--activations", other, "--profile", other, "--criterion", "dsc"), "class")
