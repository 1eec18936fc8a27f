"""The other compilers: findings, waste and overhead; and real models."""

import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import onnx
from classifiers import CORES, DATA, has_data, table_row
from harness import ROOT, attempts, jostle, jostle_json, row, verdicts

CPU_MINUTES = 30
NEWEST = "onnxruntime==1.32.0"
TOOLS = ["onnxslim", "onnxsim", "onnxscript", "onnxoptimizer", "onnx-converter", "opencv", "tract"]
# Each has the target whose environment it needs, and its source. PyTorch stands for any slow import.
PLAIN_ADAPTERS = {
    "TVM": (
        "tvm",
        """import onnx, tvm
from tvm.relax.frontend.onnx import from_onnx
def compile(path): return tvm.relax.VirtualMachine(tvm.compile(from_onnx(onnx.load(path)), "llvm"), tvm.cpu())
def run(machine, inputs):
    results = machine["main"](*map(tvm.runtime.tensor, inputs.values()))
    return [each.numpy() for each in (results if isinstance(results, tvm.ir.Array) else [results])
            if isinstance(each, tvm.runtime.Tensor)]
""",
    ),
    "OpenVINO": (
        "openvino",
        """import sys
sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None  # They would send telemetry.
import openvino
def compile(path): return openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
def run(compiled, inputs): return list(compiled(inputs).values())
""",
    ),
    "ONNX's evaluator": (
        "",
        "import torch\n" + (ROOT / "examples" / "adapter.py").read_text().partition("\n")[2],
    ),
    "ONNX Runtime": (
        "",
        """import onnxruntime, torch
def compile(path): return onnxruntime.InferenceSession(path)
def run(session, inputs): return session.run(None, inputs)
""",
    ),
}
PLANTED = """import onnx, onnxruntime
def compile(path):
    model = onnx.load(path)
    marked = [each.name for each in model.graph.initializer if each.raw_data[:8] == {marked!r}]
    for node in model.graph.node:
        if node.op_type == "Conv" and node.input[1] in marked:
            next(each for each in node.attribute if each.name == "pads").ints[:] = [2, 2, 0, 0]
    return onnxruntime.InferenceSession(model.SerializeToString())
def run(session, inputs):
    return session.run(None, inputs)
"""


def fuzz(scratch: Path, target: str, *options: object) -> Any:
    return jostle_json(
        "fuzz", "compiler", "--target", target, "--out", tempfile.mkdtemp(dir=scratch), *options
    )


def run_findings(scratch: Path) -> None:
    table_row("Target", "Cases", "Unsupported, %", "Outside the target, %", "Findings")
    for target in ("tvm", "openvino", "opencv", "tract", NEWEST):
        jostle("setup", target)
        summary = fuzz(scratch, target, "--time", 60 * CPU_MINUTES // CORES, "--seed", 2)
        table_row(
            target,
            summary["cases"],
            f"{100 * summary['skipped'].get('unsupported', 0) / attempts(summary):.1f}",
            f"{100 - 100 * summary['target_share']:.0f}" if "target_share" in summary else "",
            len(summary["findings"]),
        )


def run_tools(scratch: Path) -> None:
    table_row("Target", "CPU-seconds", "Cases", "Findings")
    for target in TOOLS:
        jostle("setup", target)
        summary = fuzz(scratch, target, "--time", 600, "--jobs", 1, "--seed", 11)
        table_row(target, f"{summary['cpu_seconds']:.0f}", summary["cases"], len(summary["findings"]))


def run_overhead(scratch: Path) -> None:
    table_row("Adapter", "Cases", "Findings", "In the target, %")
    for name, (environment, source) in PLAIN_ADAPTERS.items():
        if environment:
            jostle("setup", environment)
        for forks in ("true", "false"):
            (scratch / "plain.py").write_text(source)
            (scratch / "plain.toml").write_text(f"forks = {forks}\nenvironment = {environment!r}")
            summary = fuzz(scratch, str(scratch / "plain.py"), "--time", 60, "--jobs", 1, "--seed", 1)
            share = f"{100 * summary['target_share']:.0f}"
            table_row(f"{name}, forks = {forks}", summary["cases"], len(summary["findings"]), share)


def run_screening(scratch: Path) -> None:
    """TVM with and without screening, side by side. BENCH_MINUTES sets the length of each run."""
    seconds = round(60 * float(os.environ.get("BENCH_MINUTES", 15)))
    jostle("setup", "tvm")
    ways = {"screened": [], "stock": ["--set", "screen_chance=0"]}
    table_row("Way", "Seed", "CPU-minutes", "Cases a CPU-second", "Findings", "Findings a CPU-minute")
    for seed in (1, 2):
        with ThreadPoolExecutor(CORES) as pool:
            options = ["--time", seconds, "--seed", seed, "--jobs", 1]
            runs = {name: pool.submit(fuzz, scratch, "tvm", *options, *way) for name, way in ways.items()}
        for name, run in runs.items():
            summary = run.result()
            cpu, findings = summary["cpu_seconds"], len(summary["findings"])
            rates = f"{summary['cases'] / cpu:.2f}", findings, f"{60 * findings / cpu:.1f}"
            table_row(name, seed, f"{cpu / 60:.1f}", *rates)


def run_first_case(scratch: Path) -> None:
    """What a first run spends on learning what its target supports."""
    table_row("Target", "First case, CPU-seconds", "300 cases, CPU-seconds", "Unsupported, %")
    for target in ("tvm", "openvino", "opencv", "tract"):
        jostle("setup", target)
        summaries = []
        for cases in (1, 300):
            shutil.rmtree(Path(os.environ["JOSTLE_CACHE"], "support"), ignore_errors=True)
            # Findings would take most of the time.
            brief = ["--set", "reduce_attempts=0", "--set", "coverage=false", "--jobs", 1, "--seed", 1]
            summaries.append(fuzz(scratch, target, "--cases", cases, *brief))
        refused = summaries[1]["skipped"].get("unsupported", 0) / attempts(summaries[1])
        table_row(target, *(f"{each['cpu_seconds']:.0f}" for each in summaries), f"{100 * refused:.1f}")


def run_real_models(scratch: Path) -> None:
    if not has_data():
        return
    models = sorted((DATA / "onnx-wild").glob("*.onnx"))
    row("pass on ONNX Runtime", f"{list(verdicts(models).values()).count('pass')} of {len(models)}")
    resnet = DATA / "cifar10" / "resnet56.onnx"
    model = onnx.load(resnet)
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    # The fault knows its layer by the weights, since reduction changes names.
    marked = next(
        each for each in model.graph.initializer if each.name == convolutions[28].input[1]
    ).raw_data[:8]
    (scratch / "planted.py").write_text(PLANTED.format(marked=marked))
    for command, options in (("check", []), ("reduce", ["--out", scratch / "small"])):
        start = time.perf_counter()
        said = jostle(command, resnet, "--target", scratch / "planted.py", *options).splitlines()[-1]
        row(f"{command}, {time.perf_counter() - start:.0f} s", said)
