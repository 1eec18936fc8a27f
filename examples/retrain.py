"""Retrains a ResNet-20 on mutants of its training images, and scores it on the untouched test images.

Usage: retrain.py RESNET20.onnx CIFAR10_FOLDER OUT

The ONNX file has its batch normalisation folded in, and its preprocessing.json beside it. Three copies
are trained for equally long: on the training images alone, with random augmentation, and with the mutants.
"""

import csv
import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jostle
import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch.nn import functional
from torchvision.io import decode_image
from torchvision.transforms import v2

STEPS = 400
HALF_BATCH = 32
Batch = tuple[torch.Tensor, torch.Tensor]


def weights_of(model: onnx.ModelProto) -> dict[str, torch.Tensor]:
    """Each layer's weights and then its bias, in order."""
    values = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    layers = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm")]
    return {name: torch.tensor(values[name]) for node in layers for name in node.input[1:]}


def forward(weights: dict[str, torch.Tensor], x: torch.Tensor) -> torch.Tensor:
    flat = list(weights.values())
    layers: list[Any] = list(zip(flat[::2], flat[1::2], strict=True))
    x = functional.conv2d(x, layers[0][0], layers[0][1], 1, 1).relu_()
    for first, second in zip(layers[1:-1:2], layers[2:-1:2], strict=True):
        extra = (first[0].shape[0] - x.shape[1]) // 2
        y = functional.conv2d(x, first[0], first[1], 2 if extra else 1, 1).relu_()
        y = functional.conv2d(y, second[0], second[1], 1, 1)
        x = y.add_(functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, extra, extra)) if extra else x).relu_()
    return functional.linear(x.mean((2, 3)), *layers[-1])


def training_images(folder: Path) -> Batch:
    records = np.concatenate([np.fromfile(file, "u1") for file in sorted(folder.glob("data_batch_*.bin"))])
    rows = torch.tensor(records).view(-1, 1 + 3 * 32 * 32)
    return rows[:, 1:].view(-1, 3, 32, 32), rows[:, 0].long()


def saved_mutants(folder: Path) -> Batch:
    with (folder / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    images = torch.stack([decode_image(str(folder / row["file"])) for row in rows])
    return images, torch.tensor([int(row["class_index"]) for row in rows])


def some_of(data: Batch) -> Batch:
    chosen = torch.randint(len(data[0]), [HALF_BATCH])
    return data[0][chosen], data[1][chosen]


def augmented(batch: Batch) -> Batch:
    return torch.stack([v2.TrivialAugmentWide()(image) for image in batch[0]]), batch[1]


def retrain(source: Path, data: Batch, other_half: Callable[[], Batch], target: Path) -> None:
    """Half of each batch is of the `data` as it is."""
    torch.manual_seed(0)
    model = onnx.load(source)
    scaling = json.loads(source.with_name("preprocessing.json").read_text())
    weights = {name: each.requires_grad_() for name, each in weights_of(model).items()}
    optimizer = torch.optim.SGD(weights.values(), lr=0.002, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        images, labels = map(torch.cat, zip(some_of(data), other_half(), strict=True))
        inputs = v2.functional.normalize(images / 255, scaling["mean"], scaling["std"])
        optimizer.zero_grad()
        torch.autograd.backward(functional.cross_entropy(forward(weights, inputs), labels))
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        optimizer.step()
        schedule.step()
    for each in model.graph.initializer:
        if each.name in weights:
            each.CopyFrom(numpy_helper.from_array(weights[each.name].detach().numpy(), each.name))
    onnx.save(model, target)


def main(model: Path, cifar: Path, out: Path) -> None:
    out.mkdir()
    shutil.copy(model.with_name("preprocessing.json"), out)
    # With save_mutants, Jostle takes the training part.
    options: dict[str, Any] = {"cases": 40000, "seed": 1, "settings": {"seeds": 2000}}
    jostle.fuzz_model(model, cifar, out=out / "run", save_mutants=out / "mutants", **options)
    data, mutants = training_images(cifar), saved_mutants(out / "mutants")
    print(
        f"{len(mutants[0])} mutants of {len(data[0])} training images. Gains in points, with 95% intervals:"
    )
    halves: dict[str, Callable[[], Batch]] = {
        "plain": lambda: some_of(data),
        "augmented": lambda: augmented(some_of(data)),
        "mutants": lambda: some_of(mutants),
    }
    for name, other_half in halves.items():
        retrain(model, data, other_half, out / f"{name}.onnx")
        result = jostle.score(out / f"{name}.onnx", cifar, baseline=model, out=out / f"{name}-score")
        gains = result.summary["difference"]
        figures = [
            f"{part} {100 * gains[part]['accuracy']:+.1f} "
            f"({100 * gains[part]['low']:+.1f} to {100 * gains[part]['high']:+.1f})"
            for part in ("clean", "mean")
        ]
        print(f"{name}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
