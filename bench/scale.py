"""How a campaign scales over Dask workers, and over a million cases."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from faults import FUZZ, JOSTLE, outcome
from harness import NO_FEEDBACK, ROOT, attempts, jostle, jostle_json, row
from processes import Cluster, cpu_seconds, descendants, resident_mb


def rate_of(out: Path, *options: object) -> float:
    """Attempts a second."""
    summary = jostle_json(*FUZZ, *options, "--out", out)
    seconds: float = json.loads(jostle("report", out, "--format", "json"))["runs"][0]["seconds"]
    return attempts(summary) / seconds


def run_cluster(scratch: Path, cases: int = 20_000) -> None:
    """The runs have equal cases. Equal times would flatter the faster, since early cases cost more."""
    available = sorted(os.sched_getaffinity(0))
    rates = []
    for workers, cores in ((2, 2), (1, 1), (1, 2)):
        os.sched_setaffinity(0, available[:cores])
        options = ["--cluster", "local", "--jobs", workers, "--cases", cases]
        rates.append(rate_of(scratch / f"{workers} on {cores}", *options))
        row(
            f"Workers {workers}, cores {cores}: cases a second; the first's over that",
            f"{rates[-1]:.0f}; {rates[0] / rates[-1]:.2f}",
        )
    os.sched_setaffinity(0, available)


def run_same_findings(scratch: Path, cases: int = 30_000) -> None:
    options = [*FUZZ, *NO_FEEDBACK, "--cases", cases]
    with Cluster(scratch / "dask") as cluster:
        cluster.add_worker()
        cluster.add_worker()
        spread = jostle_json(*options, "--cluster", cluster.address, "--out", scratch / "spread")
    alone = jostle_json(*options, "--out", scratch / "alone")
    row("Findings on two Dask workers", len(spread["findings"]))
    differences = set(outcome(alone)[1]) ^ set(outcome(spread)[1])
    row("Ids and counts that differ from those with no cluster", sorted(differences))


def run_coordinator(scratch: Path, workers: int = 10, threads: int = 100, seconds: int = 300) -> None:
    """A thousand jobs that only wait, so that two cores can hold them."""
    program, log = scratch / "station", scratch / "shards.txt"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{ROOT}/bench/idle_station.py" "{log}"\n')
    program.chmod(0o755)
    with Cluster(scratch / "dask") as cluster:
        for _ in range(workers):
            cluster.add_worker("--nthreads", str(threads), wrapper=["env", f"JOSTLE_PROGRAM={program}"])
        before = cpu_seconds(cluster.scheduler.pid)
        options = ["--cluster", cluster.address, "--time", f"{seconds}s", "--out", scratch / "run"]
        figures = jostle_json(*FUZZ, *options)["cluster"]
        scheduler = cpu_seconds(cluster.scheduler.pid) - before
        row("The scheduler's memory, in MB", round(resident_mb(cluster.scheduler.pid)))
    row("Jobs, shards", f"{figures['jobs']}, {figures['shards']}")
    shards = np.loadtxt(log)
    for minute in range(seconds // 60):
        start = shards.min() + 60 * minute
        share = np.diff(shards.clip(start, start + 60)).sum() / (60 * figures["jobs"])
        row(f"Minute {minute + 1}: share of their time that the jobs had work", f"{share:.1%}")
    for name, spent in (
        ("main process and relay", figures["coordinator_cpu_seconds"]),
        ("scheduler", scheduler),
    ):
        row(f"CPU time for each shard: {name}", f"{1000 * spent / figures['shards']:.1f} ms")


def timed(*arguments: object) -> str:
    start = time.monotonic()
    jostle(*arguments)
    return f"{time.monotonic() - start:.1f} s"


def run_growth(scratch: Path, cases: int = 1_000_000) -> None:
    """The graphs are small, so that a million take less than half an hour."""
    folder = scratch / "run"
    samples = []
    with subprocess.Popen(
        [JOSTLE, *FUZZ, "--nodes", "2", "--cases", str(cases), "--out", str(folder)],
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
            f"Tenth {tenth + 1}: cases a second; main process, the rest (MB)",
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
