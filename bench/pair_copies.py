"""Makes the slimmed, float16 and int8 copies of `./dev bench pairs` as their users do.

Usage: pair_copies.py FOLDER DATA MINILM. It runs in an environment of its own, which has the tools.
"""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxslim
from onnxruntime import quantization
from onnxruntime.transformers import float16
from onnxruntime.transformers.onnx_model import OnnxModel
from PIL import Image

Feed = dict[str, Any]


class Reader:
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def cifar_images(data: Path) -> Any:
    rows = np.fromfile(data / "cifar10" / "data_batch_1.bin", np.uint8).reshape(-1, 3073)[:64, 1:]
    pixels = rows.reshape(-1, 1, 3, 32, 32) / 255
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).reshape(2, 3, 1, 1)
    return ((pixels - mean) / deviation).astype(np.float32)


def photographs(data: Path, model: onnx.ModelProto) -> Any:
    height, width = (each.dim_value or 320 for each in model.graph.input[0].type.tensor_type.shape.dim[2:])
    files = sorted((data / "imagenet" / "images").iterdir())[::4][:16]
    images = [np.array(Image.open(each).convert("RGB").resize((width, height))) for each in files]
    return np.stack(images)[:, None, :, :, ::-1].transpose(0, 1, 4, 2, 3).astype(np.float32)


def make_float_copies(source: Path) -> None:
    onnx.save(onnxslim.slim(onnx.load(source)), source.with_name("slim.onnx"))
    for name, keeps in (("float16", True), ("float16-ports", False)):
        half = float16.convert_float_to_float16(onnx.load(source), keep_io_types=keeps)
        OnnxModel(half).save_model_to_file(str(source.with_name(f"{name}.onnx")))


def make_static_copies(source: Path, images: Any) -> None:
    model = onnx.load(source)
    feeds = [{model.graph.input[0].name: image} for image in images]
    np.save(source.with_name("input.npy"), images[0])
    # A scale for each channel needs opset 13.
    newer = source.with_name("scratch.onnx")
    opset = next(each.version for each in model.opset_import if not each.domain)
    onnx.save(onnx.version_converter.convert_version(model, max(opset, 13)), newer)
    for form in (quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator):
        for per_channel in (False, True):
            name = f"int8-{form.name.lower()}{'-channels' * per_channel}.onnx"
            quantization.quantize_static(
                newer if per_channel else source,
                source.with_name(name),
                Reader(feeds),
                quant_format=form,
                per_channel=per_channel,
                activation_type=quantization.QuantType.QUInt8,
            )
    newer.unlink()


if __name__ == "__main__":
    folder, data, minilm = map(Path, sys.argv[1:])
    sources = {
        "resnet20": data / "cifar10" / "resnet20.onnx",
        "yunet": data / "onnx-wild" / "yunet-detector.onnx",
        "minilm": minilm,
    }
    for model_name, original in sources.items():
        (folder / model_name).mkdir(parents=True, exist_ok=True)
        path = shutil.copyfile(original, folder / model_name / "original.onnx")
        make_float_copies(path)
        weights = quantization.QuantType.QInt8 if model_name == "minilm" else quantization.QuantType.QUInt8
        quantization.quantize_dynamic(path, path.with_name("int8-dynamic.onnx"), weight_type=weights)
        if model_name != "minilm":
            is_cifar = model_name == "resnet20"
            make_static_copies(path, cifar_images(data) if is_cifar else photographs(data, onnx.load(path)))
