"""Stands for `torch.compile` where the target is the ONNX exporter, which keeps only a program's results.

ONNX Runtime runs the model, without its optimiser, to nominate a failure. A reproducer uses ONNX's own
evaluator, so that a fault of either runtime is no finding.
"""

import re
from collections.abc import Callable
from typing import Any

import onnx
import onnx.reference
import onnxruntime
import torch
import torch.utils._pytree as pytree

from .source import LackError, UnusableError

TIERS = ["export", "onnx", "optimized"]
# Errors by which a step says that it lacks something, or that ONNX has no operator for these types.
LACKS = re.compile(
    r"(?i)No ONNX function|Not_?Implemented|not (yet |currently )?(supported|implemented)|is invalid\b"
    r"|unsupported|only support|does not support|are supported|be converted to MLDataType"
    r"|DataDependent|DynamicOutputShape|ConstraintViolation|Guard failed|register a pytree"
    r"|No corresponding Numpy type"
)


def copies_of(args: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, torch.clone, args)


def exported(program: Any, args: Any, dynamic: Any) -> Any:
    module = type("Module", (torch.nn.Module,), {"forward": lambda self, *args: program(*args)})()
    module.parts = torch.nn.ModuleList(
        each
        for each in [program, *getattr(program, "__globals__", {}).values()]
        if isinstance(each, torch.nn.Module)
    )
    sizes = [
        dict.fromkeys(range(x.dim()), torch.export.Dim.AUTO) if torch.is_tensor(x) else None for x in args
    ]
    return torch.export.export(
        module, args, dynamic_shapes={"args": tuple(sizes)} if dynamic and args else None
    )


def run_model(model: Any, args: Any, run: Any) -> list[Any]:
    given = [x.numpy(force=True).copy() for x in pytree.tree_leaves(args) if torch.is_tensor(x)]
    return [
        torch.tensor(y)
        for y in run(None, dict(zip((each.name for each in model.graph.input), given, strict=True)))
    ]


def through_onnx(program: Any, dynamic: Any = None) -> Any:
    def call(*args: Any) -> Any:
        if not models or not dynamic:
            models[:] = [
                torch.onnx.export(exported(program, copies_of(args), dynamic), verbose=False).model_proto
            ]
            onnx.checker.check_model(models[0], full_check=True)
        values = iter(run_model(models[0], args, onnx.reference.ReferenceEvaluator(models[0]).run))
        return pytree.tree_map(lambda y: y if y is None else next(values), program(*args))

    models: list[Any] = []
    return call


class Exporter:
    def __init__(
        self, tier: str, dynamic: bool | None, program: Callable[..., Any], is_strict: bool = False
    ) -> None:
        self.tier, self.dynamic, self.program, self.is_strict = tier, dynamic, program, is_strict
        self.graph: Any = None

    def export(self, args: Any) -> None:
        self.graph = exported(self.program, args, self.dynamic)
        if self.tier != "export":
            self.model = torch.onnx.export(
                self.graph, optimize=self.tier == "optimized", verbose=False
            ).model_proto
            onnx.checker.check_model(self.model, full_check=True)
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.intra_op_num_threads, options.log_severity_level = 1, 4
            self.session = onnxruntime.InferenceSession(self.model.SerializeToString(), options)

    def __call__(self, *args: Any) -> Any:
        tensors = [x for x in pytree.tree_leaves(args) if torch.is_tensor(x) and x.numel()]
        versions = [x._version for x in tensors]
        try:
            if self.graph is None or not self.dynamic:
                self.export(copies_of(args))
            elif not self.takes(args):
                raise UnusableError("the exported program is not for these arguments")
            if self.tier == "export":
                return self.graph.run_decompositions().module()(*args)
            values = iter(self.run(args))
        except UnusableError:
            raise
        except Exception as error:
            causes = [error]
            while causes[-1].__cause__:
                causes.append(causes[-1].__cause__)  # type: ignore[arg-type]
            cause = f"{type(causes[-1]).__name__}: {causes[-1]}"
            if LACKS.search(cause) and not self.is_strict:
                raise LackError(f"it is not supported: {cause[:300]}") from error
            raise
        result = self.program(*args)
        is_written = versions != [x._version for x in tensors]
        if is_written and len({x.untyped_storage().data_ptr() for x in tensors}) < len(tensors):
            raise UnusableError("it is not supported: an ONNX model's inputs cannot share memory")
        if any(
            y is not None and (not torch.is_tensor(y) or y.is_complex()) for y in pytree.tree_leaves(result)
        ):
            raise UnusableError(
                "it is not supported: ONNX has no such result as a complex tensor or a Python value"
            )
        return pytree.tree_map(lambda y: y if y is None else next(values), result)

    def takes(self, args: Any) -> bool:
        try:
            self.graph.module()(*copies_of(args))
        except Exception:
            return False
        return True

    def run(self, args: Any) -> list[Any]:
        try:
            return run_model(self.model, args, self.session.run)
        except (TypeError, ValueError) as error:  # NumPy lacks the type, or the model has other inputs.
            raise UnusableError(f"it is not supported: {error}") from error
