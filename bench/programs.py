"""PyTorch programs: what a CPU-hour finds, and how fast they go through Inductor."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from classifiers import table_row
from harness import generate, jostle, jostle_json, row

PROGRAMS = 100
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
print(time.perf_counter() - start)
"""


def run_findings(scratch: Path) -> None:
    table_row("Target", "CPU-minutes", "Programs", "Findings", "Silent", "Dynamo", "Backward", "Operators")
    for target, minutes in (("torch-compile", 60), ("torch-compile==latest", 60), ("torch-export", 30)):
        jostle("setup", target)
        options = ["--time", 60 * minutes, "--jobs", 1, "--seed", 1, "--out", scratch / target]
        summary = jostle_json("fuzz", "compiler", "--target", target, *options)
        records = [json.loads(Path(each["path"], "finding.json").read_text()) for each in summary["findings"]]
        counts = Counter(word for each in records for word in (each["stage"], *each["dimensions"]))
        silent = sum(each["kind"] in SILENT for each in records)
        figures = [summary["cases"], len(records), silent, counts["dynamo"], counts["backward"]]
        table_row(target, minutes, *figures, summary["reach"]["operators"]["reached"])


def run_speed(scratch: Path) -> None:
    given = ["--target", "torch-compile", "--set", "tiers=inductor"]
    first, *cases = generate(scratch / "cases", PROGRAMS + 1, 1, *given)
    variables = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"), "1")
    plain = subprocess.run(
        [sys.executable, "-c", PLAIN_LOOP, *(case / "program.py" for case in (first, *cases))],
        env=os.environ | variables | {"TMPDIR": str(scratch), "TORCHINDUCTOR_CACHE_DIR": str(scratch)},
        capture_output=True,
        text=True,
        check=True,
    )
    corpus = [word for case in cases for word in ("--corpus", case)]
    options = ["--set", "dynamic_programs=false", "--set", "reduce_attempts=0", "--out", scratch / "run"]
    summary = jostle_json("fuzz", "compiler", *given, *corpus, *options, "--cases", PROGRAMS, "--jobs", 1)
    theirs, ours = float(plain.stdout.split()[-1]), summary["tiers"]["inductor"]["seconds"]
    row("seconds for each program in a plain loop", f"{theirs / PROGRAMS:.2f}")
    row("seconds for each in Jostle, with its oracle", f"{ours / PROGRAMS:.2f}")
    row("ratio", f"{theirs / ours:.1f}")
