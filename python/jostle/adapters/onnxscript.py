"""The optimiser of ONNX Script, which PyTorch's exporter runs by default."""

from __future__ import annotations

import contextlib
import logging
import sys
from typing import Any
from unittest import mock

import onnx
import onnx.reference
import onnxscript.optimizer
import onnxscript.rewriter

VERSION = onnxscript.__version__
logging.disable()


def switches() -> dict[str, Any]:
    """It has no option to leave out a step, so each of these patches one out. Old releases have fewer."""
    modules = {
        name: vars(each)
        for name, each in sys.modules.copy().items()
        if name.startswith(("onnxscript.", "onnx_ir."))
    }
    names = {id(value): name for module in modules.values() for name, value in module.items()}
    found: dict[str, Any] = {}
    for rule in getattr(onnxscript.rewriter, "_DEFAULT_REWRITE_RULES", ()):
        found[rule.name or names.get(id(rule), "commuted_rule")] = mock.patch.object(
            rule, "try_rewrite", return_value=None
        )
    folding = modules.get("onnxscript.optimizer._constant_folding", {})
    for key in folding["registry"].op_evaluators if folding else ():
        found[f"fold_{key[1]}"] = mock.patch.dict(folding["registry"].op_evaluators, {key: []})
    for name, step in modules.get("onnx_ir.passes.common", {}).items():
        if name.startswith(("Lift", "Dedup", "Common", "Output", "Name", "Inline", "RemoveUnused")):
            unchanged = lambda _, model: onnxscript.ir.passes.PassResult(model, False)  # noqa: E731
            found[name] = mock.patch.object(step, "call", unchanged)
    if folding:
        found["constant_folding"] = mock.patch.object(
            folding["_reference_evaluator"], "evaluate", return_value=None
        )
    return found


SWITCHES = switches()
PASSES = (*SWITCHES, "shape_inference")


def transform(path: str, without: str = "") -> Any:
    with SWITCHES.get(without, contextlib.nullcontext()):
        return onnxscript.optimizer.optimize(
            onnx.load(path), onnx_shape_inference=without != "shape_inference"
        )


# Reproducers end here.


def evaluate(path: str) -> Any:
    return onnx.reference.ReferenceEvaluator(path).run(None, {})


def explain(error: BaseException) -> str:
    """The first cause, under the reports of the passes that it went through."""
    while error.__cause__ is not None:
        error = error.__cause__
    return f"{type(error).__name__}: {error}"
