"""Cases per CPU-second at ten nodes, beside NNSmith and beside a loop that only loads and runs them."""

import json
import math
import os
import statistics
import subprocess
import sys
from pathlib import Path

import onnx
from harness import PROGRAMS, generate, jostle_json, row, verdicts

SECONDS = 60
NNSMITH = "nnsmith==0.1.0"


def nnsmith_python() -> Path:
    """NNSmith's own virtual environment, which sees the bundled PyTorch and ONNX Runtime."""
    folder = Path(os.environ["JOSTLE_ENVIRONMENT"] + "-nnsmith")
    if not (folder / ".complete").exists():
        subprocess.run(
            [sys.executable, "-m", "venv", "--clear", "--system-site-packages", folder], check=True
        )
        subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "--quiet", NNSMITH], check=True)
        (folder / ".complete").touch()
    return folder / "bin" / "python"


def median_elements(cases: list[Path]) -> float:
    """Over the inputs and computed values whose shapes ONNX can infer."""
    sizes: list[int] = []
    for case in cases:
        graph = onnx.shape_inference.infer_shapes(onnx.load(case / "model.onnx")).graph
        constants = {node.output[0] for node in graph.node if node.op_type == "Constant"}
        for info in [*graph.input, *graph.value_info, *graph.output]:
            tensor = info.type.tensor_type
            known = tensor.HasField("shape") and all(size.HasField("dim_value") for size in tensor.shape.dim)
            if known and info.name not in constants:
                sizes.append(math.prod(size.dim_value for size in tensor.shape.dim))
    return statistics.median(sizes)


def run(scratch: Path) -> None:
    python = nnsmith_python()
    # This also has Jostle learn what the target supports, which the timing leaves out for both.
    cases = generate(scratch / "cases", 3000)
    driver = subprocess.run(
        [python, Path(__file__).with_name("nnsmith_driver.py"), str(SECONDS), "10", scratch / "nnsmith"],
        env={**os.environ, "OMP_NUM_THREADS": "1", "XDG_CACHE_HOME": str(python.parent.parent / "cache")},
        capture_output=True,
        cwd=scratch,
    )
    figures = [line for line in driver.stdout.splitlines() if line.startswith(b'{"cases"')]
    if not figures:
        raise RuntimeError("NNSmith failed:\n" + driver.stderr[-2000:].decode(errors="replace"))
    nnsmith = json.loads(figures[-1])
    # Most findings come early, so the longer a run, the less their reduction weighs.
    options = ["fuzz", "compiler", "--jobs", 1, "--seed", 1, "--out", scratch / "run"]
    runs = [
        jostle_json(*options, "--time", SECONDS),
        jostle_json(*options, "--time", 2 * SECONDS, "--resume"),
    ]

    survivable = [case for case, verdict in verdicts(cases).items() if verdict not in ("crash", "timeout")]
    library = jostle_json("doctor")["target"]["path"]
    limit = json.loads(subprocess.check_output([PROGRAMS / "jostle-limit", library, *survivable]))

    their_rate, limit_rate = (each["cases"] / each["cpu_seconds"] for each in (nnsmith, limit))
    row(f"NNSmith, over {nnsmith['cases']} cases", f"{their_rate:.1f} cases per CPU-second")
    row("only loading and running Jostle's cases", f"{limit_rate:.0f}")
    for ours in runs:
        rate = ours["cases"] / ours["cpu_seconds"]
        row(
            f"Jostle, over {ours['cpu_seconds']:.0f} s with {len(ours['findings'])} findings reduced",
            f"{rate:.0f}: {rate / their_rate:.1f} times NNSmith, {rate / limit_rate:.0%} of the limit",
        )
    row(
        "median elements in a tensor: Jostle, NNSmith",
        f"{median_elements(cases)}, {nnsmith['median_elements']}",
    )
