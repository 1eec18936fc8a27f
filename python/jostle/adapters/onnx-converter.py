"""ONNX's version converter, to each later opset."""

from __future__ import annotations

from typing import Any

import onnx
import onnx.version_converter

VERSION = onnx.__version__
NEWEST = onnx.defs.onnx_opset_version()
# Leaving out a step also leaves out those after it, so the last one that cures a case is at fault.
PASSES = tuple(f"upgrade_to_{opset}" for opset in range(NEWEST, 7, -1))


def operators_of(graph: Any) -> set[str]:
    bodies = (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g"))
    return {node.op_type for node in graph.node}.union(*map(operators_of, bodies))


def transform(path: str, without: str = "") -> Any:
    model = onnx.load(path)
    own = next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), NEWEST)
    if own >= NEWEST:
        raise NotImplementedError(f"it has no later opset than {NEWEST}")
    end = int(without.rpartition("_")[2] or NEWEST + 1)
    models, last = {}, None
    for opset in range(own + 1, end):
        converted = onnx.version_converter.convert_version(model, opset)
        # The same nodes in the same versions need not be judged again.
        operators = sorted(filter(onnx.defs.has, operators_of(converted.graph)))
        form = (
            converted.graph,
            [onnx.defs.get_schema(op, opset).since_version for op in operators if onnx.defs.has(op, opset)],
        )
        if form != last or opset == end - 1:
            models[f"opset {opset}"], last = converted, form
    return models or model
