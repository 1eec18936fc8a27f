"""ONNX Simplifier, with its defaults."""

from __future__ import annotations

from typing import Any

import onnx
import onnx.reference
import onnxsim
from onnxsim import onnxsim_cpp2py_export

VERSION = onnxsim.__version__.lstrip("v")
NEWEST = getattr(onnxsim_cpp2py_export, "max_default_domain_opset_version", onnx.defs.onnx_opset_version)()
# These mostly open the way for another pass, which is then the one to blame.
GENERAL = ("eliminate_nop", "eliminate_identity", "eliminate_deadend", "extract_constant_to_initializer")
# Asking for the optional passes makes it register its own, which come on top of onnxoptimizer's.
OPTIONAL: list[str] = getattr(onnxsim_cpp2py_export, "_list_other_optimizers", list)()
OPTIMIZERS: list[str] = getattr(onnxsim_cpp2py_export, "_list_optimizers", list)()
# It runs this one unasked all the same.
OPTIMIZERS += [name for name in OPTIONAL if name == "fuse_matmul_add_bias_into_gemm_batched"]
OPTIMIZERS.sort(key=lambda name: name.startswith(GENERAL))
PASSES = (*OPTIMIZERS, "constant_folding", "shape_inference")


def transform(path: str, without: str = "") -> Any:
    model = onnx.load(path)
    if any(each.domain == "" and each.version > NEWEST for each in model.opset_import):
        raise NotImplementedError(f"its own copy of ONNX ends at opset {NEWEST}")
    simplified, _ = onnxsim.simplify(
        model,
        skipped_optimizers=[without] if without in OPTIMIZERS else None,
        skip_constant_folding=without == "constant_folding",
        skip_shape_inference=without == "shape_inference",
    )
    return simplified


# Reproducers end here.


def evaluate(path: str) -> Any:
    """It folds constants with ONNX Runtime if that is installed."""
    try:
        import onnxruntime
    except ImportError:
        return onnx.reference.ReferenceEvaluator(path).run(None, {})
    return onnxruntime.InferenceSession(path).run(None, {})
