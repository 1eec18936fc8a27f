"""A target's inputs and outputs, as the protocol carries them."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from .protocol import Header, Message

# By ONNX's type code. NumPy has neither bfloat16 nor the low-bit types. Its objects are strings.
DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    8: "object",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
}
TYPE_CODES = {name: code for code, name in DTYPES.items()}


def pack_strings(array: Any) -> bytes:
    """Each follows its length in 4 bytes."""
    encoded = (
        each if isinstance(each, bytes) else each.encode(errors="surrogateescape") for each in array.flat
    )
    return b"".join(len(each).to_bytes(4, "little") + each for each in encoded)


def unpack_strings(packed: bytes) -> Any:
    stream, strings = io.BytesIO(packed), []
    while length := stream.read(4):
        strings.append(stream.read(int.from_bytes(length, "little")).decode(errors="surrogateescape"))
    return np.array(strings, object)


def decode_inputs(header: Header, blobs: list[bytes]) -> list[Any]:
    """Arrays, and lists of them for sequences."""
    data = iter(blobs[1:])

    def decode(entry: Header) -> Any:
        if entry.get("is_sequence"):
            return [decode(item) for item in entry["items"]]
        if entry["type"] not in DTYPES:
            raise NotImplementedError("NumPy cannot pass the type of an input")
        if DTYPES[entry["type"]] == "object":
            return unpack_strings(next(data)).reshape(entry["shape"])
        return np.frombuffer(next(data), DTYPES[entry["type"]]).reshape(entry["shape"]).copy()

    return [decode(entry) for entry in header["inputs"]]


def encode_outputs(values: list[Any]) -> Message:
    blobs: list[bytes] = []

    def encode(value: Any) -> Header:
        if isinstance(value, list):
            return {"is_sequence": True, "items": [encode(item) for item in value]}
        blobs.append(pack_strings(value) if value.dtype == object else value.tobytes())
        return {"type": TYPE_CODES[value.dtype.name], "shape": list(value.shape)}

    return {"outputs": [encode(value) for value in values]}, blobs
