"""Blocks that ten CPU-minutes reach, by Jostle's meter and by the independent one, beside NNSmith's own."""

import json
import subprocess
import sys
from pathlib import Path

from harness import ROOT, jostle_json, row

TOOLS = ROOT.parent / "shared" / "tools"


def measure(folder: Path) -> None:
    """`folder` holds a finished run."""
    ours = jostle_json("coverage", "code", folder)
    row("passes never reached", ", ".join(ours["passes_never_reached"]))
    if not TOOLS.exists():
        row("ort-reach", "skipped: it is not beside this checkout")
        return
    command = [sys.executable, str(TOOLS / "ort-reach"), str(folder / "corpus")]
    output = subprocess.check_output(
        [*command, "--against", str(TOOLS / "nnsmith.reach")], stderr=subprocess.DEVNULL
    )
    theirs = json.loads(output)
    baseline = theirs["against"]
    for kind, part in [
        ("blocks", "total"),
        ("merged", "total"),
        ("blocks", "optimizer"),
        ("blocks", "kernels"),
    ]:
        count = theirs[kind][part]
        row(
            f"{kind}, {part}: ort-reach, times NNSmith, Jostle's meter",
            f"{count}, {count / baseline[kind][part]:.2f}, {ours[kind][part] / count - 1:+.1%}",
        )
    row("share of NNSmith's blocks", f"{baseline['both']['total'] / baseline['blocks']['total']:.1%}")


def run(scratch: Path) -> None:
    summary = jostle_json(
        "fuzz", "compiler", "--jobs", 2, "--time", "290s", "--seed", 1, "--out", scratch / "run"
    )
    row(
        f"in {summary['cpu_seconds']:.0f} CPU-seconds",
        f"{summary['cases']} cases, {len(summary['findings'])} findings",
    )
    measure(scratch / "run")
