"""Watching processes through /proc, and starting a Dask cluster as its users do."""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                children += map(int, (thread / "children").read_text().split())
    return children + [later for child in children for later in descendants(child)]


def status_of(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on. Empty once it has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    except OSError:
        return []


def is_running(pid: int) -> bool:
    return status_of(pid)[:1] not in ([], ["Z"])


def cpu_seconds(pid: int) -> float:
    return sum(map(int, status_of(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def command_line(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
    except OSError:
        return ""


def resident_mb(pid: int) -> float:
    return sum(map(int, status_of(pid)[21:22])) * os.sysconf("SC_PAGE_SIZE") / 2**20


def proportional_mb(pid: int) -> float:
    """Counts each page once among the forks that share it. Only root may see that of a sandbox's runner."""
    try:
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0]) / 1024
    except (OSError, IndexError):
        return resident_mb(pid)


def survivors(pids: Sequence[int], seconds: float = 15) -> list[str]:
    deadline = time.monotonic() + seconds
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return [command_line(pid) for pid in pids if is_running(pid)]


class Cluster(contextlib.ExitStack):
    """A scheduler on loopback. Its workers run in `folder`."""

    def __init__(self, folder: Path, *options: str) -> None:
        super().__init__()
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / "scheduler.json"
        ports = ["--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        self.scheduler = self.enter_context(
            self._dask([], "scheduler", *ports, "--scheduler-file", str(file), *options)
        )
        while not (file.exists() and file.read_text().endswith("}")):
            if self.scheduler.poll() is not None:
                raise RuntimeError((folder / "dask.log").read_text())
            time.sleep(0.05)
        self.address: str = json.loads(file.read_text())["address"]
        self.workers = 0

    def add_worker(self, *options: str, wrapper: Sequence[str] = ()) -> int:
        """Returns its process once it has joined. `wrapper` is a command that runs it."""
        own = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard", "--no-nanny"]
        own += ["--nthreads", "1", "--memory-limit", "0", "--local-directory", str(self.folder)]
        worker = self.enter_context(self._dask(wrapper, "worker", self.address, *own, *options))
        self.workers += 1
        while (log := (self.folder / "dask.log").read_text()).count("Registered to") < self.workers:
            if worker.poll() is not None:
                raise RuntimeError(log)
            time.sleep(0.05)
        return worker.pid

    @contextlib.contextmanager
    def _dask(self, wrapper: Sequence[str], *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
        short_logs = "DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH=10"  # as docs/ci.md advises
        command = ["env", short_logs, *wrapper, sys.executable, "-m", "dask", *arguments]
        with (
            (self.folder / "dask.log").open("a") as log,
            subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log) as process,
        ):
            try:
                yield process
            finally:
                process.kill()
