"""PyTorch's ONNX exporter. A model is a Python file with a function `program`."""

from __future__ import annotations

import runpy
from typing import Any

import numpy as np
import torch

VERSION = torch.__version__
PASSES = ("optimizer",)


class Module(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, program: Any) -> None:
        super().__init__()
        self.program = program

    def forward(self, *inputs: Any) -> Any:
        return self.program(*inputs)


def load(path: str) -> Any:
    return runpy.run_path(path)["program"]


def compile(program: Any, optimize: bool = True, without: str = "") -> Any:
    return Module(program).eval(), optimize, without


def run(compiled: Any, inputs: dict[str, Any]) -> list[Any]:
    """The bytes of the exported model, which is then run elsewhere; or else the outputs in eager mode."""
    module, exports, without = compiled
    tensors = tuple(map(torch.tensor, inputs.values()))
    if not exports:
        return [output.numpy(force=True) for output in module(*tensors)]
    exported = torch.onnx.export(
        module, tensors, input_names=list(inputs), optimize=not without, verbose=False
    )
    return [np.frombuffer(exported.model_proto.SerializeToString(), np.uint8)]


def explain(error: BaseException) -> str:
    """The first cause, under the exporter's advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def warm_up() -> None:
    run(compile(lambda x: (x.sin(),)), {"x": np.ones(2, "float32")})
