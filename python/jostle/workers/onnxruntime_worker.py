"""Runs ONNX Runtime through its Python package, for builds that ship no libonnxruntime, as in 1.16."""

from __future__ import annotations

import re

import onnxruntime

from .arrays import decode_inputs, encode_outputs
from .protocol import Header, Message, serve

INFO, FATAL = 1, 4
DISABLED_PASSES = "optimization.disable_specified_optimizers"
NOT_CARRIED = re.compile(r"bfloat16|float\de\w+|u?int[24]\b|string|map")


def load(header: Header, model: bytes | str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    level = f"ORT_ENABLE_{header['level'].upper()}" if header["optimize"] else "ORT_DISABLE_ALL"
    options.graph_optimization_level = getattr(levels, level)
    options.enable_mem_pattern = header["memory_pattern"]
    options.enable_cpu_mem_arena = header["arena"]
    if header["parallel"]:
        options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
        options.inter_op_num_threads = 2
    options.intra_op_num_threads = header["threads"]
    options.log_severity_level = INFO if header["verbose"] else FATAL
    for key, value in header["config"].items():
        options.add_session_config_entry(key, value)
    # Old builds know only the keyword argument, not the entry.
    disabled = [name for name in header["config"].get(DISABLED_PASSES, "").split(";") if name]
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], disabled_optimizers=disabled
    )


def answer(header: Header, blobs: list[bytes]) -> Message:
    try:
        session = load(header, header["path"] or blobs[0])
        for port in session.get_inputs() + session.get_outputs():
            if foreign := NOT_CARRIED.search(port.type):
                return {
                    "ending": "unsupported",
                    "message": f"NumPy cannot pass {foreign[0]} to this build",
                }, []
        if header["load_only"]:
            return encode_outputs([])
        names = [port.name for port in session.get_inputs()]
        inputs = iter(decode_inputs(header, blobs))
        runs = [session.run(None, dict(zip(names, inputs))) for _ in range(header["runs"])]
        return encode_outputs([output for outputs in runs for output in outputs])
    except Exception as error:  # Whatever the target raises is its answer.
        message = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", str(error))
        ending = "unsupported" if type(error).__name__ == "NotImplemented" else "error"
        return {"ending": ending, "message": message}, []


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(FATAL)
    onnxruntime.disable_telemetry_events()
    serve({"version": onnxruntime.__version__}, answer)
