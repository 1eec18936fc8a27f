"""ONNX Optimizer, with the passes that it runs by default."""

from __future__ import annotations

from typing import Any

import onnx
import onnxoptimizer

VERSION = onnxoptimizer.__version__
DEFAULTS = onnxoptimizer.get_fuse_and_elimination_passes()
# These mostly open the way for another pass, which is then the one to blame.
GENERAL = ("eliminate_nop", "eliminate_identity", "eliminate_deadend", "extract_constant_to_initializer")
PASSES = sorted(DEFAULTS, key=lambda name: name.startswith(GENERAL))


def transform(path: str, without: str = "", fixed_point: bool = False) -> Any:
    """Many passes act only on values whose shapes the model declares, so it gets the model with those too."""
    passes = [name for name in DEFAULTS if name != without]
    model = onnx.load(path)
    forms = {
        "the model as it is": model,
        "the model with inferred shapes": onnx.shape_inference.infer_shapes(model),
    }
    return {label: onnxoptimizer.optimize(form, passes, fixed_point) for label, form in forms.items()}
