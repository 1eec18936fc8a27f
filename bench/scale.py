"""How a campaign scales over Dask workers, and over a million cases."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from faults import FUZZ, JOSTLE, outcome
from harness import NO_FEEDBACK, attempts, jostle, jostle_json, row
from processes import Cluster, cpu_seconds, descendants, resident_mb


def rate_on(cluster: Cluster, out: Path, *options: object) -> tuple[float, Any, float]:
    """Attempts a second, the summary, and the scheduler's CPU time."""
    before = cpu_seconds(cluster.scheduler.pid)
    summary = jostle_json(*FUZZ, *options, "--cluster", cluster.address, "--out", out)
    seconds = json.loads(jostle("report", out, "--format", "json"))["runs"][0]["seconds"]
    return attempts(summary) / seconds, summary, cpu_seconds(cluster.scheduler.pid) - before


def run_cluster(scratch: Path) -> None:
    cores = sorted(os.sched_getaffinity(0))
    with Cluster(scratch / "one") as one, Cluster(scratch / "two") as two:
        # A core each, as on separate machines. The coordinator and the schedulers share those cores.
        for cluster, core in ((one, cores[0]), (two, cores[0]), (two, cores[1])):
            cluster.add_worker(wrapper=["taskset", "-c", str(core)])
        for name, options in (("without feedback", NO_FEEDBACK), ("with feedback", [])):
            (slow, *_), (fast, summary, scheduler) = (
                rate_on(cluster, scratch / f"{name} {cluster.workers}", *options, "--time", "90s")
                for cluster in (one, two)
            )
            row(
                f"Cases a second {name}: one worker, two, ratio", f"{slow:.0f}, {fast:.0f}, {fast / slow:.2f}"
            )
            figures = summary["cluster"]
            own, scheduler = (
                1000 * seconds / figures["shards"]
                for seconds in (figures["coordinator_cpu_seconds"], scheduler)
            )
            row(
                "  shards, ms for each: coordinator, scheduler",
                f"{figures['shards']}, {own:.1f}, {scheduler:.1f}",
            )
            if options:
                alone = jostle_json(
                    *FUZZ, *options, "--cases", 10000, "--jobs", 1, "--out", scratch / "alone"
                )
                _, spread, _ = rate_on(two, scratch / "spread", *options, "--cases", 10000)
                row(
                    "  findings of 10,000 cases; the same as of one job",
                    f"{len(spread['findings'])}; {outcome(alone) == outcome(spread)}",
                )


def timed(*arguments: object) -> str:
    start = time.monotonic()
    jostle(*arguments)
    return f"{time.monotonic() - start:.1f} s"


def run_growth(scratch: Path, cases: int = 1_000_000) -> None:
    folder = scratch / "run"
    samples = []
    with subprocess.Popen(
        [JOSTLE, *FUZZ, "--cases", str(cases), "--out", str(folder)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as main:
        for line in main.stderr or ():
            if len(words := line.split()) > 3 and words[1].endswith("%"):
                family = sum(map(resident_mb, descendants(main.pid)))
                samples.append(
                    (time.monotonic(), int(words[2]) + int(words[5]), resident_mb(main.pid), family)
                )
    for tenth in range(10):
        part = [each for each in samples if tenth <= 10 * each[1] / cases < tenth + 1]
        rate = (part[-1][1] - part[0][1]) / (part[-1][0] - part[0][0])
        own, others = (statistics.median(each[column] for each in part) for column in (2, 3))
        row(
            f"Tenth {tenth + 1}: cases a second; MB of the main process, the rest",
            f"{rate:.0f}; {own:.0f}, {others:.0f}",
        )
    row("--resume, for one more case", timed(*FUZZ, "--resume", "--cases", cases + 1, "--out", folder))
    for name in ("html", "sarif"):
        row(f"report --format {name}", timed("report", folder, "--format", name))
    row(
        "Findings, and cases in the corpus",
        [len(list((folder / name).iterdir())) for name in ("findings", "corpus")],
    )
    row("run.db, in MB", round((folder / "run.db").stat().st_size / 2**20))
