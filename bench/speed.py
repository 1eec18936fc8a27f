"""Cases per CPU-second at ten nodes, beside NNSmith and beside a loop that only loads and runs them."""

import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
from harness import PROGRAMS, generate, jostle, jostle_json, row, verdicts

SECONDS = 60
BATCH = 300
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


@contextmanager
def nnsmith_alongside(scratch: Path) -> Iterator[Callable[[], Any]]:
    """Has NNSmith fuzz on one core while this process uses another, so that both feel the same noise.

    Gives a function that returns NNSmith's figures so far.
    """
    python = nnsmith_python()
    cores = sorted(os.sched_getaffinity(0))
    log = scratch / "nnsmith.log"
    driver: list[str | Path] = [
        python,
        Path(__file__).with_name("nnsmith_driver.py"),
        str(3 * SECONDS),
        "10",
        scratch / "nnsmith",
    ]
    environment = {
        **os.environ,
        "OMP_NUM_THREADS": "1",
        "XDG_CACHE_HOME": str(python.parent.parent / "cache"),
    }

    def figures() -> Any:
        lines = [line for line in log.read_bytes().split(b"\n")[:-1] if line.startswith(b'{"cases"')]
        return json.loads(lines[-1]) if lines else None

    os.sched_setaffinity(0, cores[:1])
    with (
        log.open("wb") as file,
        subprocess.Popen(driver, env=environment, stdout=file, stderr=file, cwd=scratch) as process,
    ):
        os.sched_setaffinity(0, cores[-1:])
        try:
            while not figures():
                if process.poll() is not None:
                    raise RuntimeError("NNSmith failed:\n" + log.read_text(errors="replace")[-2000:])
                time.sleep(0.5)
            yield figures
        finally:
            process.kill()
            os.sched_setaffinity(0, cores)


def rate(figures: Any) -> float:
    return float(figures["cases"] / figures["cpu_seconds"])


def limit_of(cases: list[Path]) -> float:
    """A faulty kernel may corrupt the heap, so this takes the cases that pass, in batches that survive."""
    passing = [case for case, verdict in verdicts(cases).items() if verdict == "pass"]
    command = [PROGRAMS / "jostle-limit", jostle_json("doctor")["target"]["path"]]
    runs = [
        subprocess.run([*command, *passing[first : first + BATCH]], capture_output=True, check=False)
        for first in range(0, len(passing), BATCH)
    ]
    figures = [json.loads(each.stdout) for each in runs if each.returncode == 0]
    return float(sum(each["cases"] for each in figures) / sum(each["cpu_seconds"] for each in figures))


def run(scratch: Path) -> None:
    # This also has Jostle learn the target's support and blocks, which the timing leaves out for both.
    cases = generate(scratch / "cases", 3000, 1, "--nodes", 10)
    jostle("coverage", "code", cases[0])
    options = ["fuzz", "compiler", "--nodes", 10, "--jobs", 1, "--seed", 1, "--out"]
    with nnsmith_alongside(scratch) as nnsmith:
        # Most findings come early, so the longer a run, the less their reduction weighs.
        for name, more in [
            ("Jostle", [scratch / "run", "--time", SECONDS]),
            ("Jostle", [scratch / "run", "--time", 2 * SECONDS, "--resume"]),
            ("--strategy nnsmith", [scratch / "rebuilt", "--time", SECONDS / 2, "--strategy", "nnsmith"]),
        ]:
            ours, theirs = jostle_json(*options, *more), nnsmith()
            row(
                f"{name}, over {ours['cpu_seconds']:.0f} s with {len(ours['findings'])} findings reduced",
                f"{rate(ours):.0f} cases per CPU-second: "
                f"{rate(ours) / rate(theirs):.1f} times NNSmith's {rate(theirs):.1f}",
            )

    row("only loading and running Jostle's cases", f"{limit_of(cases):.0f} cases per CPU-second")
    row(
        "median elements in a tensor: Jostle, NNSmith",
        f"{median_elements(cases)}, {theirs['median_elements']}",
    )
