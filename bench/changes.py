"""The camera's changes beside those of `imagecorruptions`, and the rate of `score` beside bare inference."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import torchvision
from classifiers import CORES, DATA, RESNET20, exported, has_data, median_of, spread, table_row
from harness import jostle_json, measured, row
from loop import forward_rate, resnet20
from PIL import Image
from torch.fx.experimental.optimization import fuse
from torchvision.transforms import v2

PACKAGES = ["imagecorruptions==1.1.2", "numpy<2", "setuptools<80", "opencv-python<4.12"]
COUNTERPARTS = {
    "sensor-noise": "gaussian_noise",
    "defocus-blur": "defocus_blur",
    "motion-blur": "motion_blur",
    "jpeg": "jpeg_compression",
    "low-resolution": "pixelate",
    "overexposure": "brightness",
    "low-contrast": "contrast",
    "fog": "fog",
}
RESNET18 = "timm:resnet18.a1_in1k"
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], "f4")


def python_with_package() -> Path:
    folder = Path(os.environ.get("JOSTLE_CACHE", Path.home() / ".cache" / "jostle")) / "imagecorruptions"
    if not (installed := folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "--quiet", *PACKAGES], check=True)
        installed.touch()
    return folder / "bin" / "python"


def score(scratch: Path, *options: object) -> Any:
    return jostle_json("score", *options, "--out", tempfile.mkdtemp(dir=scratch))


def run_changes(scratch: Path) -> None:
    """Both sides get the same crops, and are timed on one thread."""
    if not has_data():
        return
    model = exported(RESNET18)
    rows = [line.split(",") for line in (DATA / "imagenet" / "labels.csv").read_text().splitlines()[1:]]
    crop = v2.Compose([v2.Resize(235, v2.InterpolationMode.BICUBIC), v2.CenterCrop(224)])
    files = [DATA / "imagenet" / "images" / Path(each[0]).name for each in rows]
    labels = np.array([int(each[1]) for each in rows])
    np.save(crops := scratch / "x.npy", [np.array(crop(Image.open(file).convert("RGB"))) for file in files])
    np.save(scratch / "y.npy", labels)
    kinds = f"mutations={','.join(COUNTERPARTS)}"
    ours = score(scratch, model, "--data", crops, "--crop", 1, "--set", kinds)
    session = onnxruntime.InferenceSession(model)

    driver: list[Any] = [
        python_with_package(),
        "-W",
        "ignore",
        Path(__file__).with_name("corruptions_driver.py"),
        crops,
    ]
    table_row("Kind", "Accuracy, %", "With the package", "Milliseconds", "With the package", "Ratio")
    costs, their_total = measured("jostle-changes-cost", crops), 0.0
    for kind in ours["kinds"]:
        name = kind["name"]
        their_total += (
            cost := float(subprocess.check_output([*driver, COUNTERPARTS[name], scratch / "out.npy"]))
        )
        answers = [
            session.run(None, {session.get_inputs()[0].name: inputs.transpose(0, 3, 1, 2)})[0].argmax(1)
            for part in np.split(np.load(scratch / "out.npy"), 5 * len(labels) // 10)
            for inputs in [(part.astype("f4") / 255 - MEAN) / DEVIATION]
        ]
        theirs = (np.concatenate(answers) == np.tile(labels, 5)).mean()
        figures = 100 * kind["accuracy"], 100 * theirs, costs[name], cost, cost / costs[name]
        table_row(
            name, *(f"{each:.{digits}f}" for each, digits in zip(figures, [1, 1, 3, 2, 1], strict=True))
        )
    row("all of those, times as fast", f"{their_total / sum(costs[name] for name in COUNTERPARTS):.1f}")
    row(
        "milliseconds for the others",
        json.dumps({k: round(v, 3) for k, v in costs.items() if k not in COUNTERPARTS}),
    )


def bare_runners(model: Path, module: Callable[[Any], Any], side: int, sizes: list[int]) -> Any:
    """Ways to run the model, each with a batch, by the name of what runs it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(model, options)

    def in_runtime(batch: Any) -> Any:
        return session.run(None, {session.get_inputs()[0].name: batch})[0]

    batches = [torch.randn(size, 3, side, side) for size in sizes]
    return {
        "ONNX Runtime": [(in_runtime, batch.numpy()) for batch in batches],
        "PyTorch": [
            (module, batch.contiguous(memory_format=layout))
            for batch in batches
            for layout in (torch.contiguous_format, torch.channels_last)
        ],
    }


def run_rate(scratch: Path) -> None:
    """The whole command is timed, with its start and its reports."""
    if not has_data():
        return
    resnet18 = fuse(torchvision.models.resnet18().eval())
    for model, data, runners in (
        (RESNET20, DATA / "cifar10", bare_runners(RESNET20, resnet20(), 32, [1, 8, 32, 128])),
        (exported(RESNET18), DATA / "imagenet", bare_runners(exported(RESNET18), resnet18, 224, [1, 4, 16])),
    ):
        best = {
            name: max((forward_rate(way[0], way[1], 1), i) for i, way in enumerate(ways))
            for name, ways in runners.items()
        }
        fastest = max(best, key=lambda name: best[name])
        way = runners[fastest][best[fastest][1]]
        ratios, rates = [], []
        for _ in range(3):
            before, start = forward_rate(way[0], way[1], 3), time.perf_counter()
            cases = score(scratch, model, "--data", data, "--cases", 100000 if model == RESNET20 else 8000)[
                "cases"
            ]
            rates.append(cases / (time.perf_counter() - start))
            ratios.append(200 * rates[-1] / (before + forward_rate(way[0], way[1], 3)))
        bare = ", ".join(f"{name} {rate:.0f}" for name, (rate, _) in best.items())
        row(
            f"{data.name}: a second, and % of the faster",
            f"{bare}, score {median_of(rates)}; {spread(ratios)}",
        )
