"""Has an adapter rewrite a reproducer's model, and checks and runs what comes back."""

from . import HOLE

DROPS = COMPILE = ARGUMENTS = NAMES = graph = model = runs = expected = HOLE

# section: run
import os
import sys
import tempfile
from typing import Any

import numpy as np
import onnx
import onnx.reference

if "__file__" in globals() and "PYTHONHASHSEED" not in os.environ:  # A tool may follow the order of a set.
    os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, "PYTHONHASHSEED": "0"})
may_drop_inputs = DROPS


def inputs_of(of: Any) -> Any:
    return [each for each in of.input if each.name not in {weight.name for weight in of.initializer}]


def declared(value: Any) -> Any:
    """Its element type, and its sizes if it states any. Those of a sequence are its items'."""
    kind = value.type
    tensor = (kind.sequence_type.elem_type if kind.HasField("sequence_type") else kind).tensor_type
    sizes = [each.dim_value if each.HasField("dim_value") else each.dim_param for each in tensor.shape.dim]
    return tensor.elem_type, sizes if tensor.HasField("shape") else None


def require_same_ports(before: Any, after: Any, are_inputs: bool) -> None:
    assert [each.name for each in after] == [each.name for each in before], "its inputs or outputs differ"
    for old, new in zip(before, after):
        (old_type, old_sizes), (new_type, new_sizes) = declared(old), declared(new)
        message = f"{new.name} is declared as {declared(new)}, and was {declared(old)}"
        assert new_type == old_type, message
        assert old_sizes is None or len(new_sizes or ()) == len(old_sizes), message
        for a, b in zip(old_sizes or (), new_sizes or ()):
            assert a == b or (a == "" and isinstance(b, str) if are_inputs else isinstance(a, str)), message


def evaluated(new: Any, inputs: Any) -> Any:
    """By ONNX's own evaluator. What the model declares must be true."""
    fed = [each for each in new.graph.input if each.name in inputs]
    values = onnx.reference.ReferenceEvaluator(new).run(
        None, {each.name: inputs[each.name] for each in fed}, intermediate=True
    )
    named: dict[str, int] = {}
    for each in [*fed, *new.graph.value_info, *new.graph.output]:
        if each.name not in values or (sizes := declared(each)[1]) is None:
            continue
        for shape in map(np.shape, value if isinstance(value := values[each.name], list) else [value]):
            if each in fed:
                named.update((a, b) for a, b in zip(sizes, shape) if a and isinstance(a, str))
            stated = [named.get(a, b) if isinstance(a, str) else a for a, b in zip(sizes, shape)]
            assert (len(sizes), stated) == (len(shape), list(shape)), (
                f"{each.name} is {shape}, and not {sizes}"
            )
    outputs = [values[each.name] for each in new.graph.output]
    return [each if isinstance(each, list) else np.array(each) for each in outputs]


with tempfile.TemporaryDirectory() as folder:
    onnx.save(model, path := folder + "/model.onnx")
    answer = COMPILE(ARGUMENTS)
results = []
for each in answer.values() if isinstance(answer, dict) else [answer]:
    rewritten = each if isinstance(each, onnx.ModelProto) else onnx.load_from_string(each)
    print(onnx.printer.to_text(rewritten))
    names = {port.name for port in rewritten.graph.input}
    kept = [port for port in inputs_of(graph) if port.name in names or not may_drop_inputs]
    require_same_ports(kept, inputs_of(rewritten.graph), are_inputs=True)
    require_same_ports(graph.output, rewritten.graph.output, are_inputs=False)
    onnx.checker.check_model(rewritten, full_check=True)
    results += [value for inputs in runs for value in evaluated(rewritten, inputs)]
expected = expected * (len(answer) if isinstance(answer, dict) else 1)
version = NAMES.get("VERSION", "")
