"""ONNX's version converter, to each later opset."""

from __future__ import annotations

import re
from typing import Any

import onnx
import onnx.version_converter

VERSION = onnx.__version__
NEWEST = onnx.defs.onnx_opset_version()
LIMITS = re.compile(
    "No Adapter|must (have value|be constant)|not supported|Unsupported conv|cannot be upgraded"
    "|requires (a known|')"
)
# Leaving out a step also leaves out those after it, so the last one that cures a case is at fault.
PASSES = tuple(f"upgrade_to_{opset}" for opset in range(NEWEST, 7, -1))


def versions_in(graph: Any, opset: int) -> list[int]:
    """Those of the standard operators, also in bodies."""
    nodes = [node for node in graph.node if not node.domain and onnx.defs.has(node.op_type, opset)]
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    own = [onnx.defs.get_schema(node.op_type, opset).since_version for node in nodes]
    return own + [version for body in bodies for version in versions_in(body, opset)]


def transform(path: str, without: str = "", opset: int = 0) -> Any:
    """It leaves out an opset in which no operator has a new version, since that has the same nodes."""
    model = latest = onnx.load(path)
    own = next((each.version for each in model.opset_import if not each.domain), NEWEST)
    last = opset or NEWEST
    if not own < last <= NEWEST:
        raise NotImplementedError(
            f"it converts to a later opset up to {NEWEST}, and not from {own} to {last}"
        )
    if without:
        last = min(last, int(without.rpartition("_")[2]) - 1)
    models: dict[str, Any] = {}
    for later in range(own + 1, last + 1):
        if later < last and (opset or later not in versions_in(latest.graph, later)):
            continue
        try:
            latest = models[f"opset {later}"] = onnx.version_converter.convert_version(model, later)
        except RuntimeError as error:
            if not LIMITS.search(str(error)):
                raise
            if not models:
                raise NotImplementedError(str(error)) from error
            break
    return models or model
