"""Mutants per second, beside bare batched forward passes of the same network in PyTorch on the same cores."""

import functools
import runpy
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import onnx
import torch
import torchvision
from classifiers import DATA, RESNET20, fuzz, has_data, median_of, resnet, spread
from harness import ROOT, row
from torch.fx.experimental.optimization import fuse

REPEATS = 3
VARIANTS = {"default": (), "nlc without shrinking": ("--criterion", "nlc", "--set", "shrink=false")}


def resnet20() -> Callable[[Any], Any]:
    """With the ONNX file's weights, in which batch normalisation is already folded."""
    example = runpy.run_path(str(ROOT / "examples" / "retrain.py"))
    return functools.partial(example["forward"], example["weights_of"](onnx.load(RESNET20)))


def resnet50() -> Any:
    """The same network with each batch normalisation folded in. Its weights do not change its speed."""
    return fuse(torchvision.models.resnet50().eval())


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


def measure(
    scratch: Path, name: str, forward: Callable[[Any], Any], batches: list[Any], *options: object
) -> None:
    best = max(batches, key=lambda batch: forward_rate(forward, batch, 0.5))
    for variant, extra in VARIANTS.items():
        # A shared machine changes speed, so each run is held against the passes just before and after it.
        bare, rates = [forward_rate(forward, best, 1)], []
        for _ in range(REPEATS):
            rates.append(fuzzing_rate(scratch, *options, *extra))
            bare.append(forward_rate(forward, best, 1))
        ratios = (
            200 * rate / (before + after) for rate, (before, after) in zip(rates, pairwise(bare), strict=True)
        )
        row(
            f"{name}, {variant}: PyTorch, Jostle, %",
            f"{median_of(bare, 1)}, {median_of(rates, 1)}, {spread(ratios)}",
        )


def run(scratch: Path) -> None:
    if not has_data():
        return
    small = [torch.randn(size, 3, 32, 32) for size in (16, 64, 256)]
    measure(scratch, "ResNet-20", resnet20(), small, RESNET20, "--data", DATA / "cifar10", "--cases", 2000)
    large = [torch.randn(size, 3, 224, 224) for size in (2, 4, 16)]
    measure(scratch, "ResNet-50", resnet50(), large, resnet(50), "--data", DATA / "imagenet", "--cases", 64)
