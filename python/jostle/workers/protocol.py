"""A worker's end of Jostle's framed protocol, whose headers src/targets/wire.hpp defines.

It needs only NumPy, since it runs in the user's Python.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import socket
import struct
import time
from typing import Any, Callable, Dict, List, Tuple

import numpy as np

Header = Dict[str, Any]
Message = Tuple[Header, List[bytes]]

CHANNEL_DESCRIPTOR = 3
PR_SET_PDEATHSIG = 1
M_PERTURB = -6

# By ONNX's type code. NumPy has no bfloat16.
DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
}
TYPE_CODES = {name: code for code, name in DTYPES.items()}


def decode_inputs(header: Header, blobs: list[bytes]) -> list[Any]:
    """Arrays, and lists of them for sequences."""
    data = iter(blobs[1:])

    def decode(entry: Header) -> Any:
        if entry["is_sequence"]:
            return [decode(item) for item in entry["items"]]
        return np.frombuffer(next(data), DTYPES[entry["type"]]).reshape(entry["shape"]).copy()

    return [decode(entry) for entry in header["inputs"]]


def encode_outputs(values: list[Any]) -> Message:
    blobs: list[bytes] = []

    def encode(value: Any) -> Header:
        if isinstance(value, list):
            return {"is_sequence": True, "items": [encode(item) for item in value]}
        blobs.append(value.tobytes())
        return {"type": TYPE_CODES[value.dtype.name], "shape": list(value.shape)}

    return {"outputs": [encode(value) for value in values]}, blobs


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


def serve(
    greeting: Header,
    answer: Callable[[Header, list[bytes]], Message],
    orphan_signal: int = signal.SIGKILL,
    before_copy: Callable[[], object] = tuple,
) -> None:
    """Sends the greeting, then answers each request until the parent goes."""
    libc = ctypes.CDLL(None)
    die_with_parent(orphan_signal)
    channel = socket.socket(fileno=CHANNEL_DESCRIPTOR)
    channel.set_inheritable(False)
    stream = channel.makefile("rwb")

    def send(header: Header, blobs: list[bytes]) -> None:
        parts = [json.dumps(header, ensure_ascii=False).encode(errors="replace"), *blobs]
        stream.write(struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts)) + b"".join(parts))
        stream.flush()

    send(greeting, [])
    while prefix := stream.read(8):
        (count,) = struct.unpack("<Q", prefix)
        parts = [stream.read(length) for length in struct.unpack(f"<{count}Q", stream.read(8 * count))]
        header = json.loads(parts[0])
        if header.get("action") == "serve_copies":
            copies = len(os.listdir("/proc/self/task")) == 1
            send({"copies": copies}, [])
            if copies:
                serve_copies(channel, before_copy)
            continue
        libc.mallopt(M_PERTURB, header.get("fresh_byte", 0xFF) ^ 0xFF)
        send(*answer(header, parts[1:]))
