"""`check --against` on sound copies and on planted faults, beside Polygraphy at its defaults."""

import json
import os
import re
import resource
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import onnx
from classifiers import DATA, has_data, table_row
from harness import FAILURES, ROOT, jostle_json, row
from shipped import NEWEST, shipped_models

TOOLS = [NEWEST, "onnxslim==0.1.99", "polygraphy==0.53.6", "pillow", "sympy"]
#: The rules of `check --against` were tuned on the seed 1.
SEED = 2
FAULTS = 30
ADDED_TO_NAMES = re.compile(
    r"(_output_quantized|_quantized|_(De)?[qQ]uantizeLinear|_cast_to_).*|^graph_output_cast_"
)


def sound_copies() -> Path:
    """They are made once, and kept in Jostle's cache."""
    folder = Path(os.environ["JOSTLE_CACHE"], "tests", "pairs")
    if not (folder / ".complete").exists():
        minilm = next(each for each in shipped_models() if each.stem == "minilm-float32")
        python = folder / "tools" / "bin" / "python"
        subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", folder / "tools"], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *TOOLS], check=True)
        script = ROOT / "bench" / "pair_copies.py"
        subprocess.run([python, script, folder / "models", DATA, minilm], check=True, capture_output=True)
        (folder / ".complete").touch()
    return folder


def polygraphy_passes(tools: Path, original: Path, copy: Path, scratch: Path) -> bool:
    """Only the shapes are given, since its default size of 1 does not suit YuNet."""
    command = [str(tools / "bin" / "python"), str(tools / "bin" / "polygraphy"), "run", "--onnxrt"]
    outputs = scratch / f"{original.parent.name}.json"
    inputs = outputs.with_suffix(".inputs.json")
    if not outputs.exists():
        shapes = ["--input-shapes", "input:[1,3,64,64]"] if original.parent.name == "yunet" else []
        saving = ["--save-inputs", str(inputs), "--save-outputs", str(outputs)]
        subprocess.run([*command, str(original), *shapes, *saving], check=True, capture_output=True)
    loading = ["--load-inputs", str(inputs), "--load-outputs", str(outputs)]
    return subprocess.run([*command, str(copy), *loading], capture_output=True).returncode == 0


def nodes_apart(original: Path, copy: Path, planted: str, named: str | None) -> int | None:
    """In A, from the value that is `named` to the one that the `planted` value of B is or first leads to."""
    graph = onnx.load(original).graph
    neighbors: defaultdict[str, set[str]] = defaultdict(set)
    for node in graph.node:
        for name in node.input:
            neighbors[name] |= set(node.output)
            for result in node.output:
                neighbors[result].add(name)
    weights = {each.name for each in graph.initializer}
    later = [planted]
    for node in onnx.load(copy).graph.node:
        if set(later) & set(node.input):
            later += node.output
    stems = (ADDED_TO_NAMES.sub("", name) for name in later)
    reached = {next(stem for stem in stems if stem in neighbors)}
    for distance in range(50):
        if named in reached:
            return distance
        reached |= {other for name in reached for other in neighbors[name]} - weights
    return None


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_sound(folder: Path, scratch: Path) -> dict[Path, bool]:
    """Returns whether Polygraphy passes each copy."""
    table_row("Model", "Copy", "Verdict", "Output error", "CPU-seconds", "Polygraphy")
    peer = {}
    for copy in sorted((folder / "models").glob("*/*.onnx")):
        original = copy.with_name("original.onnx")
        if copy == original:
            continue
        before = cpu_seconds()
        line = jostle_json("check", original, "--against", copy)
        seconds = cpu_seconds() - before
        peer[copy] = polygraphy_passes(folder / "tools", original, copy, scratch)
        error = f"{max(line['errors'].values(), default=0):.2g}"
        table_row(
            copy.parent.name,
            copy.stem,
            line["verdict"],
            error,
            f"{seconds:.1f}",
            "pass" if peer[copy] else "fail",
        )
    return peer


def run(scratch: Path) -> None:
    if not has_data():
        return
    folder = sound_copies()
    peer = run_sound(folder, scratch)
    planter = [folder / "tools" / "bin" / "python", ROOT / "bench" / "pair_faults.py", folder / "models"]
    planted = subprocess.run([*planter, scratch, str(SEED), str(FAULTS)], check=True, stdout=subprocess.PIPE)
    table_row("Copy", "Fault", "Verdict", "Nodes from the fault", "Polygraphy")
    caught = placed = peer_fails = peer_tells = 0
    for fault in map(json.loads, planted.stdout.splitlines()):
        copy, model = Path(fault["copy"]), Path(fault["model"])
        original = copy.with_name("original.onnx")
        line = jostle_json("check", original, "--against", model)
        apart = nodes_apart(original, model, fault["value"], line["first"])
        peer_passes = polygraphy_passes(folder / "tools", original, model, scratch)
        caught += line["verdict"] in FAILURES
        placed += apart is not None and apart <= 2
        peer_fails += not peer_passes
        peer_tells += not peer_passes and peer[copy]
        name = f"{copy.parent.name} {copy.stem}"
        table_row(
            name,
            fault["what"],
            line["verdict"],
            "" if apart is None else apart,
            "pass" if peer_passes else "fail",
        )
    row("faults caught", f"{caught} of {FAULTS}")
    row("placed within two nodes", placed)
    row("sound copies that Polygraphy passes", f"{sum(peer.values())} of {len(peer)}")
    row("faulty copies that it fails", peer_fails)
    row("those whose sound copy it passes", peer_tells)
