"""Runs a reproducer's model in ONNX Runtime's Python package."""

from . import HOLE

THREADS = KEY = VALUE = graph = model = runs = HOLE

# section: options
import onnxruntime as ort

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.LEVEL
options.intra_op_num_threads = THREADS

# section: no_memory_pattern
options.enable_mem_pattern = False
# section: no_arena
options.enable_cpu_mem_arena = False
# section: parallel
options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
options.inter_op_num_threads = 2
# section: entry
options.add_session_config_entry(KEY, VALUE)

# section: session
session = ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
version = ort.__version__

# section: run
results = [value for inputs in runs for value in session.run(None, inputs)]

# section: run_with_bfloat16
import ctypes
from typing import Any

import numpy as np
import onnx


# NumPy has no bfloat16, so such tensors are float32 here and cross over as their upper 16 bits.
def to_ort(array: Any, info: Any) -> Any:
    if info.type.tensor_type.elem_type != onnx.TensorProto.BFLOAT16:
        return ort.OrtValue.ortvalue_from_numpy(array)
    bits = np.array(array.view(np.uint32) >> 16, np.uint16)
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)


def from_ort(value: Any) -> Any:
    if value.data_type() != "tensor(bfloat16)":
        return value.numpy()
    size = int(np.prod(value.shape()))
    bits = np.frombuffer(ctypes.string_at(value.data_ptr(), 2 * size) if size else b"", np.uint16)
    return (bits.astype(np.uint32) << 16).view(np.float32).reshape(value.shape())


feeds = [{info.name: to_ort(inputs[info.name], info) for info in graph.input} for inputs in runs]
results = [from_ort(value) for each in feeds for value in session.run_with_ort_values(None, each)]
