"""Runs the benchmarks that are named, or all of them. docs/measurements.md holds their figures."""

import sys
import tempfile
from pathlib import Path

import ablation
import memory
import reach
import sharpness
import speed
import validity

BENCHMARKS = {
    "speed": speed.run,
    "sharpness": sharpness.run,
    "validity": validity.run,
    "memory": memory.run,
    "reach": reach.run,
    "ablation": ablation.run,
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"no benchmark {', '.join(sorted(unknown))}; there are {', '.join(BENCHMARKS)}")
    for name in names:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            BENCHMARKS[name](Path(scratch))
