"""ONNX Runtime as an adapter, with the regression that the file's name says. `bench/nights.py` copies it."""

import os
import signal
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper

PLANTED = Path(__file__).stem
VERSION = onnxruntime.__version__
# ONNX Runtime 1.26 already has a bug in each of the last five operators.
REGRESSIONS = {
    "softmax_axis": "Softmax",
    "concat_order": "Concat",
    "tile_crash": "Tile",
    "gather_refusal": "Gather",
    "erf_lost": "Erf",
    "prelu_slope": "PRelu",
    "resize_mode": "Resize",
    "pad_edge": "Pad",
    "pool_padding": "AveragePool",
    "norm_epsilon": "LayerNormalization",
}


def warm_up() -> None:
    pass


def drop(node: Any, name: str) -> None:
    for attribute in [each for each in node.attribute if each.name == name]:
        node.attribute.remove(attribute)


def spoil(node: Any) -> None:
    given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if PLANTED == "softmax_axis" and given.get("axis") == 0:
        drop(node, "axis")
    elif PLANTED == "concat_order" and len(node.input) > 2:
        node.input.reverse()
    elif PLANTED == "tile_crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    elif PLANTED == "gather_refusal" and given.get("axis", 0) < 0:
        raise ValueError("the axis is out of range")
    elif PLANTED == "erf_lost":
        raise NotImplementedError("Erf")
    elif PLANTED == "prelu_slope":
        node.op_type = "Max"
    elif PLANTED == "resize_mode" and given.get("nearest_mode") == b"ceil":
        drop(node, "nearest_mode")
    elif PLANTED == "pad_edge" and given.get("mode") == b"edge":
        drop(node, "mode")
    elif PLANTED == "pool_padding":
        drop(node, "count_include_pad")
    elif PLANTED == "norm_epsilon":
        drop(node, "epsilon")


def spoil_all(nodes: Any) -> None:
    for node in nodes:
        if node.op_type == REGRESSIONS.get(PLANTED):
            spoil(node)
        for attribute in node.attribute:
            spoil_all(attribute.g.node)


def compile(path: str, optimize: bool = True) -> Any:
    model = onnx.load(path)
    for owner in (model.graph, *model.functions):
        spoil_all(owner.node)
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run(session: Any, inputs: dict[str, np.ndarray[Any, Any]]) -> Any:
    return session.run(None, inputs)
