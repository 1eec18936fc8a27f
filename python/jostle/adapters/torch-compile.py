"""`torch.compile` with Inductor. A model is a Python file with a function `program`."""

from __future__ import annotations

import runpy
from typing import Any

import torch

VERSION = torch.__version__
SWITCHES: dict[str, dict[str, Any]] = {
    "pattern_matcher": {"pattern_matcher": False},
    "constant_folding": {"joint_graph_constant_folding": False},
    "vectorization": {"cpp.simdlen": 1},
    "fusion": {"max_fusion_size": 1},
}
PASSES = tuple(SWITCHES)

torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


def load(path: str) -> Any:
    return runpy.run_path(path)["program"]


def compile(
    program: Any, optimize: bool = True, without: str = "", dynamic: bool = False, device: str = "cpu"
) -> Any:
    if device != "cpu" and not torch.cuda.is_available():
        raise SystemExit("this PyTorch has no CUDA; name one that has with --python")
    torch.compiler.reset()
    # Otherwise Inductor is allowed to keep float16 intermediates in float32.
    options = {"emulate_precision_casts": True, **SWITCHES.get(without, {})}
    return torch.compile(program, dynamic=dynamic, options=options) if optimize else program, device


def run(compiled: Any, inputs: dict[str, Any]) -> list[Any]:
    program, device = compiled
    outputs = program(*(torch.tensor(value, device=device) for value in inputs.values()))
    return [output.numpy(force=True) for output in outputs]


def explain(error: Exception) -> str:
    """A C++ compiler's complaint, or else the start of the message."""
    lines = str(error).strip().splitlines() or [""]
    complaints = [line.partition("error: ")[2] for line in lines if "error: " in line]
    return f"{type(error).__name__}: {lines[0]} {''.join(complaints[:1])}"


def warm_up() -> None:
    torch.compile(lambda x: x.sin().sum())(torch.ones(20))
