"""`check` on the models that people ship: how much is judged, what it costs, and whether an error shows."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import onnx
from classifiers import DATA, has_data, table_row
from harness import FAILURES, PROGRAMS, ROOT, jostle_json

NEWEST = "onnxruntime==1.32.0"
TOOLS = [
    NEWEST,
    "onnxruntime-genai==0.18.0",
    "onnx_ir",
    "skl2onnx==1.20.0",
    "transformers==5.27.1",
]
PLANTED = """import numpy, onnxruntime
def compile(path, optimize=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)
def wrong(value):
    if isinstance(value, list):
        return [{{key: 1.01 * number for key, number in row.items()}} for row in value]
    return value * numpy.float32(1.01) if value.dtype == numpy.float32 else value
def run(session, inputs):
    pairs = zip(session.get_outputs(), session.run(None, inputs))
    return [wrong(value) if port.name in {outputs!r} else value for port, value in pairs]
"""


def shipped_models() -> list[Path]:
    """They are made once, and kept in Jostle's cache."""
    folder = Path(os.environ["JOSTLE_CACHE"], "tests", "shipped")
    if not (folder / ".complete").exists():
        python = folder / "tools" / "bin" / "python"
        subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", folder / "tools"], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *TOOLS], check=True)
        subprocess.run(
            [python, ROOT / "bench" / "shipped_models.py", folder], check=True, capture_output=True
        )
        (folder / ".complete").touch()
    return [*sorted(folder.glob("*.onnx")), folder / "smollm2" / "model.onnx"]


def family_of(pid: int) -> list[int]:
    try:
        lists = [each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        lists = []
    return [pid, *(member for child in " ".join(lists).split() for member in family_of(int(child)))]


def measured_check(model: Path, target: str) -> tuple[Any, float, float]:
    """The verdict, and the CPU-seconds and the most gigabytes of all its processes together."""
    command = [str(PROGRAMS / "jostle"), "check", "--json", "--target", target, str(model)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    ticks: dict[int, int] = {}
    peak = 0
    while process.poll() is None:
        pages = 0
        for pid in family_of(process.pid):
            try:
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            except OSError:
                continue
            ticks[pid] = int(fields[11]) + int(fields[12])
            pages += int(fields[21])
        peak = max(peak, pages)
        time.sleep(0.02)
    seconds = sum(ticks.values()) / os.sysconf("SC_CLK_TCK")
    return json.loads(process.communicate()[0]), seconds, peak * os.sysconf("SC_PAGESIZE") / 1e9


def is_float32(graph: onnx.GraphProto) -> bool:
    narrow = any(word in node.op_type for node in graph.node for word in ("uantize", "NBits", "QLinear"))
    return not narrow and all(each.data_type != onnx.TensorProto.FLOAT16 for each in graph.initializer)


def planted_verdict(model: Path, scratch: Path) -> str:
    """On a target that makes the model's own outputs 1% too large."""
    graph = onnx.load(model, load_external_data=False).graph
    if not is_float32(graph):
        return ""
    (scratch / "planted.py").write_text(PLANTED.format(outputs=[each.name for each in graph.output]))
    verdict = jostle_json("check", model, "--target", scratch / "planted.py")["verdict"]
    return "caught" if verdict in FAILURES else f"missed ({verdict})"


def print_row(model: Path, target: str, planted: str) -> str:
    """Returns the verdict."""
    line, seconds, gigabytes = measured_check(model, target)
    judged = {"pass": "100"}.get(line["verdict"], "")
    if "nodes" in line:
        judged = f"{100 * line['judged_nodes'] / line['nodes']:.2f}"
    name = model.parent.name if model.stem == "model" else model.stem
    table_row(name, target, line["verdict"], judged, f"{seconds:.0f}", f"{gigabytes:.1f}", planted)
    return str(line["verdict"])


def run(scratch: Path) -> None:
    table_row("Model", "Target", "Verdict", "Nodes judged, %", "CPU-seconds", "GB", "An error of 1%")
    for model in shipped_models() + (sorted((DATA / "onnx-wild").glob("*.onnx")) if has_data() else []):
        if print_row(model, "onnxruntime", planted_verdict(model, scratch)) in FAILURES:
            subprocess.run([PROGRAMS / "jostle", "setup", NEWEST], check=True, capture_output=True)
            print_row(model, NEWEST, "")
