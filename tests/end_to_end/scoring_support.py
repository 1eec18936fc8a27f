"""Tiny models whose right answers are known, and data for them."""

import json

import numpy as np
import onnx
from shapes_example import shapes
from support import model_of, run


def many_shapes(path, count=240):
    """The example's images, mirrored and turned, as an .npz file."""
    pixels, labels = shapes()
    images = np.concatenate([pixels, pixels[:, :, ::-1], np.roll(pixels, 1, 1), np.roll(pixels, 1, 2)])
    np.savez(path, x=images[:count], y=np.tile(labels, 4)[:count])
    return path


def colours(count=120):
    """Images of one colour each, and which channels are bright."""
    random = np.random.default_rng(0)
    bright = random.integers(2, size=(count, 3))
    values = np.where(bright, 170, 85) + random.integers(-20, 20, size=(count, 3))
    return np.broadcast_to(values[:, None, None], (count, 8, 8, 3)).astype("u1"), bright


def channel_model(folder, last="y = Identity(logits)", width=3, **config):
    """Its logits say whether each channel is bright, and `mean` is the channels' means from 0 to 1."""
    folder.mkdir()
    graph = f"""g (float[N,3,8,8] x) => (float[N,{width}] y)
        <float[3,3] w = {{20, 0, 0, 0, 20, 0, 0, 0, 20}}, float[3] b = {{-10, -10, -10}},
         float[3,1] red = {{1, 0, 0}}>
        {{ pooled = GlobalAveragePool(x) mean = Flatten(pooled) logits = Gemm(mean, w, b) {last} }}"""
    onnx.save(model_of(graph), folder / "model.onnx")
    (folder / "preprocessing.json").write_text('{"divide_by": 255, "crop": 1}')
    if config:
        (folder / "config.json").write_text(json.dumps(config))
    return folder / "model.onnx"


def score(folder, model, data, *options, status=0):
    """What `--json` prints, with standard error under "said". Its reports go into `folder`."""
    result = run("score", model, "--data", data, "--json", *options, cwd=folder)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout) | {"said": result.stderr}


def figures(card):
    return {key: card[key] for key in ("inputs", "clean", "mean", "changes")}
