"""What every reproducer of a compiler has. The target's own section comes before `sequences`."""

from . import HOLE

NODES = INPUTS = OUTPUTS = INITIALIZERS = OPSETS = IR_VERSION = FUNCTIONS = INDEX = NAME = HOLE
PROGRAM = RUNS = EXPECTED = PERTURB = SECONDS = MEMORY_MB = TITLE = SHARE = results = version = HOLE

# section: model
import onnx
from onnx import TensorProto, helper  # noqa: F401

graph = helper.make_graph(
    nodes=NODES,
    name="repro",
    inputs=INPUTS,
    outputs=OUTPUTS,
    initializer=INITIALIZERS,
)
opsets = OPSETS
model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

# section: stored_model
from pathlib import Path

model = onnx.load(Path(__file__).with_name("model.onnx"))
graph = model.graph

# section: functions
model.functions.extend(FUNCTIONS)

# section: attribute_reference
model.functions[INDEX].node[0].attribute.add(name=NAME, ref_attr_name=NAME, type=onnx.AttributeProto.TYPE)

# section: raw_data
# As exporters store them. A runtime may read this field by other code.
for tensor in model.graph.initializer:
    tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))

# section: check_model
if opsets[0].version <= onnx.defs.onnx_opset_version():
    onnx.checker.check_model(model)

# section: program
import torch  # noqa: F401

PROGRAM  # noqa: B018

# section: expectations
import numpy as np
from numpy import inf, nan  # noqa: F401

runs = RUNS
# Each output by the operator specification, and how far below and above it rounding may go (inf: unchecked).
expected = EXPECTED

# section: stored_case
from pathlib import Path
from typing import Any

import numpy as np  # noqa: F811
import onnx
from onnx import numpy_helper

folder = Path(__file__).parent
model = onnx.load(folder / "model.onnx")
graph = model.graph


def stored(kind: str, ports: Any) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for index, port in enumerate(ports):
        if (file := folder / "test_data_set_0" / f"{kind}_{index}.pb").exists():
            if port.type.HasField("sequence_type"):
                values[port.name] = numpy_helper.to_list(onnx.SequenceProto.FromString(file.read_bytes()))
            else:
                values[port.name] = numpy_helper.to_array(onnx.load_tensor(file))
    return values


def allowance(want: Any) -> float:
    if want.dtype == object:
        return 0
    share = SHARE or (min(512 * np.finfo(want.dtype).eps, 0.05) if want.dtype.kind == "f" else 0)
    return float(share * np.abs(want[np.isfinite(want)].astype(float)).max(initial=0))


weights = {tensor.name for tensor in graph.initializer}
runs = [stored("input", [port for port in graph.input if port.name not in weights])]
# Each stored output, and how far below and above it rounding may go.
expected = [
    (name, want, allowance(want), allowance(want))
    for name, value in stored("output", graph.output).items()
    for want in (value if isinstance(value, list) else [value])
]

# section: any_answer
results = expected = []

# section: fresh_memory
import ctypes

ctypes.CDLL(None).mallopt(-6, PERTURB)  # glibc's M_PERTURB: new memory is not zero

# section: time_limit
import faulthandler

faulthandler.dump_traceback_later(SECONDS, exit=True)

# section: memory_limit
import os
import threading
import time
from pathlib import Path


def watch_memory(limit_mb: float) -> None:
    while int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") < limit_mb * 2**20:
        time.sleep(0.01)
    print(f"It used more than {limit_mb} MB", flush=True)
    os._exit(1)


threading.Thread(target=watch_memory, args=[MEMORY_MB], daemon=True).start()

# section: maps
import numpy as np  # noqa: F811


# A sequence of maps is compared as a matrix of its sorted keys and one of their values.
def unzipped(maps: list[dict[object, float]]) -> list[object]:
    table = np.array([sorted(each.items()) for each in maps], object)
    return [
        table[..., 0].astype(object if isinstance(table[0, 0, 0], str) else "int64"),
        table[..., 1].astype("float32"),
    ]


results = [
    unzipped(value) if isinstance(value, list) and value and isinstance(value[0], dict) else value
    for value in results
]

# section: sequences
results = [part for value in results for part in (value if isinstance(value, list) else [value])]

# section: verdict
import sys

correct = len(results) == len(expected)
for got, (name, want, below, above) in zip(results, expected):
    if got is None:
        sys.exit(f"{name} was never written")
    if got.dtype == want.dtype and got.shape == want.shape:
        right = (got == want) | ((got != got) & (want != want)) | np.isinf(above)
        if want.dtype.kind == "f":
            with np.errstate(all="ignore"):
                largest = np.finfo(want.dtype).max
                error = np.clip(got, -largest, largest).astype(np.float64) - want
                right |= (error >= -below) & (error <= above)
        if right.all():
            continue
    correct = False
    print(f"{name} is {got.dtype}{list(got.shape)}\n{got}")
    print(f"but should be {want.dtype}{list(want.shape)}\n{want}")
print(TITLE, version, "is", "correct" if correct else "wrong")
sys.exit(0 if correct else 1)
