"""A worker's end of Jostle's framed protocol, whose headers src/targets/wire.hpp defines.

It needs only the standard library, since it runs in the user's Python.
"""

from __future__ import annotations

import ctypes
import gc
import io
import json
import os
import signal
import socket
import struct
import time
from contextlib import contextmanager
from typing import Any, Callable, Dict, Iterator, List, Tuple

from .copying import has_one_thread

Header = Dict[str, Any]
Message = Tuple[Header, List[bytes]]

CHANNEL_DESCRIPTOR = 3
PR_SET_PDEATHSIG = 1
M_PERTURB = -6


@contextmanager
def loading() -> Iterator[None]:
    """For importing a library, of which the garbage collector would take up to a fifth.

    The collector also leaves the library alone afterwards, so that a fork need not copy its pages.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*thresholds)


def die_with_parent(orphan_signal: int = signal.SIGKILL) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, orphan_signal)


def serve_copies(channel: socket.socket, before_copy: Callable[[], object]) -> None:
    """As in src/process/child.hpp. Each copy is left an orphan, which this process's parent adopts."""
    while rights := channel.recvmsg(1, socket.CMSG_SPACE(8))[1]:
        own_channel, output = struct.unpack("2i", rights[0][2])
        before_copy()
        if (between := os.fork()) == 0:
            midwife = os.getpid()
            if os.fork():
                os._exit(0)
            while os.getppid() == midwife:
                time.sleep(0.001)
            die_with_parent()
            channel.sendall(struct.pack("<q", os.getpid()))
            for source, target in ((own_channel, CHANNEL_DESCRIPTOR), (output, 1), (output, 2)):
                os.dup2(source, target, inheritable=target != CHANNEL_DESCRIPTOR)
        os.close(own_channel)
        os.close(output)
        if between == 0:
            return
        os.waitpid(between, 0)
    os._exit(0)


def send(stream: io.BufferedIOBase, header: Header, blobs: list[bytes]) -> None:
    parts = [json.dumps(header, ensure_ascii=False).encode(errors="replace"), *blobs]
    stream.write(struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts)) + b"".join(parts))
    stream.flush()


def receive(stream: io.BufferedIOBase) -> Message | None:
    """None once the other end has gone."""
    if not (prefix := stream.read(8)):
        return None
    (count,) = struct.unpack("<Q", prefix)
    parts = [stream.read(length) for length in struct.unpack(f"<{count}Q", stream.read(8 * count))]
    return json.loads(parts[0]), parts[1:]


def serve(
    greeting: Header,
    answer: Callable[[Header, list[bytes]], Message],
    orphan_signal: int = signal.SIGKILL,
    before_copy: Callable[[], object] = tuple,
    may_copy: Callable[[], bool] = lambda: True,
) -> None:
    """Sends the greeting, then answers each request until the parent goes."""
    libc = ctypes.CDLL(None)
    die_with_parent(orphan_signal)
    channel = socket.socket(fileno=CHANNEL_DESCRIPTOR)
    channel.set_inheritable(False)
    stream = channel.makefile("rwb")
    send(stream, greeting, [])
    while request := receive(stream):
        header, blobs = request
        if header.get("action") == "serve_copies":
            copies = may_copy() and has_one_thread()
            send(stream, {"copies": copies}, [])
            if copies:
                gc.freeze()
                serve_copies(channel, before_copy)
            continue
        libc.mallopt(M_PERTURB, header.get("fresh_byte", 0xFF) ^ 0xFF)
        send(stream, *answer(header, blobs))
