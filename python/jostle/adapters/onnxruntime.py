"""ONNX Runtime's CUDA provider, with TF32 off."""

from __future__ import annotations

from typing import Any

import onnxruntime

VERSION = onnxruntime.__version__
PROVIDER = "CUDAExecutionProvider"

if PROVIDER not in onnxruntime.get_available_providers():
    raise SystemExit("this ONNX Runtime has no CUDA provider")
onnxruntime.disable_telemetry_events()
if hasattr(onnxruntime, "preload_dlls"):
    onnxruntime.preload_dlls()


def compile(
    path: str, optimize: bool = True, device: str = "cuda", threads: int = 1, session: Any = None
) -> Any:
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    for key, value in {"session.record_ep_graph_assignment_info": "1", **(session or {})}.items():
        options.add_session_config_entry(key, value)
    provider = (PROVIDER, {"use_tf32": 0, "device_id": int(device.partition(":")[2] or 0)})
    compiled = onnxruntime.InferenceSession(path, options, providers=[provider], enable_fallback=False)
    if PROVIDER not in compiled.get_providers():
        raise ImportError("the CUDA provider does not start")
    return compiled


def placement(compiled: Any) -> str:
    """A node without a CUDA kernel is given to the CPU provider, and so is arithmetic on shapes."""
    if not hasattr(compiled, "get_provider_graph_assignment_info"):
        return "this release does not say which nodes ran on the CPU"
    parts = compiled.get_provider_graph_assignment_info()
    on_cpu = sorted({node.op_type for part in parts if part.ep_name != PROVIDER for node in part.get_nodes()})
    if not on_cpu:
        return ""
    rest = "the rest on CUDA" if any(part.ep_name == PROVIDER for part in parts) else "nothing on CUDA"
    return f"{', '.join(on_cpu)} ran on the CPU, and {rest}"


def run(compiled: Any, inputs: dict[str, Any]) -> list[Any]:
    return list(compiled.run(None, inputs))
