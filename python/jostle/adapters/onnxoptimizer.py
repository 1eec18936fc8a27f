"""ONNX Optimizer, with the passes that it runs by default."""

from __future__ import annotations

from typing import Any

import onnx
import onnxoptimizer

VERSION = onnxoptimizer.__version__
DEFAULTS = onnxoptimizer.get_fuse_and_elimination_passes()
# These mostly open the way for another pass, which is then the one to blame.
GENERAL = ("eliminate_identity", "eliminate_deadend", "extract_constant_to_initializer")
PASSES = sorted(DEFAULTS, key=lambda name: name in GENERAL)


def transform(path: str, without: str = "", fixed_point: bool = False) -> Any:
    return onnxoptimizer.optimize(
        onnx.load(path), [name for name in DEFAULTS if name != without], fixed_point
    )
