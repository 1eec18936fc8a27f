"""How often the oracle catches a 1% error in the largest output element, and how often it can judge."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from harness import FAILURES, generate, node_tests, row, verdicts
from onnx import numpy_helper


def plant_error(case: Path, copy: Path) -> bool:
    """Copies the case with its largest finite float32 output element 1% too large. False if it has none."""
    best: tuple[float, Path, int] | None = None
    for position, output in enumerate(onnx.load(case / "model.onnx").graph.output):
        if output.type.tensor_type.elem_type != onnx.TensorProto.FLOAT:
            continue
        file = case / "test_data_set_0" / f"output_{position}.pb"
        tensor = onnx.load_tensor(file)
        sizes = np.nan_to_num(np.abs(numpy_helper.to_array(tensor)), posinf=0).ravel()
        if sizes.size and sizes.max() > (best[0] if best else 0):
            best = (sizes.max(), file, int(sizes.argmax()))
    if best is None:
        return False
    _, file, index = best
    tensor = onnx.load_tensor(file)
    values = numpy_helper.to_array(tensor).copy()
    with np.errstate(over="ignore"):
        values.flat[index] *= np.float32(1.01)
    shutil.copytree(case, copy)
    onnx.save_tensor(numpy_helper.from_array(values, tensor.name), copy / file.relative_to(case))
    return True


def share_caught(cases: list[Path], scratch: Path) -> tuple[float, int]:
    """The share of planted errors that is caught, and how many were planted."""
    planted = [scratch / case.name for case in cases if plant_error(case, scratch / case.name)]
    caught = sum(verdict == "wrong-result" for verdict in verdicts(planted, "--target", "recorded").values())
    return caught / len(planted), len(planted)


def run(scratch: Path) -> None:
    judged = verdicts(node_tests(), "--target", "recorded")
    row("ONNX node tests", dict(Counter(judged.values())))
    passing = [case for case, verdict in judged.items() if verdict == "pass"]
    row("caught in float32 node tests", "{:.1%} of {}".format(*share_caught(passing, scratch / "node")))

    cases = generate(scratch / "cases", 3000)
    row("caught in generated float32 cases", "{:.1%} of {}".format(*share_caught(cases, scratch / "planted")))
    counts = Counter(verdicts(cases).values())
    row(
        "generated cases with a conclusive verdict",
        f"{sum(counts[v] for v in {'pass', *FAILURES}) / 3000:.1%}",
    )
    row("generated cases that are unsupported", f"{counts['unsupported'] / 3000:.1%}")
