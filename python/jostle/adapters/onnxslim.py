"""OnnxSlim, with its defaults."""

from __future__ import annotations

from typing import Any

import onnxslim
from onnxslim.core.pattern.registry import get_fusion_patterns

VERSION = onnxslim.__version__
PATTERNS = tuple(get_fusion_patterns())
STEPS = ("subexpression_elimination", "weight_tying", "dead_node_elimination", "constant_folding")
# A step that only opens the way for another comes after it.
PASSES = (*PATTERNS, *STEPS, "shape_inference")


def transform(path: str, without: str = "") -> Any:
    return onnxslim.slim(
        path,
        skip_fusion_patterns=[without] if without in PATTERNS else None,
        skip_optimizations=[without],
        no_shape_infer=without == "shape_inference",
    )


# Reproducers end here.


def evaluate(path: str) -> Any:
    """It folds constants only if ONNX Runtime is installed."""
    try:
        import onnxruntime
    except ImportError as error:
        raise NotImplementedError from error
    return onnxruntime.InferenceSession(path).run(None, {})
