"""Ten-node graphs judged per CPU-second, beside NNSmith and beside a loop that only loads and runs them."""

import json
import math
import os
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import onnx
from harness import PROGRAMS, generate, jostle, jostle_json, row, verdicts

SECONDS = 60
BATCH = 300
NNSMITH = "nnsmith==0.1.0"
SMALL = ["--set", "large_chance=0", "--set", "huge_chance=0"]
NOTHING = {"cases": 0, "cpu_seconds": 0}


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
        str(100 * SECONDS),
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


def rate(before: Any, after: Any) -> float:
    if after["cases"] == before["cases"]:
        raise RuntimeError("a fuzzer finished no case while it was timed")
    return float((after["cases"] - before["cases"]) / (after["cpu_seconds"] - before["cpu_seconds"]))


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


def progress_of(folder: Path) -> Any:
    """The cases that a run has judged so far, and the CPU-seconds of all its processes."""
    address = (folder / "run.db").as_uri() + "?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as database:
        for (text,) in database.execute("SELECT json FROM facts WHERE key = 'progress'"):
            return json.loads(text)
    return NOTHING


def compare(
    nnsmith: Callable[[], Any], folder: Path, stretches: Mapping[str, float], *options: object
) -> None:
    """Gives a row for each stretch of one run, which ends at so many CPU-seconds."""
    fuzz = ["fuzz", "compiler", "--nodes", 10, "--jobs", 1, "--seed", 1, "--time", 100 * SECONDS]
    command = map(str, [PROGRAMS / "jostle", *fuzz, "--out", folder, *options])
    ours, theirs = NOTHING, nnsmith()
    with subprocess.Popen(list(command), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            for name, end in stretches.items():
                while (now := progress_of(folder))["cpu_seconds"] < end:
                    if process.poll() is not None:
                        raise RuntimeError(f"Jostle ended with status {process.returncode}")
                    time.sleep(0.5)
                beside = nnsmith()
                own, other = rate(ours, now), rate(theirs, beside)
                findings = len(list((folder / "findings").glob("[!.]*")))
                row(
                    f"{name}, with {findings} findings by its end",
                    f"{own:.0f} graphs per CPU-second: {own / other:.1f} times NNSmith's {other:.1f}",
                )
                ours, theirs = now, beside
        finally:
            process.terminate()


def run(scratch: Path) -> None:
    # This also has Jostle learn the target's support and blocks, which the timing leaves out for both.
    cases = generate(scratch / "cases", 3000, 1, "--nodes", 10, *SMALL)
    jostle("coverage", "code", cases[0])
    with nnsmith_alongside(scratch) as nnsmith:
        # Most findings come early, and their reduction counts.
        minutes = {"no large cases, the first minute": SECONDS, "the two minutes after it": 3 * SECONDS}
        compare(nnsmith, scratch / "small", minutes, *SMALL)
        compare(nnsmith, scratch / "usual", {"the defaults, the first minute": SECONDS})
        compare(nnsmith, scratch / "rebuilt", {"--strategy nnsmith": SECONDS / 2}, "--strategy", "nnsmith")
        their_elements = nnsmith()["median_elements"]

    row("only loading and running Jostle's cases", f"{limit_of(cases):.0f} graphs per CPU-second")
    usual = generate(scratch / "usual-cases", 3000, 1, "--nodes", 10)
    row(
        "median elements in a tensor: no large cases, the defaults, NNSmith",
        f"{median_elements(cases)}, {median_elements(usual)}, {their_elements}",
    )
