"""OpenVINO's CPU plugin, at float32."""

from __future__ import annotations

import re
import sys
from typing import Any

# Importing the model converter would send telemetry.
sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

VERSION = openvino.__version__.partition("-")[0]
# By its documentation, it computes these as float32 or int32. Its 8-bit arithmetic saturates.
LACKS = ("float64", "float16", "int64", "uint64", "uint32", "int16", "uint16", "wrapping", "sequence")
# Where it was, and what the node looked like.
CHATTER = re.compile(
    r"Exception from \S+|\S*src/\S*/|Check 'false' failed at \S+|FrontEnd API failed with \w+:|Summary:"
    r"|Model wasn't fully converted\.( Failed operations detailed log:)?|-- \S+ with a message:"
    r"|While validating (ONNX )?node '.*':|END: node: .* CALLBACK HAS THROWN:|-- Conversion is failed for.*"
)

core = openvino.Core()


def load(path: str) -> Any:
    return core.read_model(path)


def compile(model: Any, threads: int = 1) -> Any:
    settings = {
        "EXECUTION_MODE_HINT": "ACCURACY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,
    }
    return core.compile_model(model, "CPU", settings)


def run(compiled: Any, inputs: dict[str, Any]) -> list[Any]:
    request = compiled.create_infer_request()
    # It drops inputs that nothing reads, and may rename one that is also an output.
    for index, port in enumerate(compiled.inputs):
        names = (port.get_names() | {port.node.friendly_name}) & inputs.keys()
        if not names and len(compiled.inputs) < len(inputs):
            raise NotImplementedError("its inputs cannot be told apart")
        request.set_input_tensor(index, openvino.Tensor(inputs[min(names, default=list(inputs)[index])]))
    # On one thread `infer` drops errors, and leaves the outputs unwritten.
    request.start_async()
    request.wait()
    return [tensor.data.copy() for tensor in request.output_tensors]


def explain(error: Exception) -> str:
    return CHATTER.sub("", str(error))


def warm_up() -> None:
    """Loads the plugin. To compile would start threads, and a process with those cannot be copied."""
    core.get_property("CPU", "FULL_DEVICE_NAME")
