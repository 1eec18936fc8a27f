"""Small classifiers and data sets for the tests of model testing."""

import functools
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from harness import ROOT
from onnx import helper, numpy_helper
from PIL import Image
from support import model_of, run

SHAPES = ROOT / "examples" / "shapes"
MODEL = SHAPES / "model.onnx"
IMAGES = SHAPES / "images"
CLASSES = (SHAPES / "classes.txt").read_text().split()
# The example is robust to what a camera does. Tests that need many findings quickly take these changes.
NSGEN = ("--set", "mutations=nsgen")


@functools.cache
def shapes():
    """The example's pixels [60, 32, 32, 3] and labels."""
    files = sorted(IMAGES.glob("*/*.png"))
    pixels = np.stack([np.array(Image.open(file)) for file in files])
    return pixels, np.array([CLASSES.index(file.parent.name) for file in files])


def lone_model(folder):
    """The example's model, with no list of classes beside it."""
    (folder / "model").mkdir(exist_ok=True)
    return Path(shutil.copy(MODEL, folder / "model"))


def write_flat(folder):
    """Returns the files' names."""
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"picture {index:02}.png" for index in range(len(shapes()[0]))]
    for name, pixels in zip(names, shapes()[0], strict=True):
        Image.fromarray(pixels).save(folder / name)
    return names


def fuzz(out, model, data, *options, cases=300):
    """The summary, with standard error under "said"."""
    arguments = ["--data", data, "--cases", cases, "--seed", 1, "--jobs", 1, "--out", out, "--json", *options]
    result = run("fuzz", "model", model, *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout) | {"said": result.stderr}


def refusal(out, model, data, *options):
    result = run("fuzz", "model", model, "--data", data, "--cases", 10, "--out", out, *options)
    assert not Path(out).exists()
    return result


def outcome(summary):
    """What must not depend on the form that the data came in."""
    return (
        summary["seeds"],
        summary["accuracy"],
        [(each["id"], each["title"]) for each in summary["findings"]],
    )


def assert_real(summary, model):
    """ONNX Runtime gives each seed its label, and each mutant another."""
    session = onnxruntime.InferenceSession(model)
    assert summary["findings"]
    for finding in summary["findings"]:
        folder = Path(finding["path"])
        label = json.loads((folder / "finding.json").read_text())["label"]
        seed, mutant = (
            session.run(None, {session.get_inputs()[0].name: np.load(folder / name)})[0].argmax()
            for name in ("seed.npy", "mutant.npy")
        )
        assert seed == label != mutant


def edited(path, before="", after="", inputs=None, outputs=None, domains=()):
    """The example's model between nodes in ONNX's text format, which make `pixels` and read `logits`."""
    model = onnx.load(MODEL)
    signature = f"g ({inputs or 'float[N,3,32,32] pixels'}) => ({outputs or 'float[N,5] logits'})"
    first, last = (model_of(f"{signature} {{ {nodes} }}").graph for nodes in (before, after))
    nodes = [*first.node, *model.graph.node, *last.node]
    graph = helper.make_graph(nodes, "g", first.input, first.output, model.graph.initializer)
    opsets = [helper.make_opsetid("", 18), *(helper.make_opsetid(domain, 1) for domain in domains)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def with_weights(path, change):
    model = onnx.load(MODEL)
    for weights in model.graph.initializer:
        weights.CopyFrom(
            numpy_helper.from_array(change(numpy_helper.to_array(weights)).astype("f4"), weights.name)
        )
    onnx.save(model, path)
    return path
