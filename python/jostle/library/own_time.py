"""How long a fork would have taken with the machine to itself, as in src/process/own_time.hpp."""

import contextlib
import mmap
import os
import time
from dataclasses import dataclass
from pathlib import Path

STALL_SECONDS = 30
# A longer gap between samples means that this process was held up too, and saw nothing of that time.
LONGEST_GAP_SECONDS = 0.5
PAGE_MB = mmap.PAGESIZE / 2**20


@dataclass
class Usage:
    tasks: int = 0
    resident_mb: float = 0
    cpu_seconds: float = 0
    # Threads that have a core or wait for one.
    running: int = 0
    # Threads that are stopped, or wait for the disk.
    held: int = 0


def stat_of(task: str) -> list[bytes]:
    """The fields after the name."""
    return Path(task, "stat").read_bytes().rpartition(b")")[2].split()


def group_usage(leader: int) -> Usage:
    usage = Usage()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            if os.getpgid(int(pid)) != leader:
                continue
            fields = stat_of(f"/proc/{pid}")
            usage.tasks += int(fields[17])
            usage.resident_mb += int(fields[21]) * PAGE_MB
            # Its own ticks in user and kernel mode, and those of the children that have ended.
            usage.cpu_seconds += sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
            for thread in os.listdir(f"/proc/{pid}/task"):
                state = stat_of(f"/proc/{pid}/task/{thread}")[0]
                usage.running += state == b"R"
                usage.held += state in (b"D", b"T", b"t")
    return usage


class OwnTime:
    """Computing and sleeping count. Being held up does not, unless there is no progress for a long time."""

    def __init__(self) -> None:
        self.seconds = self.stalled_seconds = 0.0
        # Not known before the first sample, since a fork may have done earlier work.
        self.cpu_seconds = float("inf")
        self.sampled_at = time.monotonic()

    def advance(self, usage: Usage) -> None:
        now = time.monotonic()
        seen = min(now - self.sampled_at, LONGEST_GAP_SECONDS)
        computed = max(usage.cpu_seconds - self.cpu_seconds, 0)
        self.sampled_at, self.cpu_seconds = now, usage.cpu_seconds
        sleeps = usage.running + usage.held == 0
        self.stalled_seconds = 0 if sleeps or computed else self.stalled_seconds + seen
        if sleeps or self.stalled_seconds > STALL_SECONDS:
            self.seconds += seen
        else:
            self.seconds += computed / max(min(usage.running, len(os.sched_getaffinity(0))), 1)
