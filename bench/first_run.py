"""From a fresh clone with empty caches to the first case, for the last commit and an earlier one."""

import os
import resource
import subprocess
import time
from pathlib import Path

from harness import ROOT, row

BASELINE = "88879a0"


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(commit: str, scratch: Path) -> float:
    """Prints the figures, and returns the CPU time."""
    clone, cache = scratch / "clone", scratch / "cache"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, clone], check=True)
    subprocess.run(["git", "-C", clone, "checkout", "--quiet", "--detach", commit], check=True)
    empty = {
        "JOSTLE_CACHE": str(cache),
        "CONDA_PKGS_DIRS": str(scratch / "packages"),
        "MAMBA_ROOT_PREFIX": str(scratch / "mamba"),
    }
    cpu, wall = children_cpu_seconds(), time.monotonic()
    fuzz = ["./jostle", "fuzz", "compiler", "--cases", "1", "--seed", "1"]
    result = subprocess.run(fuzz, cwd=clone, env=os.environ | empty, capture_output=True, text=True)
    cpu, wall = children_cpu_seconds() - cpu, time.monotonic() - wall
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    (environment,) = cache.glob("env-*/.complete")
    megabytes = subprocess.check_output(["du", "-sm", environment.parent], text=True).split()[0]
    row(f"{commit}: CPU time, wall time, environment", f"{cpu:.0f} s, {wall:.0f} s, {megabytes} MiB")
    return cpu


def run(scratch: Path) -> None:
    head = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "--short", "HEAD"], text=True).strip()
    before, now = (measure(commit, scratch / commit) for commit in (BASELINE, head))
    row("CPU time, as a share of the baseline's", f"{now / before:.2f}")
