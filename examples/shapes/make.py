"""Draws the images of this example, and trains its model on others like them.

Usage: ./dev run python examples/shapes/make.py
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import nn

HERE = Path(__file__).resolve().parent
CLASSES = ["circle", "cross", "square", "star", "triangle"]
SIDE = 32
# Shapes are drawn this much larger, so that their edges come out smooth.
ZOOM = 4


def corners(name: str) -> Any:
    """The outline around the origin, as complex numbers."""
    if name == "cross":
        arm = np.array([1 - 0.3j, 1 + 0.3j, 0.3 + 0.3j])
        return np.concatenate([arm * 1j**turn for turn in range(4)])
    count = {"circle": 40, "square": 4, "star": 10, "triangle": 3}[name]
    points = -1j * np.exp(2j * np.pi * (np.arange(count) + (name == "square") / 2) / count)
    return points * np.resize([1.1, 0.45] if name == "star" else [1.0], count)


def draw(name: str, random: np.random.Generator) -> Image.Image:
    """A bright shape on a dark ground, nearly upright."""
    image = Image.new("RGB", (SIDE * ZOOM, SIDE * ZOOM), tuple(random.integers(10, 100, 3)))
    centre = complex(*random.uniform(13, 19, 2))
    points = ZOOM * (centre + corners(name) * random.uniform(8, 12) * np.exp(1j * random.uniform(-0.2, 0.2)))
    ImageDraw.Draw(image).polygon([(z.real, z.imag) for z in points], tuple(random.integers(110, 256, 3)))
    return image.reduce(ZOOM)


def train(random: np.random.Generator) -> Any:
    labels = random.integers(len(CLASSES), size=6000)
    images = torch.tensor(np.array([draw(CLASSES[label], random) for label in labels]))
    layers = []
    for before, after in [(3, 8), (8, 16), (16, 16)]:
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(256, 24), nn.ReLU(), nn.Linear(24, len(CLASSES)))
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(1000):
        rows = random.integers(len(labels), size=64)
        logits = network(images[rows].permute(0, 3, 1, 2) / 255)
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, torch.tensor(labels[rows])).backward()
        optimiser.step()
    return network.eval()


def main() -> None:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    for name in CLASSES:
        (HERE / "images" / name).mkdir(parents=True, exist_ok=True)
        for number in range(12):
            draw(name, random).save(HERE / "images" / name / f"{number:02}.png", optimize=True)
    (HERE / "classes.txt").write_text("\n".join(CLASSES) + "\n")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            train(random),
            (torch.zeros(1, 3, SIDE, SIDE),),
            HERE / "model.onnx",
            input_names=["pixels"],
            output_names=["logits"],
            dynamic_axes={"pixels": {0: "batch"}},
            dynamo=False,
        )


if __name__ == "__main__":
    main()
