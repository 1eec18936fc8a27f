"""Downloads one of Microsoft's ImageNet ResNets from Hugging Face, and saves it as ONNX.

Usage: ./dev run python examples/resnet.py microsoft/resnet-50 FOLDER

FOLDER gets model.onnx, and the preprocessor_config.json and config.json that Jostle reads beside it.
"""

import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional


def use_hub_clients() -> None:
    """Installs them beside the environment, since nothing else in Jostle needs them."""
    folder = Path(os.environ["JOSTLE_ENVIRONMENT"] + "-hub")
    if not (folder / ".complete").exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", str(folder)]
        subprocess.run([*install, "huggingface_hub>=1,<2", "safetensors>=0.6,<1"], check=True)
        (folder / ".complete").touch()
    sys.path.append(str(folder))


class ResNet(torch.nn.Module):  # type: ignore[misc]
    """The network that these weights describe, with each batch normalisation folded into its convolution."""

    def __init__(self, weights: dict[str, Any]) -> None:
        super().__init__()
        self.classifier = weights["classifier.1.weight"], weights["classifier.1.bias"]
        self.filters = {}
        for key, kernel in weights.items():
            name = key.removesuffix(".convolution.weight")
            if name != key:
                gain, bias, mean, variance = (
                    weights[f"{name}.normalization.{part}"]
                    for part in ("weight", "bias", "running_mean", "running_var")
                )
                scale = gain / (variance + 1e-5).sqrt()
                self.filters[name] = kernel * scale[:, None, None, None], bias - mean * scale

    def convolve(self, x: Any, name: str, stride: int) -> Any:
        kernel, bias = self.filters[name]
        return functional.conv2d(x, kernel, bias, stride, int(kernel.shape[-1]) // 2)

    def block(self, x: Any, name: str, stride: int) -> Any:
        depth = 3 if f"{name}.layer.2" in self.filters else 2
        y = x
        for layer in range(depth):
            y = self.convolve(y, f"{name}.layer.{layer}", stride if layer == depth - 2 else 1)
            y = y.relu_() if layer < depth - 1 else y
        shortcut = self.convolve(x, f"{name}.shortcut", stride) if f"{name}.shortcut" in self.filters else x
        return y.add_(shortcut).relu_()

    def forward(self, x: Any) -> Any:
        x = functional.max_pool2d(self.convolve(x, "resnet.embedder.embedder", 2).relu_(), 3, 2, 1)
        for stage in range(4):
            number = 0
            while f"{(name := f'resnet.encoder.stages.{stage}.layers.{number}')}.layer.0" in self.filters:
                x = self.block(x, name, 2 if stage > 0 and number == 0 else 1)
                number += 1
        return functional.linear(functional.adaptive_avg_pool2d(x, 1).flatten(1), *self.classifier)


def download(name: str) -> tuple[ResNet, list[Path]]:
    """The network, and its two configuration files."""
    use_hub_clients()
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    network = ResNet(load_file(hf_hub_download(name, "model.safetensors")))
    return network, [
        Path(hf_hub_download(name, file)) for file in ("config.json", "preprocessor_config.json")
    ]


def export(name: str, folder: Path) -> Path:
    network, configurations = download(name)
    folder.mkdir(parents=True, exist_ok=True)
    for file in configurations:
        shutil.copyfile(file, folder / file.name)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, 224, 224),),
            folder / "model.onnx",
            input_names=["pixels"],
            output_names=["logits"],
            dynamic_axes={"pixels": {0: "batch"}},
            dynamo=False,
        )
    return folder / "model.onnx"


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(export(sys.argv[1], Path(sys.argv[2])))
