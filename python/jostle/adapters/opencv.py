"""OpenCV's DNN module on the CPU, with its own engine."""

from __future__ import annotations

import os
import re
from importlib.metadata import distributions
from typing import Any

# This would overrule the engine that `load` asks for, and could put ONNX Runtime in its place.
os.environ.pop("OPENCV_FORCE_DNN_ENGINE", None)

import cv2
import onnx

# The package's version has a fourth number, which the module's lacks.
PACKAGES = [
    each.version for each in distributions() if re.match("opencv.*python", each.metadata["Name"] or "")
]
VERSION = next((each for each in PACKAGES if each.startswith(cv2.__version__ + ".")), cv2.__version__)
# By its documentation, its integer arithmetic saturates.
LACKS = ("sequence", "wrapping")
# 5.0 calls it the new engine, and earlier releases have no other.
ENGINE = [getattr(cv2.dnn, name) for name in ("ENGINE_OPENCV", "ENGINE_NEW") if hasattr(cv2.dnn, name)][:1]

cv2.setNumThreads(1)


def load(path: str) -> Any:
    model = onnx.load(path, load_external_data=False)
    # The manifest's onnx is about as old as the release, which cannot know what later opsets have changed.
    if any(not each.domain and each.version > onnx.defs.onnx_opset_version() for each in model.opset_import):
        raise NotImplementedError("its opset is too new")
    # The importer swallows its errors, and gives an empty net.
    errors = []
    cv2.redirectError(lambda _code, _function, text, file, _line: errors.append(f"{file}\n{text}"))
    try:
        net = cv2.dnn.readNetFromONNX(path, *ENGINE)
    finally:
        cv2.redirectError(None)
    if errors and net.empty():
        raise cv2.error(errors[-1])
    return net, [output.name for output in model.graph.output]


def compile(model: Any) -> Any:
    """There is no unoptimised mode: after `enableFusion(False)`, this engine no longer finds its inputs."""
    return model


def run(compiled: Any, inputs: dict[str, Any]) -> list[Any]:
    net, outputs = compiled
    for name, value in inputs.items():
        net.setInput(value, name)
    return list(net.forward(outputs))


# Reproducers end here.


def explain(error: Exception) -> str:
    """Keeps the name of the source file, and the complaint."""
    chatter = (
        r"OpenCV\(\S+\)|\S*/(?=\S+\.[ch]pp)|:\d+: error|: \(-\d+:[^)]*\)"
        r"|in function '[^']*'|^>|the model '[^']*'"
    )
    return re.sub(chatter, "", str(error), flags=re.MULTILINE)
