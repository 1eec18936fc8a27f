"""Runs a reproducer's model in ONNX Runtime's Python package."""

from . import HOLE

THREADS = KEY = VALUE = graph = model = runs = expected = HOLE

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

# section: repeat
import numpy as np

# Only some runs go wrong.
for _ in range(5000):
    pairs = zip(results, expected)
    if not all(
        np.allclose(got, want, 0, np.maximum(below, above), True) for got, (_, want, below, above) in pairs
    ):
        break
    results = [value for inputs in runs for value in session.run(None, inputs)]

# section: run_with_bytes
import ctypes
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


# NumPy lacks bfloat16 and the low-bit types, so they are float32 or int8 here and cross over as bytes.
def is_foreign(code: int) -> bool:
    return code >= onnx.TensorProto.BFLOAT16


def to_ort(array: Any, info: Any) -> Any:
    if not is_foreign(code := info.type.tensor_type.elem_type):
        return ort.OrtValue.ortvalue_from_numpy(array)
    data = numpy_helper.from_array(array.astype(helper.tensor_dtype_to_np_dtype(code))).raw_data
    value = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, code)
    if data:
        ctypes.memmove(value.data_ptr(), data, len(data))
    return value


def from_ort(value: Any) -> Any:
    if not is_foreign(code := value.element_type()):
        return value.numpy()
    tensor = numpy_helper.from_array(np.zeros(value.shape(), helper.tensor_dtype_to_np_dtype(code)))
    if tensor.raw_data:
        tensor.raw_data = ctypes.string_at(value.data_ptr(), len(tensor.raw_data))
    return numpy_helper.to_array(tensor).astype("int8" if "int" in value.data_type() else "float32")


feeds = [{info.name: to_ort(inputs[info.name], info) for info in graph.input} for inputs in runs]
results = [from_ort(value) for each in feeds for value in session.run_with_ort_values(None, each)]
