"""Whether generated cases satisfy the ONNX checker, and come out the same twice."""

import hashlib
from pathlib import Path

import onnx
from harness import generate, row

CASES = 10_000


def is_valid(case: Path) -> bool:
    try:
        onnx.checker.check_model(case / "model.onnx", full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def digest(case: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(case.rglob("*.*")))).hexdigest()


def run(scratch: Path) -> None:
    first, second = generate(scratch / "first", CASES), generate(scratch / "second", CASES)
    row("pass the checker with strict shape inference", f"{sum(map(is_valid, first))} of {CASES}")
    same = sum(digest(one) == digest(other) for one, other in zip(first, second, strict=True))
    row("have the same bytes the second time", f"{same} of {CASES}")
    operators = {node.op_type for case in first for node in onnx.load(case / "model.onnx").graph.node}
    row("operator types used", len(operators))
