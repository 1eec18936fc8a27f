"""Apache TVM: the ONNX front end of Relax, and the LLVM back end."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
import tempfile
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


def compile(model: Any, optimize: bool = True, without: str = "", screen: bool = False) -> Any:
    """By default, TVM neither fuses nor folds on a CPU, so that is the unoptimised mode."""
    module, outputs = model
    if screen:
        # The cheap way reaches into TVM, and so may not fit another release.
        with contextlib.suppress(AttributeError, TypeError):
            return compile_cheaply(module, optimize, without), outputs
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


# Reproducers end here.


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


# Screening. Machine code takes most of a compilation, and most of that code only checks a kernel's arguments.
# So a kernel is compiled at -O0, without those checks if its sizes are fixed, and only once.

MOST_KERNELS = 2000
kernels: dict[int, Any] = {}


def digest(function: Any) -> int:
    return int(sys.modules.get("tvm_ffi", tvm.ir).structural_hash(function))


def build_kernels(functions: dict[str, Any], checks: bool) -> Any:
    named = {name: function.with_attr("global_symbol", name) for name, function in functions.items()}
    with tvm.transform.PassContext(config={"tirx.disable_assert": not checks}):
        library = tvm.tirx.build(tvm.IRModule(named), tvm.target.Target({"kind": "llvm", "opt-level": 0}))
    # LLVM drops debug information that lacks this flag.
    code = library.inspect_source("ll").replace('"Debug Info Version"', '"unused"')
    # The JIT optimises at any level, unless a function forbids it.
    code = re.sub(r'(?m)^(attributes #\d+ = \{)(?= (noinline )?"target-cpu")', r"\1 noinline optnone", code)
    with tempfile.NamedTemporaryFile("w", suffix=".ll", dir=os.environ.get("JOSTLE_SCRATCH")) as file:
        file.write(code)
        file.flush()
        return tvm.runtime.load_module(file.name)


def fixed_operands(function: Any) -> list[Any] | None:
    """Their shapes and types, if all are tensors of fixed sizes."""
    types = [parameter.ty for parameter in function.params]
    if not all(
        hasattr(each, "shape") and all(isinstance(n, tvm.tirx.IntImm) for n in each.shape) for each in types
    ):
        return None
    return [(tuple(map(int, each.shape)), str(each.dtype)) for each in types]


def call_kernel(name: str, function: Any, operands: list[Any] | None, library: Any, *arguments: Any) -> Any:
    """Has TVM's own checks refuse arguments that do not fit."""
    if operands is not None and operands != [(tuple(each.shape), str(each.dtype)) for each in arguments]:
        library = build_kernels({name: function}, checks=True)
    return library[name](*arguments)


def kernels_for(functions: dict[str, Any]) -> dict[str, Any]:
    if len(kernels) > MOST_KERNELS:
        kernels.clear()
    keys = {name: digest(each.without_attr("global_symbol")) for name, each in functions.items()}
    missing = {key: name for name, key in keys.items() if key not in kernels}
    operands = {name: fixed_operands(functions[name]) for name in missing.values()}
    for checks in (False, True):
        if batch := {name: functions[name] for name in operands if (operands[name] is None) == checks}:
            library = build_kernels(batch, checks)
            for name, function in batch.items():
                kernels[keys[name]] = functools.partial(call_kernel, name, function, operands[name], library)
    return {name: kernels[key] for name, key in keys.items()}


def build_for_folding(function: Any, _target: Any) -> Any:
    """FoldConstant compiles each node that it folds."""
    key = digest(function)
    if key not in kernels:
        kernels[key] = build_kernels({str(function.attrs["global_symbol"]): function}, checks=False)
    return kernels[key]


def compile_cheaply(module: Any, optimize: bool, without: str) -> Any:
    target = tvm.target.Target("llvm")
    pipeline = relax.get_default_pipeline(target) if optimize else relax.get_pipeline("default")
    tvm.register_global_func("tirx.build", build_for_folding, override=True)
    try:
        with target, tvm.transform.PassContext(opt_level=3 if optimize else 2, disabled_pass=[without]):
            module = pipeline(module)
    finally:
        tvm.register_global_func("tirx.build", tvm.tirx.build, override=True)
    builder = relax.ExecBuilder()
    rest = relax.vm_build._vmcodegen(builder, module)
    functions = {
        name.name_hint: each for name, each in rest.functions_items() if isinstance(each, tvm.tirx.PrimFunc)
    }
    # The machine looks among the global functions for a kernel that was not linked in.
    for name, kernel in kernels_for(functions).items():
        tvm.register_global_func(name, kernel, override=True)
    return relax.VirtualMachine(relax.vm_build._vmlink(builder, target).mod, tvm.cpu())
