"""Kills, a full disk, and two processes on one folder. Each trial returns what went wrong."""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any

from harness import NO_FEEDBACK, PROGRAMS, attempts, jostle_json, row
from processes import command_line, descendants, survivors

JOSTLE = str(PROGRAMS / "jostle")
FUZZ = ["fuzz", "compiler", "--seed", "1"]
# By a part of the command line. None is the main process.
VICTIMS = {
    "main process": None,
    "job": "jostle-job",
    "target's worker": "onnxruntime-worker",
    "Dask worker": "spawn_main",
    "station": "jostle station",
}


def outcome(summary: Any) -> Any:
    return attempts(summary), sorted((each["id"], each["count"]) for each in summary["findings"])


def audit(folder: Path, log: str, summary: Any) -> list[str]:
    """Holds a finished run to the findings that were announced in its `log`."""
    problems = []
    announced = re.findall(r"found (\S+):", log)
    ids = [each["id"] for each in summary["findings"]]
    problems += [f"lost {name}" for name in announced if name not in ids]
    problems += [
        f"doubled {name}" for names in (announced, ids) for name, count in Counter(names).items() if count > 1
    ]
    if sorted(ids) != sorted(path.name for path in (folder / "findings").iterdir()):
        problems.append("the folders are not those of the findings")
    needed = ("finding.json", "report.md", "repro.py", "case/model.onnx")
    problems += [
        f"{name} lacks {file}"
        for name in ids
        for file in needed
        if not (folder / "findings" / name / file).exists()
    ]
    with contextlib.closing(sqlite3.connect(folder / "run.db")) as database:
        problems += [line for (line,) in database.execute("PRAGMA integrity_check") if line != "ok"]
    return problems


def kill_at_random(scratch: Path, kills: int, options: list[str]) -> tuple[Counter[str], Any, list[str]]:
    """Returns the victims, and the summary of the run after it has been finished."""
    chance = random.Random(1)
    folder, log = scratch / "killed", scratch / "killed.log"
    killed: Counter[str] = Counter()
    problems: list[str] = []
    log.touch()
    while killed.total() < kills:
        cluster = ["--cluster", "local"] if chance.random() < 0.6 else []
        command = [JOSTLE, *FUZZ, *options, "--jobs", "2", "--time", "1h", "--out", str(folder), *cluster]
        sittings = log.read_text().count("Fuzzing")
        resume = ["--resume"] if sittings else []
        with (
            log.open("a") as errors,
            subprocess.Popen([*command, *resume], stdout=subprocess.DEVNULL, stderr=errors) as main,
        ):
            while log.read_text().count("Fuzzing") == sittings and main.poll() is None:
                time.sleep(0.05)
            family: set[int] = set()
            while main.poll() is None:
                time.sleep(chance.uniform(0, 3))
                family.update(living := descendants(main.pid))
                kind = chance.choice(list(VICTIMS)) if killed.total() < kills - 1 else "main process"
                part = VICTIMS[kind]
                if candidates := [pid for pid in living if part in command_line(pid)] if part else [main.pid]:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(chance.choice(candidates), signal.SIGKILL)
                        killed[kind] += 1
                if part is None:
                    main.wait()
        if main.returncode != -signal.SIGKILL:
            raise RuntimeError(f"the run ended by itself:\n{log.read_text()}")
        problems += [f"left running: {line}" for line in survivors(list(family))]
    with contextlib.closing(sqlite3.connect(folder / "run.db")) as database:
        begun = json.loads(database.execute("SELECT json FROM facts WHERE key = 'progress'").fetchone()[0])[
            "next_case"
        ]
    summary = jostle_json(*FUZZ, "--resume", "--cases", begun, "--out", folder)
    if attempts(summary) != begun:
        problems.append(f"{attempts(summary)} attempts of {begun}")
    return killed, summary, problems + audit(folder, log.read_text(), summary)


def can_mount() -> bool:
    trial = ["unshare", "-rm", "mount", "-t", "tmpfs", "none", "/mnt"]
    return shutil.which("unshare") is not None and subprocess.run(trial, capture_output=True).returncode == 0


def fill_disk(scratch: Path, kilobytes: int, cases: int) -> list[str]:
    """Runs on a file system that is too small, then moves the run to a larger one and finishes it."""
    small, folder = scratch / f"small-{kilobytes}", scratch / f"moved-{kilobytes}"
    small.mkdir()
    script = (
        'mount -t tmpfs -o size=$1k none "$2"; "${@:4}" --out "$2/run"; s=$?; cp -r "$2/run" "$3"; exit $s'
    )
    command = ["unshare", "-rm", "bash", "-c", script, "-", str(kilobytes), str(small), str(folder)]
    full = subprocess.run([*command, JOSTLE, *FUZZ, "--cases", str(cases)], capture_output=True, text=True)
    if full.returncode != 3 or not re.search("No space left|disk is full", full.stderr):
        return [f"status {full.returncode}: {full.stderr}"]
    summary = jostle_json(
        *FUZZ, "--cases", cases, "--out", folder, *(["--resume"] if folder.exists() else [])
    )
    return audit(folder, full.stderr, summary) + ([] if attempts(summary) == cases else ["cases were lost"])


def race(folder: Path) -> list[str]:
    command = [JOSTLE, *FUZZ, "--cases", "100", "--jobs", "1", "--json", "--out", str(folder)]
    both = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in range(2)
    ]
    (output, log, won), (_, refusal, lost) = sorted(
        ((*each.communicate(), each.returncode) for each in both), key=lambda end: end[2]
    )
    if (won, lost) != (0, 2) or "another Jostle process" not in refusal:
        return [f"statuses {won} and {lost}: {log} {refusal}"]
    return audit(folder, log, json.loads(output))


def run(scratch: Path) -> None:
    for name, options in (("with feedback", []), ("without feedback", NO_FEEDBACK)):
        (scratch / name).mkdir()
        killed, summary, problems = kill_at_random(scratch / name, 50, options)
        row(f"Kills {name}", dict(killed))
        row("  attempts, findings, problems", f"{attempts(summary)}, {len(summary['findings'])}, {problems}")
    calm = jostle_json(*FUZZ, *NO_FEEDBACK, "--cases", attempts(summary), "--out", scratch / "calm")
    row("  same findings and counts as with no kill", outcome(calm) == outcome(summary))
    sizes = [20, 100, 300, 700, 1500, 3000, 6000]
    row(
        f"Problems on {len(sizes)} full disks",
        [each for size in sizes for each in fill_disk(scratch, size, 2000)],
    )
    row(
        "Problems in 10 races for a folder",
        [each for index in range(10) for each in race(scratch / f"race-{index}")],
    )
