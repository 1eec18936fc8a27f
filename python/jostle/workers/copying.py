"""What a process may have that its forks would lack, or would share to their harm."""

from __future__ import annotations

import contextlib
import os


def has_one_thread() -> bool:
    if len(os.listdir("/proc/self/task")) == 1:
        return True
    # Some pools, such as OpenBLAS's, end their threads for a fork and start them again on demand.
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)
    return len(os.listdir("/proc/self/task")) == 1


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def connections() -> set[str]:
    """Its pipes and sockets. A fork that is killed in mid-sentence would confuse the next."""
    names = set()
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            names.add(os.readlink(f"/proc/self/fd/{descriptor}"))
    return {name for name in names if name.startswith(("pipe:", "socket:"))}
