"""Mutants per second, beside bare batched forward passes of the same network in PyTorch on the same cores."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from classifiers import DATA, RESNET20, fuzz, has_data, resnet, spread
from harness import ROOT, row
from onnx import numpy_helper
from torch.nn import functional

REPEATS = 3


def resnet20() -> Callable[[Any], Any]:
    """With the ONNX file's weights, in which batch normalisation is already folded."""
    graph = onnx.load(RESNET20).graph
    weights = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in graph.initializer}
    layers = [
        [weights[name] for name in node.input[1:]] for node in graph.node if node.op_type in ("Conv", "Gemm")
    ]

    def forward(x: Any) -> Any:
        x = functional.conv2d(x, *layers[0], 1, 1).relu_()
        for first, second in zip(layers[1:-1:2], layers[2:-1:2], strict=True):
            extra = (first[0].shape[0] - x.shape[1]) // 2
            y = functional.conv2d(functional.conv2d(x, *first, 2 if extra else 1, 1).relu_(), *second, 1, 1)
            x = y.add_(functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, extra, extra)) if extra else x).relu_()
        return functional.linear(x.mean((2, 3)), *layers[-1])

    return forward


def resnet50() -> Any:
    sys.path.append(str(ROOT / "examples"))
    from resnet import download

    return download("microsoft/resnet-50")[0]


def forward_rate(forward: Callable[[Any], Any], batch: Any, seconds: float) -> float:
    with torch.inference_mode():
        forward(batch)
        count, start = 0, time.perf_counter()
        while time.perf_counter() - start < seconds:
            count += len(forward(batch))
        return count / (time.perf_counter() - start)


def fuzzing_rate(scratch: Path, *options: object) -> float:
    summary = fuzz(scratch, *options, "--seed", 1)
    return float(summary["cases"] / summary["seconds"])


def run(scratch: Path) -> None:
    if not has_data():
        return
    subjects = [
        (
            "ResNet-20",
            resnet20(),
            (RESNET20, "--data", DATA / "cifar10", "--cases", 3000),
            32,
            [16, 64, 256],
            1,
        ),
        ("ResNet-50", resnet50(), (resnet(50), "--data", DATA / "imagenet", "--cases", 96), 224, [4, 16], 2),
    ]
    variants = {
        "default": (),
        "nlc": ("--criterion", "nlc"),
        "default, without shrinking": ("--set", "shrink=false"),
    }
    for name, forward, options, side, batches, seconds in subjects:
        bare: list[float] = []
        rates: dict[str, list[float]] = {variant: [] for variant in variants}
        for _ in range(REPEATS):
            bare.append(
                max(forward_rate(forward, torch.randn(size, 3, side, side), seconds) for size in batches)
            )
            for variant, extra in variants.items():
                rates[variant].append(fuzzing_rate(scratch, *options, *extra))
        row(f"{name}: PyTorch at its best batch size, per second", spread(bare, 1))
        for variant, each in rates.items():
            ratios = (100 * rate / base for rate, base in zip(each, bare, strict=True))
            row(f"{name}: {variant}", f"{spread(each, 1)}, or {spread(ratios)}%")
