"""Whether generated cases satisfy the ONNX checker, and come out the same twice."""

import hashlib
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from harness import generate, row

CASES = 10_000


def nodes_of(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """With those in its bodies."""
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return [*graph.node, *(node for body in bodies for node in nodes_of(body))]


def is_valid(case: Path) -> bool:
    model = onnx.load(case / "model.onnx")
    # ONNX Runtime adds this one to the default domain, where the checker does not know it.
    for node in nodes_of(model.graph):
        if node.op_type == "SimplifiedLayerNormalization":
            node.domain = "onnxruntime"
        # The environment's onnx is older than these attributes of Attention.
        for index in reversed(range(len(node.attribute))):
            if node.attribute[index].name in ("left_window_size", "right_window_size"):
                del node.attribute[index]
    model.opset_import.add(domain="onnxruntime", version=1)
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def is_finite(case: Path) -> bool:
    """Whether ONNX Runtime computes only finite numbers, inside the graph too."""
    model = onnx.load(case / "model.onnx")
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in model.graph.node)
    inputs = [onnx.load_tensor(file) for file in case.glob("test_data_set_0/input_*.pb")]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        values = session.run(None, {each.name: onnx.numpy_helper.to_array(each) for each in inputs})
    except Exception:  # What it refuses is not known to be finite.
        return False
    return all(np.isfinite(value).all() for value in values)


def digest(case: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(case.rglob("*.*")))).hexdigest()


def run(scratch: Path) -> None:
    first, second = generate(scratch / "first", CASES), generate(scratch / "second", CASES)
    row("pass the checker with strict shape inference", f"{sum(map(is_valid, first))} of {CASES}")
    same = sum(digest(one) == digest(other) for one, other in zip(first, second, strict=True))
    row("have the same bytes the second time", f"{same} of {CASES}")
    operators = {node.op_type for case in first for node in onnx.load(case / "model.onnx").graph.node}
    row("operator types used", len(operators - {"Constant", "f0"}))

    cases = generate(scratch / "nnsmith", 1000, 1, "--strategy", "nnsmith")
    row(
        "nnsmith: operator types used",
        len({node.op_type for case in cases for node in onnx.load(case / "model.onnx").graph.node}),
    )
    row("nnsmith: free of NaN and infinity", f"{sum(map(is_finite, cases))} of {len(cases)}")
    cases = generate(scratch / "unsearched", 1000, 1, "--strategy", "nnsmith", "--set", "value_search=false")
    row("the same without value search", f"{sum(map(is_finite, cases))} of {len(cases)}")
