"""The resident memory of each kind of process, early and late in a run of 100,000 cases."""

import json
import sqlite3
import subprocess
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from harness import PROGRAMS, row

CASES = 100_000
WINDOW = 10_000


def resident_mb(pid: int) -> dict[str, float]:
    """The largest of each program among a process and its descendants."""
    try:
        sizes = {
            Path(f"/proc/{pid}/exe").resolve().name: int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            / 256
        }
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # It has just ended.
        return {}
    for child in children:
        for name, size in resident_mb(int(child)).items():
            sizes[name] = max(size, sizes.get(name, 0))
    return sizes


def cases_begun(run: Path) -> int:
    try:
        with closing(sqlite3.connect(f"file:{run / 'run.db'}?mode=ro", uri=True)) as database:
            (progress,) = database.execute("SELECT json FROM facts WHERE key = 'progress'").fetchone()
    except (sqlite3.Error, TypeError):  # The run has not started.
        return 0
    return int(json.loads(progress)["next_case"])


def run(scratch: Path) -> None:
    folder = scratch / "run"
    command = [
        str(PROGRAMS / "jostle"),
        "fuzz",
        "compiler",
        "--cases",
        str(CASES),
        "--seed",
        "1",
        "--out",
        str(folder),
    ]
    peaks: dict[str, list[float]] = defaultdict(lambda: [0.0] * (CASES // WINDOW + 1))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            window = cases_begun(folder) // WINDOW
            for name, size in resident_mb(process.pid).items():
                peaks[name][window] = max(peaks[name][window], size)
            time.sleep(0.2)
    for name, sizes in sorted(peaks.items()):
        if name.startswith("jostle"):
            row(f"{name}: peak MB in each {WINDOW} cases", " ".join(f"{size:.0f}" for size in sizes[:-1]))
