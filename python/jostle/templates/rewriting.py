"""Has an adapter rewrite a reproducer's model, and checks and runs what comes back."""

from . import HOLE

DROPS = COMPILE = ARGUMENTS = NAMES = graph = model = runs = expected = HOLE

# section: run
import tempfile
from typing import Any

import numpy as np
import onnx
import onnx.reference


def interface(of: Any) -> Any:
    weights = {each.name for each in of.initializer}
    return [each for each in of.input if each.name not in weights], of.output


def sizes(value: Any) -> Any:
    return [
        each.dim_value if each.HasField("dim_value") else each.dim_param
        for each in value.type.tensor_type.shape.dim
    ]


def require_same_interface(new: Any) -> None:
    (old_inputs, old_outputs), (new_inputs, new_outputs) = interface(graph), interface(new)
    if DROPS:
        old_inputs = [each for each in old_inputs if each.name in {kept.name for kept in new_inputs}]
    for before, after in (old_inputs, new_inputs), (old_outputs, new_outputs):
        assert [each.name for each in after] == [each.name for each in before], "its inputs or outputs differ"
        for a, b in zip(before, after):
            assert a.type.tensor_type.elem_type == b.type.tensor_type.elem_type, f"{a.name} has another type"
            assert len(sizes(a)) == len(sizes(b)), f"{a.name} has another rank"
            for old_size, new_size in zip(sizes(a), sizes(b)):
                is_free = old_size == "" and (before is old_outputs or isinstance(new_size, str))
                assert is_free or old_size == new_size, (
                    f"{a.name} has the sizes {sizes(b)}, and not {sizes(a)}"
                )


def evaluated(new: Any, inputs: Any) -> Any:
    """By ONNX's own evaluator. What the model declares must be true."""
    feeds = {each.name: inputs[each.name] for each in interface(new.graph)[0]}
    values = onnx.reference.ReferenceEvaluator(new).run(None, feeds, intermediate=True)
    named = {
        a: b
        for each in interface(new.graph)[0]
        for a, b in zip(sizes(each), getattr(feeds[each.name], "shape", ()))
        if a and isinstance(a, str)
    }
    for each in [*new.graph.input, *new.graph.value_info, *new.graph.output]:
        if each.name in values and each.type.tensor_type.HasField("shape"):
            shape, stated = np.shape(values[each.name]), [named.get(size, size) for size in sizes(each)]
            assert len(shape) == len(stated) and all(
                isinstance(a, str) or a == b for a, b in zip(stated, shape)
            ), f"{each.name} is declared as {sizes(each)}, but is {shape}"
    outputs = [values[each.name] for each in new.graph.output]
    return [each if isinstance(each, list) else np.array(each) for each in outputs]


with tempfile.TemporaryDirectory() as folder:
    onnx.save(model, path := folder + "/model.onnx")
    answer = COMPILE(ARGUMENTS)
results = []
for each in answer.values() if isinstance(answer, dict) else [answer]:
    rewritten = each if isinstance(each, onnx.ModelProto) else onnx.load_from_string(each)
    print(onnx.printer.to_text(rewritten))
    require_same_interface(rewritten.graph)
    onnx.checker.check_model(rewritten, full_check=True)
    results += [value for inputs in runs for value in evaluated(rewritten, inputs)]
expected = expected * (len(answer) if isinstance(answer, dict) else 1)
version = NAMES.get("VERSION", "")
