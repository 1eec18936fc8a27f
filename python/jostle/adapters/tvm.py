"""Apache TVM: the ONNX front end of Relax, and the LLVM back end."""

from __future__ import annotations

import os
import re
import traceback
from pathlib import Path
from typing import Any

os.environ.setdefault("TVM_NUM_THREADS", "1")

import numpy as np
import onnx
import onnx.parser
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

VERSION = tvm.__version__
LIBRARY = max(Path(tvm.__file__).parent.rglob("libtvm*.so"), key=os.path.getsize, default="")
LACKS = ("sequence",)
PASSES = ("FoldConstant", "FuseOps", "LLVM")


def load(path: str) -> Any:
    model = onnx.load(path)
    return relax.transform.DecomposeOpsForInference()(from_onnx(model)), model.graph.output


def compile(model: Any, optimize: bool = True, without: str = "") -> Any:
    """By default, TVM neither fuses nor folds on a CPU, so that is the unoptimised mode."""
    module, outputs = model
    if not optimize:
        return relax.VirtualMachine(tvm.compile(module, tvm.target.Target("llvm")), tvm.cpu()), outputs
    tuned = {"mcpu": tvm.target.codegen.llvm_get_system_cpu(), "opt-level": 3}
    target = tvm.target.Target({"kind": "llvm", **({"opt-level": 0} if without == "LLVM" else tuned)})
    with tvm.transform.PassContext(opt_level=3, disabled_pass=[without]):
        built = tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))
    return relax.VirtualMachine(built, tvm.cpu()), outputs


def to_numpy(value: Any) -> Any:
    if isinstance(value, tvm.runtime.Tensor):
        return value.numpy()
    if isinstance(value, tvm.ir.Array):
        return [to_numpy(item) for item in value]
    return np.array(value, np.int64 if isinstance(value, tuple) else None)


def run(compiled: Any, inputs: dict[str, Any]) -> list[Any]:
    machine, outputs = compiled
    results = to_numpy(machine["main"](*map(tvm.runtime.tensor, inputs.values())))
    return [results] if len(outputs) == 1 else list(results)


def explain(error: Exception) -> str:
    """The front end says what it lacks with an error of its own, and in any words."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    if last.filename.endswith("onnx_frontend.py") and (last.line or "").startswith(("raise", "assert")):
        return f"not supported by the front end: {error or last.line}"
    # What follows these is the program's own text, which differs from case to case.
    message = re.sub(r'ir\.Op\(.*?name="([\w.]+)".*?support_level=\d+\)', r"\1", str(error), flags=re.DOTALL)
    message = re.sub(r"(R\.[\w.]+)\(.*|(ErrorContext)\(.*", r"\1\2", message, flags=re.DOTALL)
    return f"{type(error).__name__}: {message}"


def warm_up() -> None:
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 18]> g (float[1] x) => (float[1] y) { y = Identity(x) }'
    )
    run(compile((from_onnx(model), ["y"])), {"x": np.ones(1, "float32")})
