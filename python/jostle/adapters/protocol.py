"""A worker's end of Jostle's framed protocol. Needs only NumPy, since it runs in the user's Python."""

from __future__ import annotations

import ctypes
import json
import signal
import socket
import struct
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
    return [
        np.frombuffer(blob, DTYPES[entry["type"]]).reshape(entry["shape"]).copy()
        for entry, blob in zip(header["inputs"], blobs[1:])
    ]


def encode_outputs(arrays: list[Any]) -> Message:
    entries = [{"type": TYPE_CODES[array.dtype.name], "shape": list(array.shape)} for array in arrays]
    return {"outputs": entries}, [array.tobytes() for array in arrays]


def serve(greeting: Header, answer: Callable[[Header, list[bytes]], Message]) -> None:
    """Sends the greeting, then answers each request until the parent goes."""
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    stream = socket.socket(fileno=CHANNEL_DESCRIPTOR).makefile("rwb")

    def send(header: Header, blobs: list[bytes]) -> None:
        parts = [json.dumps(header).encode(), *blobs]
        stream.write(struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts)) + b"".join(parts))
        stream.flush()

    send(greeting, [])
    while prefix := stream.read(8):
        (count,) = struct.unpack("<Q", prefix)
        parts = [stream.read(length) for length in struct.unpack(f"<{count}Q", stream.read(8 * count))]
        header = json.loads(parts[0])
        libc.mallopt(M_PERTURB, header["fresh_byte"] ^ 0xFF)
        send(*answer(header, parts[1:]))
