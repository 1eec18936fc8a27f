"""PyTorch programs: what a CPU-hour finds, and how fast they go through Inductor."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from harness import FAILURES, PROGRAMS, generate, jostle, jostle_json, row
from processes import command_line, descendants, proportional_mb

CASES = 100
SILENT = {"wrong-result", "wrong-shape", "wrong-type"}
# As a user would write it. The first program only warms the compiler and its caches.
PLAIN_LOOP = """import contextlib, runpy, sys, time, torch
for index, path in enumerate(sys.argv[1:]):
    if index == 1:
        start = time.perf_counter()
    torch._dynamo.reset()
    for wrap in (lambda function: function, torch.compile):
        scope = runpy.run_path(path)
        function = wrap(scope["program"])
        with contextlib.suppress(Exception):
            for args in scope["inputs"]():
                leaves = torch.utils._pytree.tree_leaves(function(*args))
                ys = [y for y in leaves if getattr(y, "requires_grad", False)]
                torch.autograd.backward(ys, list(map(torch.ones_like, ys)))
assert torch._inductor.cpu_vec_isa.pick_vec_isa(), "this compiler gives no vector kernels, and Jostle's does"
print(time.perf_counter() - start)
"""


def watched(*arguments: object) -> tuple[Any, list[list[tuple[float, str]]]]:
    """The summary of a run, and in each second the memory and command of each of its processes."""
    samples = []
    with tempfile.TemporaryFile() as output:
        command = [str(PROGRAMS / "jostle"), *map(str, arguments), "--json"]
        with subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL) as main:
            while main.poll() is None:
                pids = [main.pid, *descendants(main.pid)]
                samples.append([(proportional_mb(pid), command_line(pid)[:200]) for pid in pids])
                time.sleep(1)
        output.seek(0)
        return json.load(output), samples


def run_findings(target: str, minutes: int, _: Path) -> None:
    """The run is kept, since its findings must be read."""
    jostle("setup", target)
    folder = PROGRAMS.parent / "runs" / target
    shutil.rmtree(folder, ignore_errors=True)
    options = ["--time", 60 * minutes, "--jobs", 1, "--seed", 1, "--out", folder]
    summary, samples = watched("fuzz", "compiler", "--target", target, *options)
    records = [json.loads(Path(each["path"], "finding.json").read_text()) for each in summary["findings"]]
    row("the run", folder)
    row("CPU-seconds, and programs", f"{summary['cpu_seconds']:.0f}, {summary['cases']}")
    row("findings, and silent ones", f"{len(records)}, {sum(each['kind'] in SILENT for each in records)}")
    row("by stage", dict(Counter(each["stage"] for each in records)))
    row("by dimension", dict(Counter(name for each in records for name in each["dimensions"])))
    for signal, counts in summary["reach"].items():
        row(signal, f"{counts['reached']} of {counts['total']}")
    memory = [sum(mb for mb, _ in sample) for sample in samples]
    sixth = len(memory) // 6
    parts = [memory[index * sixth : (index + 1) * sixth] for index in range(6)]
    for name, figure in (("median", statistics.median), ("peak", max)):
        row(f"{name} MB in each sixth of the time", [round(figure(part)) for part in parts])
    for mb, command in samples[memory.index(max(memory))]:
        row(f"at the peak, {mb:.0f} MB", " ".join(Path(word).name for word in command.split()[:4]))
    lines = jostle("replay", "--json", "--target", target, folder).splitlines()
    row(
        "scripts that fail in a fresh interpreter",
        sum(json.loads(each)["verdict"] in FAILURES for each in lines),
    )


def run_speed(scratch: Path) -> None:
    given = ["--target", "torch-compile", "--set", "tiers=inductor"]
    first, *cases = generate(scratch / "cases", CASES + 1, 1, *given)
    variables = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"), "1")
    # The compiler that Jostle's own stock tier has.
    variables["CXX"] = os.environ.get(
        "CXX", str(Path(sys.executable).with_name("x86_64-conda-linux-gnu-g++"))
    )
    plain = subprocess.run(
        [sys.executable, "-c", PLAIN_LOOP, *(case / "program.py" for case in (first, *cases))],
        env=os.environ | variables | {"TMPDIR": str(scratch), "TORCHINDUCTOR_CACHE_DIR": str(scratch)},
        capture_output=True,
        text=True,
        check=True,
    )
    corpus = [word for case in cases for word in ("--corpus", case)]
    options = ["--set", "dynamic_programs=false", "--set", "reduce_attempts=0", "--out", scratch / "run"]
    summary = jostle_json("fuzz", "compiler", *given, *corpus, *options, "--cases", CASES, "--jobs", 1)
    theirs, ours = float(plain.stdout.split()[-1]), summary["tiers"]["inductor"]["seconds"]
    row("seconds for each program in a plain loop", f"{theirs / CASES:.2f}")
    row("seconds for each in Jostle, with its oracle", f"{ours / CASES:.2f}")
    row("ratio", f"{theirs / ours:.1f}")
